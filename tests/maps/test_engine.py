"""The map engine with third-party models and user-defined priors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn import config_context
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.covariance import EllipticEnvelope
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import sktexture as sk
from sktexture.images import ImageRef
from sktexture.maps import MapEngine, PixelModel, assemble_tiles


def make_window_pipeline(*steps, stride=1):
    bank = sk.OGDFBank(scales=(1,), n_orientations=4, filters="edge1")
    window = sk.SlidingWindowFeatures(sk.DistributionFeatures("rayleigh"), window=9, stride=stride)
    return make_pipeline(bank, window, *steps)


def test_scores_of_a_model_without_labels_fill_arrays_and_stores(mosaic, tmp_path):
    image = mosaic[0].copy()
    image[:70, :70] = np.nan
    model = make_window_pipeline(EllipticEnvelope(random_state=0)).fit(
        sk.sample_pixels([image], max_samples=300)
    )
    engine = MapEngine(PixelModel(model, lambda m, X: m.score_samples(X)), tile_size=48)
    images = [ImageRef.from_image(image)]
    (actual,) = assemble_tiles(engine.iter_score_tiles(images), images)
    assert_array_equal(np.isnan(actual[..., 0]), np.isnan(image))
    expected = model.score_samples([image]).reshape(image.shape)
    assert_allclose(actual[90:, :, 0], expected[90:], rtol=1e-3)
    store = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", np.float32, actual.shape)
    assert_array_equal(assemble_tiles(engine.iter_score_tiles(images), images, [store])[0], actual)


@pytest.mark.parametrize(
    ("classifier", "n_classes"),
    [
        (SVC(decision_function_shape="ovo"), 3),
        (SVC(decision_function_shape="ovo"), 4),
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.02), 2),
    ],
    ids=["ovo 3", "ovo 4", "threshold"],
)
def test_maps_hold_the_estimators_predictions(mosaic, classifier, n_classes):
    image, truth = mosaic[0][::2, ::2], mosaic[1][::2, ::2] % n_classes
    truth[:20] = n_classes - 1
    model = sk.TextureSegmenter(make_window_pipeline(StandardScaler(), classifier), max_samples=400)
    (actual,) = model.fit([image], [truth]).predict([image])
    assert_array_equal(actual.ravel(), model.estimator_.predict([image]))
    if n_classes == 2:
        expected = model.estimator_.predict_proba([image])
        assert_allclose(model.predict_proba([image])[0].reshape(-1, 2), expected, atol=1e-6)


def test_the_configuration_reaches_the_workers(mosaic):
    with config_context(transform_output="pandas"):
        named = make_column_transformer((StandardScaler(), make_column_selector("edge")))
        model = sk.TextureSegmenter(make_window_pipeline(named, LogisticRegression()), tile_size=64)
        (serial,) = model.fit(*zip(mosaic)).predict([mosaic[0]])
        assert_array_equal(model.set_params(n_jobs=2).predict([mosaic[0]])[0], serial)


def test_a_step_that_only_a_closure_holds_is_refused(mosaic):
    pixels = sk.sample_pixels([mosaic[0]], max_samples=50)
    visible, hidden = (make_window_pipeline().fit(pixels) for _ in range(2))
    model = PixelModel(visible, lambda m, X: np.hstack([m.transform(X), hidden.transform(X)]))
    with pytest.raises(ValueError, match="halo that its tiles need is unknown"):
        list(MapEngine(model).iter_score_tiles(pixels.images))


class BlurPrior(sk.BasePrior):
    def __init__(self, *, sigma=3):
        self.sigma = sigma

    def support_radius(self):
        return 4 * self.sigma

    def predict_proba(self, grid, state):
        assert grid.features.shape[2] == 5
        return grid.interpolate(ndimage.gaussian_filter(grid.scores, (self.sigma, self.sigma, 0)))


def test_a_users_prior_over_a_union_that_requests_processes(mosaic):
    other = sk.SlidingWindowFeatures(sk.FractalFeatures(), window=15, stride=1)
    estimator = make_pipeline(
        make_union(make_window_pipeline(), other, n_jobs=2), LogisticRegression()
    )
    model = sk.TextureSegmenter(estimator, max_samples=500, tile_size=64).fit(*zip(mosaic))
    (unsmoothed,) = model.predict_proba([mosaic[0]])
    (actual,) = model.set_params(prior=BlurPrior()).predict_proba([mosaic[0]])
    assert_allclose(actual, ndimage.gaussian_filter(unsmoothed, (3, 3, 0)), atol=1e-3)
    assert_array_equal(model.predict([mosaic[0]])[0], actual.argmax(axis=-1))
