import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.utils.estimator_checks import check_estimator

from sktexture import NoisyMLPClassifier


def test_estimator_checks_pass():
    results = check_estimator(NoisyMLPClassifier(n_steps=60), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) >= 50


def test_probabilities_assume_a_uniform_class_prior(rng):
    y = np.arange(20_000) % 10 == 0
    X = np.column_stack([rng.normal(2 * y - 1), np.full(len(y), 0.1)])
    points = np.column_stack([np.linspace(-2, 2, 9), np.full(9, 1e6)])
    actual = NoisyMLPClassifier(noise=0).fit(X, y).predict_proba(points)[:, 1]
    assert_allclose(actual, expit(2 * points[:, 0]), atol=0.06)


def test_noise_smooths_the_boundary_between_two_points():
    X, y = [[0.0], [1.0]], [0, 1]
    baseline, noisy = (
        NoisyMLPClassifier(noise=n).fit(X, y).predict_proba(X)[0, 0] for n in (0, 20)
    )
    assert baseline > 0.99
    assert noisy == pytest.approx(0.5, abs=0.1)


def test_emphasis_finds_one_feature_among_many(rng):
    y = np.arange(200) % 2
    train, test = rng.normal(size=(2, 200, 300)) + 6 * np.outer(y, np.arange(300) == 0)
    baseline, weighted = (
        NoisyMLPClassifier(emphasis=e).fit(train, y).score(test, y) for e in (0, 1)
    )
    assert baseline < 0.9 < 0.98 < weighted


@pytest.mark.parametrize("name", ["n_hidden", "n_steps", "learning_rate", "noise", "emphasis"])
def test_invalid_parameters_are_named(name):
    with pytest.raises(ValueError, match=f"{name}=-1"):
        NoisyMLPClassifier(**{name: -1}).fit([[0], [1]], [0, 1])
