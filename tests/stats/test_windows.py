"""Windows and regions in two to four dimensions, compared with brute force on boolean masks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, stats

from sktexture.stats import (
    DISTRIBUTIONS,
    HARALICK,
    Regions,
    Windows,
    compute_haralick,
    estimate_fractal_dimension,
    fit_swdm,
)

N_LEVELS = 4
# (array shape, window size, stride)
GRIDS = [
    ((11, 14), (4, 7), (2, 3)),
    ((6, 9, 11), (3, 4, 7), (1, 3, 4)),
    ((4, 5, 4, 6), (3, 2, 3, 4), (2, 2, 3, 4)),
]


def make_window_masks(shape, sizes, strides):
    centers = [sorted({*range(0, n, step), n - 1}) for n, step in zip(shape, strides, strict=True)]
    starts = np.stack(np.meshgrid(*centers, indexing="ij"), -1) - np.floor_divide(sizes, 2)
    relative = np.argwhere(np.ones(shape)) - starts[..., None, :]
    return ((relative >= 0) & (relative < sizes)).all(axis=-1).reshape(starts.shape[:-1] + shape)


@pytest.fixture(params=GRIDS, ids=lambda grid: f"{len(grid[0])}d")
def grid(request):
    return request.param


@pytest.fixture(params=["sliding", "whole", "regions"])
def windows_and_masks(request, grid, rng):
    """A grid of windows, and their masks with shape (*grid shape, *array shape)."""
    shape = grid[0]
    if request.param == "sliding":
        return Windows.sliding(*grid), make_window_masks(*grid)
    if request.param == "whole":
        return Windows.whole(shape), np.ones((1,) * len(shape) + shape, bool)
    labels = rng.integers(3, size=shape)
    labels[:2, :3] = 7
    return Regions.from_labels(labels, 0)[1], np.array([[labels == k for k in (1, 2, 7)]])


def apply_to_masks(function, masks, shape):
    results = np.array([function(mask) for mask in masks.reshape(-1, *shape)])
    return results.reshape(masks.shape[: -len(shape)] + results.shape[1:])


def test_mean_and_apply_ignore_nan(rng, grid, windows_and_masks):
    (windows, masks), values = windows_and_masks, rng.normal(size=grid[0])
    values[rng.random(values.shape) < 0.2] = np.nan
    values[:3, :4] = np.nan

    def compute_mean(array):
        return np.nan if np.isnan(array).all() else np.nanmean(array)

    expected = apply_to_masks(lambda mask: compute_mean(values[mask]), masks, values.shape)
    assert windows.shape == windows.mean(values).shape == expected.shape
    assert_allclose(windows.mean(values), expected, atol=1e-12)
    assert_allclose(windows.apply(compute_mean, values), expected, atol=1e-12)


def test_histograms_equal_bincount(rng, grid, windows_and_masks):
    (windows, masks), codes = windows_and_masks, rng.integers(-1, 5, grid[0])
    expected = apply_to_masks(lambda m: np.bincount(codes[m] + 1, minlength=6)[1:], masks, grid[0])
    assert_array_equal(windows.apply_to_counts(np.copy, codes, 5), np.moveaxis(expected, -1, 0))


@pytest.mark.parametrize("offset", [(0, 0, 0, 1), (1, -1, 1, 0), (-1, 2, -1, 2), (1, -9, 1, -20)])
def test_haralick_statistics_equal_those_of_explicit_matrices(rng, grid, windows_and_masks, offset):
    (windows, masks), shape = windows_and_masks, grid[0]
    levels, offset = rng.integers(-1, N_LEVELS, shape).astype(np.int16), offset[-len(shape) :]

    def compute_statistics(mask):
        matrix, elements = np.zeros((N_LEVELS, N_LEVELS)), np.argwhere(mask & (levels >= 0))
        members = set(map(tuple, elements))
        for first, second in zip(map(tuple, elements), map(tuple, elements + offset), strict=True):
            if second in members:
                matrix[levels[first], levels[second]] += 1
        if not matrix.any():
            return [np.nan] * 3
        p, (i, j) = (matrix + matrix.T) / (2 * matrix.sum()), np.indices(matrix.shape)
        return np.sum(p**2), np.sum(p * (i - j) ** 2), stats.entropy(p.ravel())

    indices = [HARALICK.index(name) for name in ("ASM", "contrast", "entropy")]
    actual = np.moveaxis(compute_haralick(levels, windows, N_LEVELS, offset)[indices], 0, -1)
    expected = apply_to_masks(compute_statistics, masks, shape)
    assert_allclose(actual, expected, atol=1e-5)


def test_subsampled_windows_contain_the_same_elements(rng, grid, windows_and_masks):
    (windows, masks), shape = windows_and_masks, grid[0]
    step, origin = (1, 2, 1, 2)[-len(shape) :], (0, 0, 0, 1)[-len(shape) :]
    lattice = tuple(slice(first, None, n) for first, n in zip(origin, step, strict=True))
    band = rng.normal(size=shape)[lattice]
    expected = apply_to_masks(lambda mask: band[mask[lattice]].mean(), masks, shape)
    assert_allclose(windows.on_lattice(band.shape, step, origin).mean(band), expected, atol=1e-12)


def test_distribution_fits_in_a_volume_equal_fits_of_the_samples(rng):
    volume, grid = rng.laplace(size=(6, 9, 11)), ((6, 9, 11), (5, 7, 9), (3, 4, 5))
    expected = apply_to_masks(lambda m: fit_swdm(volume[m]), make_window_masks(*grid), volume.shape)
    actual = DISTRIBUTIONS["swdm"].fit(volume, Windows.sliding(*grid))
    assert_allclose(np.moveaxis(actual, 0, -1), expected)


def test_fractal_dimension_of_a_volume_is_3_for_a_ramp_and_4_for_noise(rng):
    noise = rng.normal(size=(24, 24, 24))
    windows, ramp = Windows.whole(noise.shape, 1e-6), np.indices(noise.shape, float)[2]
    assert_allclose(estimate_fractal_dimension(ramp, windows, [1, 2, 4]), 3)
    assert_allclose(estimate_fractal_dimension(noise, windows, [1, 2, 4]), 4, atol=0.02)


def test_scalar_size_and_stride_apply_to_every_axis(rng):
    volume = rng.normal(size=(5, 6, 7))
    actual = Windows.sliding(volume.shape, 3, 1).mean(volume)
    assert_allclose(actual[1:-1, 1:-1, 1:-1], ndimage.uniform_filter(volume, 3)[1:-1, 1:-1, 1:-1])


@pytest.mark.parametrize("shape", [(5, 6), (4, 6, 7), (5, 6, 7, 2)])
def test_values_that_do_not_cover_the_windows_raise(shape):
    with pytest.raises(ValueError, match=r"windows cover \(5, 6, 7\)"):
        Windows.whole((5, 6, 7)).mean(np.ones(shape))
