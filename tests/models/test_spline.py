import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from scipy.interpolate import RBFInterpolator
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from sktexture import SplineRegressionClassifier, SplineRegressor
from sktexture.models._spline_solver import evaluate_spline, fit_exact, fit_landmarks

SCIPY_KERNELS = {
    "linear": {"kernel": "linear", "degree": 0},
    "thin_plate": {"kernel": "thin_plate_spline", "degree": 1},
}
parametrize_kernel = pytest.mark.parametrize("kernel", SCIPY_KERNELS)


def make_blobs(n, n_features=4, seed=0):
    """Three unit normal classes, whose true posterior is softmax(2 X[:, :3])."""
    y = np.arange(n) % 3
    return np.random.default_rng(seed).normal(size=(n, n_features)) + 2 * np.eye(n_features)[y], y


def make_indicators(y):
    return 2 * np.eye(3)[y] - 1


@parametrize_with_checks(
    [
        SplineRegressionClassifier(),
        SplineRegressionClassifier(emphasis=1, whitening=0.5, n_landmarks=15),
        SplineRegressor(),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@parametrize_kernel
@pytest.mark.parametrize("smoothing", [0.01, 5.0, "auto"])
def test_scores_equal_scipys_interpolator(kernel, smoothing):
    (X, y), (X_test, _) = make_blobs(300), make_blobs(20, seed=1)
    model = SplineRegressionClassifier(kernel=kernel, smoothing=smoothing).fit(X, y)
    X, scaled = ((rows - X.mean(axis=0)) / X.std(axis=0) for rows in (X, X_test))
    reference = RBFInterpolator(
        X, make_indicators(y), smoothing=model.smoothing_, **SCIPY_KERNELS[kernel]
    )
    assert_allclose(model.decision_function(X_test), reference(scaled), atol=1e-8)


@parametrize_kernel
@pytest.mark.parametrize("smoothing", [0.3, None])
@pytest.mark.parametrize("n_centers", [12, None])
def test_leave_one_out_equals_refitting(kernel, smoothing, n_centers):
    X, y = make_blobs(40)
    Y, W = make_indicators(y), np.linspace(0.2, 3, 40)

    def fit_spline(rows, smoothing):
        if n_centers is None:
            return X[rows], fit_exact(X[rows], Y[rows], W[rows], kernel, smoothing, 10)
        return X[:n_centers], fit_landmarks(
            X[rows], Y[rows], W[rows], X[:n_centers], kernel, smoothing, 10
        )

    _, full = fit_spline(np.arange(40), smoothing)
    for row, loo_values in zip(range(30, 40), full.loo_values, strict=True):
        centers, refitted = fit_spline(np.arange(40) != row, full.smoothing)
        value, _ = evaluate_spline(
            X[[row]],
            centers,
            (centers**2).sum(axis=1),
            refitted.weights,
            refitted.polynomial,
            kernel,
        )
        assert_allclose(loo_values, value[0], atol=1e-6)


@parametrize_kernel
def test_auto_smoothing_minimizes_the_leave_one_out_error(kernel):
    X, y = make_blobs(90)
    Y = make_indicators(y)
    best = fit_exact(X, Y, np.ones(90), kernel, None, 90)
    for factor in (0.1, 10):
        other = fit_exact(X, Y, np.ones(90), kernel, factor * best.smoothing, 90)
        assert np.sum((best.loo_values - Y) ** 2) < np.sum((other.loo_values - Y) ** 2)


@pytest.mark.parametrize("kernel", [*SCIPY_KERNELS, "manhattan"])
@pytest.mark.parametrize("n_loo", [0, 5])
def test_landmarks_on_every_point_give_the_exact_spline(kernel, n_loo):
    (X, y), W = make_blobs(50), np.linspace(0.2, 3, 50)
    exact = fit_exact(X, make_indicators(y), W, kernel, 0.5, n_loo)
    reduced = fit_landmarks(X, make_indicators(y), W, X, kernel, 0.5, n_loo)
    assert_allclose(reduced.weights, exact.weights, atol=1e-5)
    assert_allclose(reduced.polynomial, exact.polynomial, atol=1e-5)


@pytest.mark.parametrize(
    "settings", [{}, {"smoothing": 30.0}, {"n_landmarks": 100}, {"whitening": 0.5}]
)
def test_probabilities_are_near_the_true_posterior(settings):
    (X, y), (X_test, y_test) = make_blobs(600), make_blobs(3000, seed=1)
    actual = SplineRegressionClassifier(**settings).fit(X, y).predict_proba(X_test)
    assert log_loss(y_test, actual) < 1.15 * log_loss(
        y_test, special.softmax(2 * X_test[:, :3], axis=1)
    )
    assert actual.max(axis=1).mean() == pytest.approx(np.mean(actual.argmax(1) == y_test), abs=0.04)


def test_whitening_many_features_is_not_overconfident():
    (X, y), (X_test, y_test) = make_blobs(120, 200), make_blobs(2000, 200, seed=1)
    actual = SplineRegressionClassifier(whitening=0.9).fit(X, y).predict_proba(X_test)
    assert actual.max(axis=1).mean() == pytest.approx(np.mean(actual.argmax(1) == y_test), abs=0.15)


@pytest.mark.parametrize("n_features", [5, 50])
def test_whitened_distances_are_mahalanobis_distances(n_features):
    X, y = make_blobs(30, n_features)
    model = SplineRegressionClassifier(whitening=0.7).fit(X, y)
    X /= X.std(axis=0)
    within = sum(np.cov(X[y == label].T) for label in range(3))
    covariance = np.eye(n_features) + 0.7 / 0.3 * within / within.diagonal().mean()
    expected = pdist(X, "mahalanobis", VI=np.linalg.inv(covariance))
    assert_allclose(np.sort(pdist(model.centers_)), np.sort(expected))


def test_emphasis_finds_one_informative_feature_among_many():
    rng, y = np.random.default_rng(0), np.arange(440) % 2
    X = np.column_stack([y + 0.1 * rng.normal(size=440), rng.normal(size=(440, 1000))])
    baseline, weighted = (
        SplineRegressionClassifier(emphasis=e).fit(X[:40], y[:40]) for e in (0, 1.5)
    )
    assert baseline.score(X[40:], y[40:]) < 0.7
    assert weighted.score(X[40:], y[40:]) > 0.99


@pytest.mark.parametrize("n", [30, 64, 66, 130])
def test_defaults_match_nearest_neighbour_with_about_as_many_samples_as_features(n):
    X, y = load_digits(return_X_y=True)
    score = SplineRegressionClassifier().fit(X[:n], y[:n]).score(X[n:], y[n:])
    scaled = X[:, X[:n].std(axis=0) > 0] / X[:n].std(axis=0)[X[:n].std(axis=0) > 0]
    assert score > np.mean(y[cdist(scaled[n:], scaled[:n]).argmin(axis=1)] == y[n:]) - 0.01


@parametrize_kernel
@pytest.mark.parametrize("n_landmarks", [40, "auto"])
def test_duplicate_rows_and_constant_or_repeated_columns(kernel, n_landmarks):
    X, y = make_blobs(60)
    X, y = np.tile(np.column_stack([X, X[:, 0], np.full(60, 0.1)]), (2, 1)), np.tile(y, 2)
    model = SplineRegressionClassifier(kernel=kernel, n_landmarks=n_landmarks).fit(X, y)
    assert model.score(X, y) > 0.85
    shifted = X + np.array([0, 0, 0, 0, 0, 1e6])
    assert_allclose(model.predict_proba(shifted), model.predict_proba(X))


@pytest.mark.parametrize("settings", [{}, {"whitening": 0.5}, {"n_landmarks": 5}])
def test_identical_rows_give_the_most_frequent_class(settings):
    model = SplineRegressionClassifier(**settings).fit(np.ones((30, 2)), np.arange(30) > 5)
    assert model.predict_proba([[1, 1]])[0, 1] > 0.5


@pytest.mark.parametrize("whitening", [0, 0.5])
def test_one_sample_per_class(whitening):
    X = np.random.default_rng(0).normal(size=(6, 20))
    model = SplineRegressionClassifier(whitening=whitening).fit(X, np.arange(6))
    assert_array_equal(model.predict(X + 0.1), np.arange(6))
    assert model.predict_proba(X).diagonal().min() > 0.5


def test_units_and_seed_do_not_matter_for_small_sets():
    X, y = make_blobs(60)
    rescaled = X * [1e-9, 1, 1e9, 1] + [0, 1e4, 0, 0]
    first = SplineRegressionClassifier().fit(X, y).predict_proba(X)
    second = SplineRegressionClassifier(random_state=1).fit(rescaled, y).predict_proba(rescaled)
    assert_allclose(first, second, atol=1e-5)


def test_many_rows_fit_in_bounded_memory_and_keep_a_rare_class():
    X, y = make_blobs(200_000)
    X[:200], y[:200] = X[:200] / 3 - 6, 3
    tracemalloc.start()
    model = SplineRegressionClassifier(n_landmarks=200).fit(X, y)
    predicted = model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6  # The kernel matrix alone would take 320 MB.
    assert np.mean(predicted == y) > np.mean(X[:, :3].argmax(axis=1) == y) - 0.005
    assert_array_equal(predicted[:200], 3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kernel": "rbf"}, "kernel='rbf'"),
        ({"kernel": "thin_plate"}, "over 21 centres"),
        ({"smoothing": 0}, "smoothing=0"),
        ({"smoothing": "gcv"}, "smoothing='gcv'"),
        ({"whitening": 1}, "whitening=1"),
        ({"n_landmarks": 1}, "n_landmarks=1"),
    ],
)
def test_invalid_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        SplineRegressionClassifier(**settings).fit(*make_blobs(12, 20))


@parametrize_kernel
def test_weights_equal_scipys_smoothing_for_each_point(kernel):
    (X, y), (X_test, _), weights = make_blobs(120), make_blobs(20, seed=1), np.linspace(0.1, 5, 120)
    targets = np.column_stack([np.sin(X[:, 0]), 1000 * y])
    model = SplineRegressor(kernel=kernel, smoothing=2.0).fit(X, targets, sample_weight=weights)
    scaler = StandardScaler().fit(X, sample_weight=weights)
    reference = RBFInterpolator(
        scaler.transform(X), targets, smoothing=2 / weights, **SCIPY_KERNELS[kernel]
    )
    assert_allclose(model.predict(X_test), reference(scaler.transform(X_test)), atol=1e-5)


def test_the_manhattan_spline_solves_its_equations():
    (X, y), (X_test, _) = make_blobs(60), make_blobs(10, seed=1)
    actual = SplineRegressionClassifier(kernel="manhattan", smoothing=0.5).fit(X, y)
    X, scaled, ones = X / X.std(axis=0), X_test / X.std(axis=0), np.ones((60, 1))
    system = np.block([[0.5 * np.eye(60) - cdist(X, X, "cityblock"), ones], [ones.T, 0]])
    solution = np.linalg.solve(system, np.vstack([make_indicators(y), np.zeros(3)]))
    expected = solution[-1] - cdist(scaled, X, "cityblock") @ solution[:-1]
    assert_allclose(actual.decision_function(X_test), expected, atol=1e-8)


def test_emphasis_finds_the_feature_that_determines_the_target(rng):
    X = rng.normal(size=(300, 500))
    baseline, weighted = (SplineRegressor(emphasis=e).fit(X[:60], X[:60, 7]) for e in (0, 3))
    assert baseline.score(X[60:], X[60:, 7]) < 0.3
    assert weighted.score(X[60:], X[60:, 7]) > 0.9


@pytest.mark.parametrize("class_weight", [{0: 1, 1: 1, 2: 6}, "balanced"])
def test_class_weights_give_the_bayes_rule_for_those_weights(class_weight):
    (X, y), (X_test, _) = make_blobs(900), make_blobs(2000, seed=1)
    mask = (y != 2) | (np.arange(900) < 120) if class_weight == "balanced" else y >= 0
    model = SplineRegressionClassifier(class_weight=class_weight).fit(X[mask], y[mask])
    prior = np.ones(3) if class_weight == "balanced" else [1, 1, 6]
    best = np.argmax(2 * X_test[:, :3] + np.log(prior), axis=1)
    assert np.mean(model.predict(X_test) == 2) == pytest.approx(np.mean(best == 2), abs=0.06)


def test_a_compact_model_is_small_accurate_and_pickled_losslessly():
    (X, y), (X_test, _) = make_blobs(60, 400), make_blobs(50, 400, seed=1)
    full, compact = (
        SplineRegressionClassifier(emphasis=1, whitening=0.5, compact=c).fit(X, y)
        for c in (False, True)
    )
    assert_allclose(compact.decision_function(X_test), full.decision_function(X_test), atol=0.01)
    stored = pickle.dumps(compact)
    assert len(stored) < 0.3 * len(pickle.dumps(full))
    assert_array_equal(
        pickle.loads(stored).decision_function(X_test), compact.decision_function(X_test)
    )
