"""The estimators inside scikit-learn's own machinery and checks."""

import inspect
import pickle

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_info, threadpool_limits

import sktexture as sk
from sktexture._utils import STORABLE
from sktexture.datasets import make_mosaic, make_textures
from sktexture.stats import swdm_divergence

SMALL_BANK = sk.OGDFBank(scales=(1, 2), n_orientations=4, filters="steerable")


class RowsAsImages(TransformerMixin, BaseEstimator):
    """Turns each row of a table into an image, so that the checks made for tables apply."""

    def __init__(self, bank, features):
        self.bank = bank
        self.features = features

    def _images(self, X):
        phases = np.random.default_rng(0).normal(size=(X.shape[1], 16, 16))
        return np.cos(phases + X[:, :, None, None].astype(float)).mean(axis=1)

    def fit(self, X, y=None):
        images = self._images(validate_data(self, X))
        self.pipeline_ = make_pipeline(clone(self.bank), clone(self.features)).fit(images)
        return self

    def transform(self, X):
        check_is_fitted(self)
        images = self._images(validate_data(self, X, reset=False))
        return self.pipeline_.transform(images).reshape(len(images), -1).astype(float)


def assert_checks_pass(bank, features):
    results = estimator_checks.check_estimator(RowsAsImages(bank, features), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) >= 44


def test_every_bank_passes_the_estimator_checks(any_bank):
    assert_checks_pass(any_bank, sk.PixelFeatures())


def test_every_statistic_passes_the_estimator_checks(any_statistic):
    assert_checks_pass(sk.OGDFBank(scales=(1,), n_orientations=1, filters="edge1"), any_statistic)


def test_windows_pass_the_estimator_checks():
    local = sk.SlidingWindowFeatures(sk.DistributionFeatures(), window=9)
    assert_checks_pass(sk.WaveletBank(n_levels=1), local)


ESTIMATORS = [
    cls
    for cls in (getattr(sk, name) for name in sk.__all__)
    if inspect.isclass(cls) and issubclass(cls, BaseEstimator) and not inspect.isabstract(cls)
]


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_every_estimator_can_be_stored(cls):
    assert STORABLE[cls.__name__] is cls


@pytest.mark.parametrize("cls", ESTIMATORS)
@pytest.mark.parametrize(
    "check",
    [
        "no_attributes_set_in_init",
        "get_params_invariance",
        "set_params",
        "estimator_repr",
        "parameters_default_constructible",
        "estimator_cloneable",
    ],
)
def test_data_free_estimator_checks(cls, check):
    inner = {"estimator": KNeighborsClassifier(), "features": sk.SWDMFeatures()}
    required = [
        name for name, p in inspect.signature(cls).parameters.items() if p.default is p.empty
    ]
    estimator = cls(*map(inner.get, required))
    getattr(estimator_checks, f"check_{check}")(type(estimator).__name__, estimator)


@pytest.fixture(scope="module")
def collection():
    images, labels = make_textures(n_classes=3, n_per_class=8, size=48, random_state=0)
    return [image[: 40 + index % 7, : 48 - index % 5] for index, image in enumerate(images)], labels


def test_the_swdm_pipeline_is_searched_in_parallel_and_pickled(collection):
    pipeline = sk.make_swdm_classifier()
    search = GridSearchCV(
        pipeline, {"bank__scales": [(1,), (1, 2)]}, cv=2, n_jobs=2, error_score="raise"
    )
    search.fit(*collection)
    assert search.best_score_ > 0.9
    serial = cross_val_score(clone(search.best_estimator_), *collection, cv=2)
    assert serial.mean() == search.best_score_
    assert_array_equal(
        pickle.loads(pickle.dumps(search)).predict(collection[0]), search.predict(collection[0])
    )


def test_a_union_gives_a_named_data_frame(collection):
    union = FeatureUnion(
        [
            ("a", make_pipeline(SMALL_BANK, sk.SWDMFeatures())),
            ("b", make_pipeline(sk.WaveletBank(), sk.FractalFeatures())),
        ]
    )
    with config_context(transform_output="pandas"):
        table = clone(union).fit_transform(collection[0])
    assert table.equals(union.set_output(transform="pandas").fit_transform(collection[0]))
    assert table.columns.tolist() == union.get_feature_names_out().tolist()
    assert "a__ch0_ridge2_scale2_45deg_log_scale" in table
    assert table.columns.is_unique


def test_the_divergence_is_a_metric_for_neighbours(collection):
    neighbours = KNeighborsClassifier(1, metric=swdm_divergence, algorithm="brute")
    assert (
        cross_val_score(
            make_pipeline(SMALL_BANK, sk.SWDMFeatures(), neighbours), *collection, cv=2
        ).mean()
        > 0.9
    )


def test_a_pixel_pipeline_is_searched_over_blocks():
    textures, _ = make_textures(n_classes=2, n_per_class=1, size=160, random_state=0)
    image, truth = make_mosaic(textures, random_state=0)
    local = sk.SlidingWindowFeatures(sk.AlphaStableFeatures())
    steps = [
        ("bank", sk.ContourletBank()),
        ("local", local),
        ("scale", StandardScaler()),
        ("clf", KNeighborsClassifier()),
    ]
    grid = {
        "bank__levels": [(2, 2)],
        "local__window": [13, 25],
        "clf": [LinearDiscriminantAnalysis()],
    }
    folds = sk.SpatialBlockKFold(2, block_size=40, gap=8)
    pipeline = Pipeline(steps).set_output(transform="pandas")
    search = GridSearchCV(
        pipeline, grid, cv=folds, scoring="f1_macro", n_jobs=2, error_score="raise"
    )
    assert search.fit(*sk.labeled_pixels([image], [truth], max_samples=2000)).best_score_ > 0.85


@pytest.mark.parametrize("first", [SMALL_BANK, "passthrough"], ids=repr)
@pytest.mark.parametrize(
    "y", [np.zeros((2, 16, 16)), [np.zeros((16, 16))] * 2, np.zeros(512), np.arange(2)]
)
def test_label_maps_in_a_plain_pipeline_get_advice(first, y):
    pipeline = make_pipeline(
        first, sk.SlidingWindowFeatures(sk.SWDMFeatures()), KNeighborsClassifier()
    )
    with pytest.raises(ValueError, match=r"TextureSegmenter.*labeled_pixels"):
        pipeline.fit(np.ones((2, 16, 16)), y)


def test_blas_threads_neither_change_features_nor_are_changed(rng):
    images, features = rng.normal(size=(1, 301, 277, 3)), sk.make_texture_classifier()[:2]
    with threadpool_limits(1):
        expected = features.fit_transform(images)
    with threadpool_limits(3):
        before = threadpool_info()
        assert_array_equal(features.transform(images), expected)
        assert threadpool_info() == before


@pytest.mark.parametrize("backend", ["threading", "loky", "multiprocessing"])
def test_jobs_do_not_change_features(collection, backend):
    subbands = SMALL_BANK.fit_transform(collection[0][:4])
    for step in (sk.AlphaStableFeatures(), sk.SlidingWindowFeatures(sk.AlphaStableFeatures())):
        serial = step.fit_transform(subbands)
        with parallel_config(backend):
            assert_array_equal(step.set_params(n_jobs=2).transform(subbands), serial)
