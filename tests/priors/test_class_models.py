import numpy as np
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import multivariate_t

from sktexture.priors import PottsTuning
from sktexture.priors._class_models import ClassModels


def test_class_models_are_student_t_with_half_pooled_covariances(rng):
    # The projection is invertible for three classes in two dimensions.
    groups = [
        rng.normal(size=(300, 2)) @ rng.normal(size=(2, 2)) + 2 * center for center in np.eye(3, 2)
    ]
    rows, weights = np.concatenate(groups), np.repeat(np.eye(3), 300, axis=0) / 300
    covariances = np.array([np.cov(group.T, bias=True) for group in groups])
    distributions = [
        multivariate_t(group.mean(axis=0), (covariance + covariances.mean(axis=0)) / 2, df=10)
        for group, covariance in zip(groups, covariances, strict=True)
    ]
    expected = softmax([distribution.logpdf(rows) for distribution in distributions], axis=0).T
    actual = ClassModels.fit(rows, rows, weights, np.ones(3), PottsTuning()).predict_proba(rows)
    assert_allclose(actual, expected, atol=0.01)
