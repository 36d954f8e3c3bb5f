import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from sktexture.filters import correlate_separable, correlate_separable_bank

SCIPY_MODES = {"symmetric": "reflect", "wrap": "wrap"}


def correlate_with_scipy(array, filters, steps, dilation=1, border="symmetric"):
    for axis, taps, step in zip(range(-len(filters), 0), filters, steps, strict=True):
        dilated = np.kron(taps, np.eye(dilation)[0])[: (len(taps) - 1) * dilation + 1]
        array = ndimage.correlate1d(array, dilated, axis, mode=SCIPY_MODES[border])
        array = array.take(np.arange(0, array.shape[axis], step), axis)
    return array


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("border", SCIPY_MODES)
@pytest.mark.parametrize(
    ("max_shape", "n_axes"),
    [((70, 90), 2), ((3, 20, 40), 2), ((9, 9, 40), 3), ((3, 5, 5, 5, 20), 4)],
)
def test_bank_equals_scipy_for_random_shapes_and_steps(rng, max_shape, n_axes, border, dtype):
    for _ in range(25):
        array = rng.normal(size=rng.integers(1, max_shape, endpoint=True)).astype(dtype)
        taps = [rng.normal(size=(2, n)) / n**0.5 for n in 2 * rng.integers(10, size=n_axes) + 1]
        kernels = rng.integers(2, size=(rng.integers(1, 6), n_axes))
        steps, dilation = (
            rng.choice([1, 1, 2, 3, 8], n_axes).tolist(),
            int(rng.choice([1, 1, 2, 5])),
        )
        responses = correlate_separable_bank(
            array, taps, kernels, step=tuple(steps), dilation=dilation, border=border
        )
        assert responses.dtype == dtype
        for actual, kernel in zip(responses, kernels, strict=True):
            filters = [axis_taps[index] for axis_taps, index in zip(taps, kernel, strict=True)]
            expected = correlate_with_scipy(array.astype(float), filters, steps, dilation, border)
            assert actual.shape == expected.shape
            assert_allclose(actual, expected, rtol=0, atol=200 * np.finfo(dtype).eps)


def test_one_filter_applies_to_every_axis(rng):
    volume, taps = rng.normal(size=(6, 7, 20)), rng.normal(size=5)
    expected = correlate_with_scipy(volume, [taps] * 3, [2] * 3)
    assert_allclose(correlate_separable(volume, taps, step=2), expected, atol=1e-12)


@pytest.mark.parametrize("width", [9, 40])
@pytest.mark.parametrize("step", [1, 2])
def test_nan_propagates_only_within_the_support(step, width):
    image = np.ones((30, width))
    image[13, 0] = np.nan
    expected = correlate_with_scipy(image, [np.ones(5)] * 2, [step] * 2)
    assert_array_equal(correlate_separable(image, np.ones(5), step=step), expected)


@pytest.mark.parametrize(
    ("shape", "n_axes", "step"), [((4, 4), 3, 1), ((4, 4), 1, 1), ((0, 4), 2, 1)]
)
def test_mismatched_axes_raise(shape, n_axes, step):
    with pytest.raises(ValueError, match=f"Got taps for {n_axes} axes"):
        correlate_separable(np.ones(shape), [[1, 2, 1]] * n_axes, step=step)
