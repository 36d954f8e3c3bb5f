"""The stage contract, for built-in and user-defined stages."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

import sktexture as sk
from sktexture.features import find_pixel_steps


def compute_tiling_error(bank, statistic, rng):
    image = ndimage.gaussian_filter(rng.laplace(size=(150, 230)), 0.7)
    image[:, 120:] *= 2
    local = sk.SlidingWindowFeatures(statistic, window=15, stride=4)
    make_pipeline(bank, local).fit([image])
    (untiled,) = local.feature_maps([image])
    local.tile_size_ = 64
    assert len(local.tiling.make_tiles(image.shape)) > 1
    scale = untiled.std(axis=(0, 1)) + 1e-3 * abs(untiled).max(axis=(0, 1)) + 1e-6
    return abs(local.feature_maps([image])[0] - untiled) / scale


def test_every_statistic_gives_the_same_in_tiles(rng, any_statistic):
    bank = sk.OGDFBank(scales=(1, 2), n_orientations=2, filters="edge1", subsampled=True)
    errors = compute_tiling_error(bank, any_statistic, rng)
    assert errors[::4, ::4].max() < 0.01
    # A tile's last pixels interpolate a node in its halo, where a fit uses other histogram bins.
    assert np.quantile(errors, 0.999) < 0.1


def test_every_bank_gives_the_same_in_tiles(rng, any_bank):
    # Filters made by Fourier transform have faint tails beyond their radius.
    assert compute_tiling_error(any_bank, sk.DistributionFeatures("rayleigh"), rng).max() < 0.05


class BrightestBank(sk.BaseBank):
    joins_channels = True

    def describe_bands(self):
        return [sk.Band("brightest", n_codes=self.n_channels_in_)]

    def support_radius(self):
        return 0

    def filter(self, image):
        yield image.argmax(axis=2)


class ModeFrequency(sk.BandFeatures):
    takes_codes = True

    def learn(self, subbands, y):
        self.y_ = y
        ((_, codes),) = subbands.named_bands(subbands.images[0])
        self.code_ = np.bincount(codes[codes >= 0]).argmax()

    def parameter_names(self, band):
        return ["frequency"]

    def measure(self, values, windows, band):
        return [windows.mean(np.where(values < 0, np.nan, values == self.code_))]


def test_a_bank_of_codes_over_all_channels_and_a_statistic_that_learns(rng):
    image = rng.random((20, 24, 3)) + np.array([0, 0.3, 0])
    image[:4, :6, 2] = np.nan
    hits = np.where(np.isnan(image[..., 2]), np.nan, image.argmax(axis=2) == 1)
    pipeline = make_pipeline(BrightestBank(), ModeFrequency())
    assert_allclose(pipeline.fit_transform([image]), [[np.nanmean(hits)]])
    assert pipeline.get_feature_names_out().tolist() == ["brightest_frequency"]

    pixels, y = sk.labeled_pixels([image], [np.arange(480).reshape(20, 24) % 2])
    local = sk.SlidingWindowFeatures(ModeFrequency(), window=9, stride=1)
    rows = make_pipeline(BrightestBank(), local).fit_transform(pixels, y)
    assert rows[5 * 24 + 7, 0] == pytest.approx(np.nanmean(hits[1:10, 3:12]))
    assert_array_equal(local.features_.y_, y)


def test_codes_are_not_taken_for_values(rng):
    with pytest.raises(ValueError, match="holds codes"):
        make_pipeline(BrightestBank(), sk.SWDMFeatures()).fit(rng.random((1, 8, 8, 3)))


class CroppingBank(sk.BaseBank):
    def describe_bands(self):
        return [sk.Band("crop", origin=(2, 3), lowpass=True)]

    def support_radius(self):
        return 0

    def filter(self, image):
        yield image[2:, 3:]


def test_statistics_accept_a_band_with_an_origin_and_step_1(rng):
    image, regions = rng.random((20, 24)), np.zeros((20, 24), int)
    regions[:6, :9] = 1
    pipeline = make_pipeline(CroppingBank(), sk.DistributionFeatures())
    assert pipeline.fit_transform([image])[0, 0] == pytest.approx(image[2:, 3:].mean())
    table = sk.region_features(pipeline, image, regions)
    assert table.iloc[0, 0] == pytest.approx(image[2:6, 3:9].mean())
    local = sk.SlidingWindowFeatures(sk.DistributionFeatures(), window=5, stride=1)
    (maps,) = local.feature_maps(CroppingBank().fit_transform([image]))
    assert maps[10, 10, 0] == pytest.approx(image[8:13, 8:13].mean())


class PatchBank(sk.BaseBank):
    """The mean and the maximum of patches, as a vision transformer would arrange its output."""

    def __init__(self, *, patch=(14, 14), batch_size=4):
        self.patch = patch
        self.batch_size = batch_size

    def describe_bands(self):
        origin = tuple(side // 2 for side in self.patch)
        return [sk.Band(kind, step=self.patch, origin=origin) for kind in ("mean", "max")]

    def support_radius(self):
        return max(self.patch) // 2

    def filter_batch(self, images):
        BATCH_SIZES.append(len(images))
        n_rows, n_columns = self.bands_[0].get_shape(images.shape[1:])
        padded = np.pad(images, [(0, 0), *((0, side) for side in self.patch)], "edge")
        patches = padded[:, : n_rows * self.patch[0], : n_columns * self.patch[1]]
        patches = patches.reshape(len(images), n_rows, self.patch[0], n_columns, self.patch[1])
        yield np.stack([patches.mean(axis=(2, 4)), patches.max(axis=(2, 4))], axis=1)


BATCH_SIZES = []


@pytest.mark.parametrize("patch", [(14, 14), (3, 8)])
@pytest.mark.parametrize("tile_size", [1000, 28])
def test_pixel_features_interpolate_bands_with_an_origin(rng, patch, tile_size):
    image = rng.random((75, 101))
    subbands = PatchBank(patch=patch).fit_transform([image])
    step = sk.PixelFeatures().fit(subbands)
    step.tile_size_ = tile_size
    (maps,) = step.feature_maps(subbands)
    positions = [
        (axis - side // 2) / side for axis, side in zip(np.indices(image.shape), patch, strict=True)
    ]
    for index, values in enumerate(subbands[0].values()):
        expected = ndimage.map_coordinates(values, positions, order=1, mode="nearest")
        assert_allclose(maps[..., index], expected, atol=1e-6)


def test_images_of_equal_shape_are_filtered_in_batches_and_cached(rng, tmp_path):
    images = [rng.random((28, 28 + 14 * (index == 1))) for index in range(6)]
    images[2][7, 7] = np.nan
    images[3] = images[0]
    expected = make_pipeline(PatchBank(batch_size=1), sk.DistributionFeatures()).fit_transform(
        images
    )
    for memory, batch_sizes in [(None, [3, 1, 2]), (tmp_path, [2, 1, 2]), (tmp_path, [])]:
        BATCH_SIZES.clear()
        pipeline = make_pipeline(PatchBank(), sk.DistributionFeatures(memory=memory))
        assert_array_equal(pipeline.fit_transform(images), expected)
        assert batch_sizes == BATCH_SIZES


def test_tiles_are_filtered_in_batches(rng):
    subbands = PatchBank().fit_transform([rng.random((28, 280))])
    step = sk.PixelFeatures().fit(subbands)
    step.tile_size_ = 28
    BATCH_SIZES.clear()
    step.transform(subbands)
    assert sum(BATCH_SIZES) == 10
    assert max(BATCH_SIZES) == 4


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(16, 16)], "gave 1 bands, but describe_bands lists 2"),
        ([(16, 16), (2, 8, 8)], "gave 3 bands"),
        ([(2, 16, 16)], "from fine to coarse.* same step"),
        ([(16, 16), (1, 16, 16)], r"shape \(16, 16\) for band coarse.* need \(8, 8\)"),
    ],
)
def test_output_that_contradicts_the_declared_bands_raises(shapes, message):
    class InconsistentBank(BrightestBank):
        def describe_bands(self):
            return [sk.Band("fine"), sk.Band("coarse", step=(2, 2))]

        def filter(self, image):
            return map(np.zeros, shapes)

    with pytest.raises(ValueError, match=message):
        InconsistentBank().fit_transform([np.eye(16)])[0]


def test_pixel_steps_are_found_in_nested_estimators(rng):
    pixels, y = sk.labeled_pixels([rng.random((12, 12))], [np.arange(144).reshape(12, 12) % 2])

    def make_model(*steps):
        return make_pipeline(make_union(*steps), LinearDiscriminantAnalysis())

    def get_strides(model):
        return sorted(step.stride_ for step in find_pixel_steps(model.fit(pixels, y)))

    # The fitted template, with stride 1, is cloned and never runs.
    template = make_pipeline(sk.PixelFeatures(stride=1), LinearDiscriminantAnalysis()).fit(
        pixels, y
    )
    search = GridSearchCV(template, {"pixelfeatures__stride": [3]}, cv=2)
    union = make_model(sk.PixelFeatures(stride=4), sk.PixelFeatures(stride=5))
    assert get_strides(VotingClassifier([("search", search), ("union", union)])) == [3, 4, 5]
    assert get_strides(CalibratedClassifierCV(union, cv=2)) == [4, 4, 5, 5]
    assert get_strides(FrozenEstimator(template)) == [1]
    assert get_strides(make_model(FunctionTransformer(template[0].transform))) == [1]
