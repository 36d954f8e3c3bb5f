"""Labeled regions, with the interface of a grid of windows."""

from collections.abc import Callable
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from .._compile import compile_kernel
from ._counts import HistogramFunction, check_codes, iter_count_blocks


def _as_rows(array: NDArray) -> NDArray:
    """Merge all axes but the last."""
    return array.reshape(prod(array.shape[:-1]), array.shape[-1])


def _find_runs(labels: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Run-length encode the last axis: return each run's flat start index, length and label."""
    is_start = np.ones(labels.shape, bool)
    np.not_equal(labels[..., 1:], labels[..., :-1], out=is_start[..., 1:])
    starts = np.flatnonzero(is_start)
    return starts, np.diff(starts, append=labels.size), labels.ravel()[starts]


@compile_kernel
def _sum_regions(values: NDArray, runs: NDArray, bounds: NDArray, out: NDArray) -> None:
    """Write the sum and the count of each region's values that are not NaN."""
    for region in range(len(bounds) - 1):
        total, count = 0.0, 0
        for run in range(bounds[region], bounds[region + 1]):
            line = values[runs[run, 0], runs[run, 1] : runs[run, 2]]
            for j in range(len(line)):
                total += line[j] if line[j] == line[j] else 0
                count += line[j] == line[j]
        out[0, region], out[1, region] = total, count


@compile_kernel
def _count_regions(
    codes: NDArray,
    index_map: NDArray,
    runs: NDArray,
    bounds: NDArray,
    first_region: int,
    shifted_rows: NDArray,
    shift: int,
    counts: NDArray,
) -> None:
    """Count ``codes[row, j]`` where ``(shifted_rows[row], j + shift)`` is in the same region."""
    width, missing_code = index_map.shape[1], np.uint16(len(counts) - 1)
    for region in range(len(bounds) - 1):
        for run in range(bounds[region], bounds[region + 1]):
            row, start, stop = runs[run, 0], runs[run, 1], runs[run, 2]
            shifted_row = shifted_rows[row]
            if shifted_row >= 0:
                for j in range(max(start, -shift), min(stop, width - shift)):
                    inside = index_map[shifted_row, np.uintp(j + shift)] == first_region + region
                    counts[min(codes[row, np.uintp(j)], missing_code), region] += inside


class Regions(NamedTuple):
    """Regions of any shape, with the methods of `Windows`. They form a grid of one row.

    Attributes
    ----------
    index_map : ndarray of int
        The index of each element's region, or -1.
    runs : ndarray of shape (n_runs, 3)
        The row, start and stop of each run along the last axis. A row is a flat index into the
        other axes.
    bounds : ndarray of shape (n_regions + 1,)
        Region ``k`` consists of ``runs[bounds[k] : bounds[k + 1]]``.
    lattice_cache : dict
        The results of `on_lattice`, which many bands share.
    resolution : float
        Differences up to this magnitude are rounding noise.
    """

    index_map: NDArray
    runs: NDArray
    bounds: NDArray
    lattice_cache: dict
    resolution: float = 0.0

    @classmethod
    def from_labels(cls, labels: NDArray, background: int | None) -> tuple[NDArray, Regions]:
        """Return the sorted labels and their regions, except `background`, NaN and masked ones."""
        if np.ma.is_masked(labels):
            data, is_valid = np.ma.getdata(labels), ~np.ma.getmask(labels)
            distinct, regions = cls.from_labels(data[is_valid][None], background)
            index_map = np.full(labels.shape, -1, np.int32)
            index_map[is_valid] = regions.index_map[0]
            return distinct, cls._from_runs(index_map, len(distinct), *_find_runs(index_map))
        starts, lengths, run_labels = _find_runs(np.ma.getdata(labels))
        is_region = (run_labels == run_labels) & (run_labels != background)
        indices = np.full(len(run_labels), -1, np.int32)
        distinct, indices[is_region] = np.unique(run_labels[is_region], return_inverse=True)
        index_map = np.repeat(indices, lengths).reshape(labels.shape)
        return distinct, cls._from_runs(index_map, len(distinct), starts, lengths, indices)

    @classmethod
    def _from_runs(
        cls, index_map: NDArray, n_regions: int, starts: NDArray, lengths: NDArray, indices: NDArray
    ) -> Regions:
        order = np.flatnonzero(indices >= 0)
        order = order[np.argsort(indices[order], kind="stable")]
        rows, columns = np.divmod(starts[order], max(index_map.shape[-1], 1))
        runs = np.column_stack([rows, columns, columns + lengths[order]])
        return cls(index_map, runs, np.searchsorted(indices[order], np.arange(n_regions + 1)), {})

    @property
    def shape(self) -> tuple[int, int]:
        """(1, number of regions)."""
        return 1, len(self.bounds) - 1

    def on_lattice(
        self, shape: tuple[int, ...], step: tuple[int, ...], origin: tuple[int, ...]
    ) -> Regions:
        """Return the same regions on a subsampled band, where a small region may be empty."""
        if max(step) == 1 and not any(origin):
            return self
        if (step, origin) not in self.lattice_cache:
            lattice = tuple(slice(first, None, n) for first, n in zip(origin, step, strict=True))
            index_map = self.index_map[lattice].copy()
            regions = self._from_runs(index_map, self.shape[1], *_find_runs(index_map))
            self.lattice_cache[step, origin] = regions
        return self.lattice_cache[step, origin]._replace(resolution=self.resolution)

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        if shape != self.index_map.shape:
            raise ValueError(
                f"Got values of shape {shape}, but the regions cover {self.index_map.shape}."
            )

    def _sum_and_count(self, values: NDArray) -> NDArray:
        self._check_shape(values.shape)
        dtype = np.float32 if values.dtype == np.float32 else np.float64
        out = np.empty((2, self.shape[1]))
        _sum_regions(_as_rows(np.ascontiguousarray(values, dtype)), self.runs, self.bounds, out)
        return out[:, None]

    def mean(self, values: NDArray) -> NDArray:
        """Return the mean of `values` in each region, ignoring NaN; NaN if no value is left."""
        total, count = self._sum_and_count(values)
        return total / np.where(count, count, np.nan)

    def count_values(self, values: NDArray) -> NDArray:
        """Return the number of `values` that are not NaN in each region."""
        return self._sum_and_count(values)[1]

    def gather_values(self, values: NDArray) -> tuple[NDArray, NDArray]:
        """Return `values` as a flat array sorted by region, and the regions' bounds in it."""
        self._check_shape(values.shape)
        rows, starts, stops = self.runs.T
        run_bounds = np.r_[0, np.cumsum(stops - starts)]
        shifts = np.repeat(rows * values.shape[-1] + starts - run_bounds[:-1], stops - starts)
        return values.ravel()[shifts + np.arange(run_bounds[-1])], run_bounds[self.bounds]

    def apply(self, function: Callable[[NDArray], ArrayLike], values: NDArray) -> NDArray:
        """Call `function` on each region's bounding box, with NaN (-1 for codes) outside it."""
        ndim, results = self.index_map.ndim, []
        self._check_shape(values.shape[:ndim])
        fill_value = values.dtype.type(-1) if values.dtype.kind == "i" else np.nan
        boxes = ndimage.find_objects(self.index_map + 1, self.shape[1])
        for region, box in enumerate(boxes):
            box = box or (slice(1),) * ndim  # An empty region gets one fill value.
            inside = np.expand_dims(self.index_map[box] == region, tuple(range(ndim, values.ndim)))
            results.append(function(np.where(inside, values[box], fill_value)))
        return np.array([results])

    def apply_to_counts(
        self,
        function: HistogramFunction,
        codes: NDArray,
        n_codes: int,
        offset: tuple[int, ...] | None = None,
    ) -> NDArray:
        """Call a function on the histograms of integer codes; see `Windows.apply_to_counts`."""
        self._check_shape(codes.shape)
        *row_offset, shift = (0,) * codes.ndim if offset is None else offset
        rows = np.arange(prod(codes.shape[:-1])).reshape(codes.shape[:-1])
        shifted_rows = ndimage.shift(rows, np.negative(row_offset), order=0, cval=-1).ravel()
        arrays = _as_rows(check_codes(codes, n_codes)), _as_rows(self.index_map), self.runs
        results = []
        for block, counts in iter_count_blocks(self.shape[1], n_codes):
            bounds = self.bounds[block.start : block.stop + 1]
            _count_regions(*arrays, bounds, block.start, shifted_rows, shift, counts)
            results.append(function(counts[:-1]))
        return np.hstack(results)[:, None]
