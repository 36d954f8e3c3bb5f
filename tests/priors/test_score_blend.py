"""The case-control blend and the folds of `ContextPrior`, against known distributions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax, softmax

from sktexture.priors._context_sample import assign_folds
from sktexture.priors._score_blend import ScoreBlend, estimate_frequencies

FREQUENCIES = np.array([0.7, 0.25, 0.05])


def draw_log_likelihoods(labels, rng):
    """The exact log likelihoods, up to a constant, of unit Gaussians with means 2 * one-hot."""
    return 2 * rng.normal(2 * np.eye(3)[labels])


def test_em_recovers_the_class_frequencies(rng):
    log_likelihoods = draw_log_likelihoods(rng.choice(3, 20_000, p=FREQUENCIES), rng)
    assert_allclose(estimate_frequencies(softmax(log_likelihoods, axis=1)), FREQUENCIES, atol=0.015)


def test_the_blend_recovers_the_posterior_from_balanced_labels(rng):
    def make_members(labels):
        members = draw_log_likelihoods(labels, rng), rng.normal(size=(len(labels), 3))
        return log_softmax(np.dstack(members), axis=1).astype(np.float32)

    labels = np.arange(6000) % 3
    uniform = make_members(rng.choice(3, 10_000, p=FREQUENCIES))
    blend = ScoreBlend.fit(make_members(labels), labels, uniform, np.array([0.6, 0.3, 0.1]))
    assert_allclose(blend.weights, [1, 0], atol=0.15)
    assert_allclose(blend.frequencies, FREQUENCIES, atol=0.08)
    expected = softmax(uniform[..., 0] + np.log(FREQUENCIES), axis=1)
    assert abs(softmax(blend.compute_logits(uniform), axis=1) - expected).mean() < 0.05


@pytest.mark.parametrize("seed", range(5))
def test_both_folds_hold_every_class_of_two_or_more_pixels(seed):
    rng, lengths = np.random.default_rng(seed), [1, 2, 9, 300]
    labels = np.repeat(np.arange(4), lengths)
    columns = np.concatenate([rng.integers(500) + np.arange(length) for length in lengths])
    folds = assign_folds(np.column_stack([0 * labels, 7 * labels, columns]), labels)
    assert [set(folds[labels == k]) for k in range(4)] == [{-1}, {0, 1}, {0, 1}, {0, 1}]
    # The long stroke is cut into runs of 64 pixels, not interleaved.
    assert np.count_nonzero(np.diff(folds[labels == 3])) <= 5
