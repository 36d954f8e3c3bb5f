"""Features of labelled regions against each region on its own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

import sktexture as sk
from sktexture.stats import fit_swdm

STATISTICS = [
    sk.AlphaStableFeatures(),
    sk.CooccurrenceFeatures(pooling="mean"),
    sk.DistributionFeatures(),
    sk.DistributionFeatures("weibull"),
    sk.FractalFeatures(),
    sk.JointFeatures(),
    sk.LBPFeatures(form="completed"),
    sk.MomentFeatures(),
    sk.SWDMFeatures(rotation_invariant=True),
]
BANK = sk.OGDFBank(scales=(1, 2), n_orientations=2, filters=("edge1", "lowpass"), subsampled=True)


@pytest.fixture
def image(rng):
    return rng.integers(0, 256, (40, 50))


@pytest.fixture
def regions(rng):
    """Ragged regions that touch each other and the borders, with several components each."""
    smooth = ndimage.gaussian_filter(rng.normal(size=(40, 50)), 2)
    return np.array([40, 0, -3, 7, 2**40])[np.digitize(smooth, [-0.1, -0.03, 0.03, 0.1])]


@pytest.mark.parametrize("statistic", STATISTICS, ids=repr)
def test_a_region_that_fills_the_image_equals_the_image(rng, statistic):
    image = rng.normal(size=(33, 40, 2))
    image[5, 5] = np.nan
    pipeline = make_pipeline(BANK, statistic).fit([image])
    table = sk.region_features(pipeline, image, np.ones((33, 40), int))
    assert table.columns.tolist() == pipeline.get_feature_names_out().tolist()
    assert_allclose(table, pipeline.transform([image]), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("statistic", STATISTICS, ids=repr)
def test_tiny_and_empty_regions_do_not_affect_the_others(image, statistic):
    regions, image = np.zeros(image.shape, int), image.astype(float)
    regions[10:30, 10:30] = 1
    pipeline = make_pipeline(BANK, statistic).fit([image])
    regions[1, 1], regions[34, 3:5], regions[36:, 46:], image[36:, 46:] = 2, 3, 4, np.nan
    table = sk.region_features(pipeline, image, regions)
    assert_allclose(table.loc[[1]], sk.region_features(pipeline, image, regions == 1), rtol=1e-6)
    assert np.isfinite(table.loc[1]).all()
    assert table.loc[2].isna().any()
    assert table.loc[4].isna().all()
    assert not np.isinf(table).any(axis=None)


def test_cooccurrence_counts_the_pairs_inside_each_region(image, regions):
    features = sk.CooccurrenceFeatures(distances=(1, 4)).fit([image])
    table = sk.region_features(features, image, regions)
    assert table.index.tolist() == [-3, 7, 40, 2**40]
    masked_images = [np.ma.array(image, mask=regions != label) for label in table.index]
    assert_allclose(table, features.transform(masked_images), atol=1e-12)


def test_many_regions_equal_their_crops(rng):
    image = rng.integers(0, 256, (160, 160))
    squares = np.arange(400).reshape(20, 20).repeat(8, axis=0).repeat(8, axis=1)
    crops = image.reshape(20, 8, 20, 8).swapaxes(1, 2).reshape(400, 8, 8)
    for features in (sk.CooccurrenceFeatures(), sk.SWDMFeatures()):
        table = sk.region_features(features.fit([image]), image, squares, background=None)
        assert_allclose(table, features.transform(crops), rtol=1e-4, atol=1e-7)


def test_fits_take_the_entries_of_the_whole_images_bands(image, regions):
    table = sk.region_features(make_pipeline(BANK, sk.SWDMFeatures()), image, regions)
    band = BANK.fit_transform([image])[0]["ch0_edge1_scale2_90deg"]
    expected = [fit_swdm(band[regions[::2, ::2] == label]).shape for label in table.index]
    assert_allclose(table["ch0_edge1_scale2_90deg_shape"], expected, rtol=1e-4)


class SignBank(sk.BaseBank):
    calls = 0

    def describe_bands(self):
        return [sk.Band("value"), sk.Band("bright", n_codes=2)]

    def support_radius(self):
        return 0

    def filter(self, image):
        SignBank.calls += 1
        return [image, image > 100]


class Total(sk.BandFeatures):
    takes_codes = True

    def parameter_names(self, band):
        return ["total"]

    def measure(self, values, windows, band):
        return [windows.apply(lambda window: window[window >= 0].sum(), values)]


def test_user_stages_work_and_filter_once(image, regions):
    SignBank.calls = 0
    table = sk.region_features((SignBank(), Total()), image, regions)
    expected = [ndimage.sum_labels(x, regions, table.index) for x in (image, image > 100)]
    assert_array_equal(table.T, expected)
    assert SignBank.calls == 1


def test_small_regions_have_only_the_estimable_features(image):
    regions = np.zeros(image.shape, int)
    regions[3, 3], regions[9, 4:9] = 1, 2
    union = make_union(sk.SWDMFeatures(), sk.CooccurrenceFeatures(statistics="contrast"))
    table = sk.region_features(union, image, regions)
    assert table.columns.tolist() == union.fit([image]).get_feature_names_out().tolist()
    assert_array_equal(table.notna(), [[0, 0, 1, 0, 0, 0, 0], [1, 1, 1, 1, 0, 0, 0]])
    assert_allclose(table.iloc[:, 2], [image[3, 3], image[9, 4:9].mean()])
    pooled = sk.CooccurrenceFeatures(statistics="contrast", pooling="mean")
    assert sk.region_features(pooled, image, regions).iloc[1, 0] == table.iloc[1, 3]


def test_masks_nan_and_background_mark_unlabelled_pixels(image, regions):
    features = sk.DistributionFeatures()
    expected = sk.region_features(features, image, regions)
    for form in (np.ma.masked_equal(regions, 0), np.where(regions, regions, np.nan)):
        assert sk.region_features(features, image, form, background=None).equals(expected)
    for empty in (regions * 0, np.ma.masked_all(regions.shape, int)):
        assert sk.region_features(features, image, empty).shape == (0, 2)
    local = sk.SlidingWindowFeatures(features)
    assert sk.region_features(local, image, np.asfortranarray(regions)).equals(expected)
    assert not hasattr(features, "feature_names_")


def test_only_the_columns_that_a_step_keeps_are_given(image):
    pipeline = make_pipeline(sk.InvariantBank(), sk.JointFeatures(orientation="auto")).fit([image])
    table = sk.region_features(pipeline, image, np.ones(image.shape, bool))
    assert_allclose(table, pipeline.transform([image]), rtol=1e-4, atol=1e-5)


def test_bad_input_is_described(image, regions):
    with pytest.raises(ValueError, match=r"regions of shape \(50, 40\)"):
        sk.region_features(sk.LBPFeatures(), image, regions.T)
    with pytest.raises(ValueError, match=r"label -1\.5 .* integers"):
        sk.region_features(sk.LBPFeatures(), image, regions / 2)
    for invalid in (BANK, make_pipeline(sk.LBPFeatures(), StandardScaler())):
        with pytest.raises(TypeError, match="where a features step is needed"):
            sk.region_features(invalid, image, regions)
