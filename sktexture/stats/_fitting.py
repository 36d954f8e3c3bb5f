"""Drivers that run a maximum-likelihood solver over a batch of samples or a grid of windows.

A solver is a kernel ``solve(points, ends, metadata, grid_width, out)`` on the arrays that
`_points` describes. If `grid_width` is positive, the samples are overlapping windows in rows of
that length, and a fit may start from that of an adjacent window.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._utils import estimate_median
from ._counts import iter_boxes
from ._points import COUNT, MAX_POINTS, reduce_segments, reduce_windows
from ._regions import Regions
from ._windows import Windows

type Solver = Callable[..., None]

# Windows are fitted in square blocks of this side. Tiles aligned to it give the untiled result.
WINDOW_BLOCK = 16
_BATCH_SIZE = 32
_MAX_SAMPLE = 2**27


def _allocate_buffers(n_samples: int) -> tuple[NDArray, NDArray, NDArray]:
    points = np.empty((2, n_samples * MAX_POINTS), np.float32)
    return points, np.zeros(n_samples + 1, np.intp), np.empty((n_samples, COUNT + 1))


def _fit_segments(
    solve: Solver, n_parameters: int, values: NDArray, bounds: NDArray, resolution: float
) -> NDArray:
    """Fit each sample ``values[bounds[k] : bounds[k + 1]]``; return shape (n, n_parameters)."""
    dtype = np.float32 if values.dtype == np.float32 else np.float64
    out = np.empty((len(bounds) - 1, n_parameters))
    buffers = _allocate_buffers(min(len(out), _BATCH_SIZE))
    for start in range(0, len(out), _BATCH_SIZE):
        batch_bounds = bounds[start : start + _BATCH_SIZE + 1]
        batch = np.ascontiguousarray(values[batch_bounds[0] : batch_bounds[-1]], dtype)
        reduce_segments(batch, batch_bounds - batch_bounds[0], resolution, *buffers)
        solve(*buffers, 0, out[start : start + _BATCH_SIZE])
    return out


def _fit_rows(solve: Solver, n_parameters: int, rows: NDArray, resolution: float) -> NDArray:
    if rows.shape[1] > _MAX_SAMPLE:
        raise ValueError(f"Got a sample of {rows.shape[1]:,} values; the limit is {_MAX_SAMPLE:,}.")
    bounds = np.arange(0, rows.size + 1, rows.shape[1])
    return _fit_segments(solve, n_parameters, rows.reshape(-1), bounds, resolution)


def check_samples(x: ArrayLike, axis: int) -> NDArray:
    """Validate `x`, move `axis` last, and replace masked values by NaN."""
    if isinstance(x, np.ma.MaskedArray):
        x = np.ma.filled(x.astype(float), np.nan)
    samples = np.asarray(x)
    if samples.ndim and axis != -1:
        samples = np.moveaxis(samples, axis, -1)
    if samples.ndim == 0 or samples.shape[-1] < 2 or samples.dtype.kind not in "buif":
        raise ValueError(
            f"Got x of shape {np.shape(x)} and dtype {samples.dtype}, but a sample needs at least "
            f"2 real values along axis {axis}."
        )
    return samples


def fit_samples(solve: Solver, n_parameters: int, x: ArrayLike, axis: int) -> NDArray:
    """Fit each sample along `axis`; return shape (n_parameters, *the other axes of `x`)."""
    samples = check_samples(x, axis)
    out = _fit_rows(solve, n_parameters, samples.reshape(-1, samples.shape[-1]), 0.0)
    return out.T.reshape(n_parameters, *samples.shape[:-1])


def fit_windows(
    solve: Solver, n_parameters: int, band: NDArray, windows: Windows | Regions
) -> NDArray:
    """Fit each window; return shape (n_parameters, *windows.shape).

    The last parameter must be a location. Only 2-D windows share their histograms.
    """
    resolution = windows.resolution
    if isinstance(windows, Regions):
        out = _fit_segments(solve, n_parameters, *windows.gather_values(band), resolution)
        return out.T[:, None]
    if windows.shape == (1, 1) or windows.leading_spans:
        samples = [band[box].reshape(1, -1) for box in iter_boxes(windows.spans)]
        out = np.concatenate([_fit_rows(solve, n_parameters, x, resolution) for x in samples])
        return out.T.reshape(-1, *windows.shape)
    # float32 is precise enough once the offset is subtracted.
    offset = 0.0 if band.dtype == np.float32 else estimate_median(band)
    band = np.ascontiguousarray(band - offset if offset else band, np.float32)
    buffers, out = _allocate_buffers(WINDOW_BLOCK**2), np.empty((*windows.shape, n_parameters))
    for i in range(0, len(windows.rows), WINDOW_BLOCK):
        for j in range(0, len(windows.columns), WINDOW_BLOCK):
            block = np.s_[i : i + WINDOW_BLOCK, j : j + WINDOW_BLOCK]
            rows, columns = windows.rows[block[0]], windows.columns[block[1]]
            fits = np.empty((len(rows) * len(columns), n_parameters))
            reduce_windows(band, rows, columns, resolution, *buffers)
            solve(*buffers, len(columns), fits)
            out[block] = fits.reshape(len(rows), len(columns), -1)
    out[..., -1] += offset
    return np.moveaxis(out, -1, 0)
