"""The engine, sampling and folds with one and three spatial axes."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.spatial.distance import cdist

from sktexture import BasePrior, Pixels, ScoreGrid, SpatialBlockKFold
from sktexture.images import ImageRef, Tiling, attach_spacing
from sktexture.maps import NO_CLASS, MapEngine, assemble_tiles
from sktexture.maps._sampling import find_valid_pixels

SPACING = (3.0, 1.0, 1.0)


def make_image(values, spacing=SPACING):
    return ImageRef.from_image(attach_spacing(values, spacing))


def compute_scores(values, radius):
    mean = ndimage.uniform_filter(np.nan_to_num(values), 2 * np.array(radius) + 1)
    return np.stack([mean, -mean], axis=-1)


class BoxModel:
    """A box filter whose radius, stride and tile size follow the spacing."""

    def get_layout(self, image):
        size, radius, stride = map(image.geometry.scale_length, (12, 3, 2))
        return stride, Tiling(size, tuple(np.add(radius, stride).tolist()), stride)

    def count_scores(self, image):
        return 2

    def adapt_to_image(self, image, regions):
        return self

    def score_tile(self, tile, stride):
        scores = compute_scores(tile.plane(0), tile.geometry.scale_length(3))
        scores, is_valid = (
            tile.geometry.sample_nodes(v, stride) for v in (scores, ~tile.get_missing_mask())
        )
        return ScoreGrid(tile, stride, scores, scores, is_valid)


class MaximumPrior(BasePrior):
    def __init__(self, radius):
        self.radius = radius

    def support_radius(self):
        return self.radius

    def predict_proba(self, grid, state):
        size = (*(2 * np.array(self.radius) + 1), 1)
        return ndimage.maximum_filter(grid.interpolate(grid.scores), size)


@pytest.mark.parametrize("has_prior", [False, True])
@pytest.mark.parametrize(
    ("shape", "spacing", "radius", "stride"),
    [((81,), (0.5,), (3,), (2,)), ((14, 41, 37), SPACING, (1, 3, 3), (1, 2, 2))],
)
def test_tiled_maps_equal_untiled_maps(rng, shape, spacing, radius, stride, has_prior):
    values = rng.normal(size=shape)
    values[(slice(0, 13),) * len(shape)] = np.nan
    nodes = compute_scores(values, radius)[tuple(slice(None, None, step) for step in stride)]
    positions = np.indices((*shape, 2)) / np.reshape([*stride, 1], (-1, *[1] * nodes.ndim))
    expected = ndimage.map_coordinates(nodes, positions, order=1)
    if has_prior:
        expected = ndimage.maximum_filter(expected, (*(2 * np.array(radius) + 1), 1))
    expected[np.isnan(values)] = np.nan
    images = [make_image(values, spacing)]
    engine = MapEngine(BoxModel(), MaximumPrior(radius) if has_prior else None)
    tiles = list(engine.iter_score_tiles(images))
    assert len(tiles) >= 3 ** len(shape)
    (scores,) = assemble_tiles(tiles, images)
    assert_allclose(scores, expected, atol=1e-6)
    (classes,) = assemble_tiles(engine.iter_class_tiles(images), images)
    assert_array_equal(classes, np.where(np.isnan(values), NO_CLASS, scores.argmax(axis=-1)))


def sample_volume(rng, values):
    points = rng.integers(0, values.shape, (600, 3))
    return Pixels([make_image(values)], np.insert(points, 0, 0, axis=1)), points


@pytest.mark.parametrize("is_store", [False, True])
def test_missing_voxels_are_detected(rng, is_store):
    values = np.where(rng.random((5, 300, 9)) < 0.5, np.nan, 1)
    pixels, points = sample_volume(rng, values)
    if is_store:
        pixels.images[0] = replace(pixels.images[0], data=attach_spacing(values, SPACING))
    assert_array_equal(find_valid_pixels(pixels), values[tuple(points.T)] == 1)


def test_blocks_and_gaps_of_folds_follow_the_spacing(rng):
    pixels, points = sample_volume(rng, np.zeros((12, 36, 36)))
    positions = points * SPACING
    for train, test in SpatialBlockKFold(3, block_size=18, gap=4).split(pixels):
        blocks = cdist(positions // 18, positions[test] // 18).min(axis=1)
        assert_array_equal(test, np.flatnonzero(blocks == 0))
        distances = cdist(positions, positions[test], "chebyshev").min(axis=1)
        assert_array_equal(train, np.flatnonzero(distances > 4))
