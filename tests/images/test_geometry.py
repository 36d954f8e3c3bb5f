"""Tiles, grids and image references with one, two and three spatial axes, against brute force."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from sktexture._utils import Geometry
from sktexture.images import (
    ChannelModel,
    ImageRef,
    Tiling,
    View,
    fill_gaps,
    interpolate_points,
    interpolate_region,
    take_channels,
)

TILINGS = [
    ((97,), Tiling(10, 3, 4)),
    ((41, 50), Tiling(16, 5)),
    ((41, 50), Tiling((9, 16), (1, 6), (1, 4))),
    ((13, 30, 37), Tiling((3, 8, 16), (1, 4, 2), (1, 2, 4))),
]


@pytest.mark.parametrize(("shape", "tiling"), TILINGS)
def test_tiled_filtering_equals_untiled_filtering(rng, shape, tiling):
    image, size = rng.random(shape), 2 * np.array(tiling.halo) + 1
    actual, coverage = np.zeros(shape), np.zeros(shape, int)
    tiles = tiling.make_tiles(shape)
    for tile in tiles:
        actual[tile.core] = ndimage.uniform_filter(image[tile.outer], size)[tile.inner]
        coverage[tile.core] += 1
        assert not np.any(np.remainder(tile.origin, tiling.alignment))
        assert np.all(tile.shape < tiling.size + size + 3 * np.array(tiling.alignment) - 3)
    assert len(tiles) > 2 ** len(shape)
    assert_array_equal(coverage, 1)
    assert_allclose(actual, ndimage.uniform_filter(image, size))


@pytest.mark.parametrize(("shape", "tiling"), TILINGS)
def test_each_point_is_grouped_with_the_tile_whose_core_contains_it(rng, shape, tiling):
    points, grouped = rng.integers(0, shape, (200, len(shape))), []
    for tile, indices in tiling.group_points(shape, points):
        is_core = np.zeros(shape, bool)
        is_core[tile.core] = True
        assert_array_equal(indices, np.flatnonzero(is_core[tuple(points.T)]))
        grouped.extend(indices)
    assert sorted(grouped) == list(range(len(points)))


def test_tilings_are_joined_axis_by_axis():
    assert Tiling(64, 3, 2).merge_with(Tiling(32, 1, 3)) == Tiling(32, 3, 6)
    assert Tiling(64, 3, 2).merge_with(Tiling((8, 99), (1, 5), (1, 3))) == Tiling(
        (8, 64), (3, 5), (2, 6)
    )
    with pytest.raises(ValueError, match="3 spatial axes"):
        Tiling((8, 8), 0).make_tiles((9, 9, 9))


@pytest.mark.parametrize("n_values", [2, 19])
@pytest.mark.parametrize("stride", [(3,), (4, 4), (2, 5), (1, 4, 3), (2, 2, 2)])
def test_interpolation_matches_scipy(rng, stride, n_values):
    geometry = Geometry((11, 14, 9)[: len(stride)])
    grid = rng.random((*map(len, geometry.make_nodes(stride)), n_values), np.float32)
    points = np.indices(geometry.shape, np.int32).reshape(geometry.ndim, -1)
    positions = points / np.array(stride)[:, None]
    planes = np.moveaxis(grid, -1, 0)
    expected = np.transpose([ndimage.map_coordinates(p, positions, order=1) for p in planes])
    out, out_rows = (
        np.zeros((len(expected), n_values + 2), np.float32),
        rng.permutation(len(expected)),
    )
    interpolate_points(grid, stride, points, out_rows, out, 1)
    assert_allclose(out[out_rows], np.pad(expected, ((0, 0), (1, 1))), atol=1e-6)
    region = (slice(2, 9),) * geometry.ndim
    expected = expected.reshape(*geometry.shape, -1)[region]
    assert_allclose(interpolate_region(grid, stride, region), expected, atol=1e-6)


def test_lengths_are_scaled_by_the_spacing():
    assert Geometry((9, 9)).scale_length(7) == (7, 7)
    assert Geometry((9, 9, 9), (0.3, 0.1, 0.25)).scale_length(6) == (2, 6, 3)


@pytest.mark.parametrize("is_store", [False, True])
def test_a_volume_keeps_its_spatial_axes_apart_from_its_channels(rng, is_store):
    data, spacing = rng.normal([0, 50], [1, 5], (12, 20, 24, 2)), (3.0, 1.0, 1.0)
    data[2, 3, 4], data[5, 5, 5, 0] = np.nan, np.nan
    volume = View(data.__getitem__, data.shape, data.dtype, in_memory=not is_store, spacing=spacing)
    image = ImageRef.from_image(volume)
    assert (image.geometry, image.n_channels) == (Geometry((12, 20, 24), spacing), 2)
    assert_allclose(image.percentiles[2], np.nanmedian(data, axis=(0, 1, 2)), atol=0.01)
    assert np.argwhere(image.crop().get_missing_mask()).tolist() == [[2, 3, 4]]
    assert_allclose(ChannelModel.fit([image]).gains, [1, 0.2], rtol=0.03)
    grey = ImageRef.from_image(take_channels(volume, [1]))
    assert (grey.shape, grey.n_channels) == (image.shape, 1)
    assert_array_equal(grey.crop((slice(4, 6),)).plane(0), data[4:6, ..., 1])


@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_gaps_are_filled_by_reflection_and_isolated_gaps_by_averaging(rng, ndim):
    expected = np.pad(rng.random((9,) * ndim), [(0, 4)] + [(0, 0)] * (ndim - 1), "symmetric")
    image, center = expected.copy(), (2,) * ndim
    image[9:] = image[center] = np.nan
    cross = ndimage.generate_binary_structure(ndim, 1)
    expected[center] = np.nanmean(image[(slice(1, 4),) * ndim][cross])
    assert_allclose(fill_gaps(image), expected)
