import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

from sktexture.models import (
    initialize_layers,
    make_learning_rate_schedule,
    make_noise_sampler,
    predict_probabilities,
    sample_indices,
    train_network,
)
from sktexture.models._network import compute_gradients


def test_gradients_match_finite_differences(rng):
    layers = [rng.normal(size=shape) for shape in ((4, 6), 6, (6, 5), 5, (3, 5), 3)]
    features, targets = rng.normal(size=(7, 4)), rng.integers(3, size=7)

    def compute_loss(values, index):
        changed = [*layers[:index], values.reshape(layers[index].shape), *layers[index + 1 :]]
        return -np.log(predict_probabilities(changed, features)[np.arange(7), targets]).sum()

    for index, gradient in enumerate(compute_gradients(layers, features, targets)):
        expected = approx_fprime(layers[index].ravel(), compute_loss, 1e-7, index)
        assert_allclose(gradient.ravel(), expected, atol=1e-4)


@pytest.mark.parametrize("muon_gain", [0, 3])
def test_training_learns_a_nonlinear_boundary(rng, muon_gain):
    features = rng.standard_normal((2000, 2), np.float32)
    targets = (features.prod(axis=1) > 0).astype(int)
    layers = initialize_layers([2, 16, 16, 2], rng)
    batches = ((features[i], targets[i]) for i in sample_indices(np.ones(1000), (200, 64), rng))
    train_network(layers, batches, make_learning_rate_schedule(0.02, 200), 0.01, muon_gain)
    predicted = predict_probabilities(layers, features[1000:]).argmax(axis=1)
    assert np.mean(predicted == targets[1000:]) > 0.95


def test_noise_has_the_requested_std_and_differs_between_calls(rng):
    sample_noise = make_noise_sampler((100, 50), rng, 0.25)
    first, second = sample_noise(), sample_noise()
    assert first.shape == (100, 50) and first.dtype == np.float32
    assert first.std() == pytest.approx(0.25, rel=0.05)
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.05
