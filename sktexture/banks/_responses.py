"""Running a bank on images in memory: gap filling, batching, and validation of its output."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import batched, chain, starmap
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..images import ImageRef, fill_gaps
from ._band import Band
from ._contract import BankContract

_FLOAT_DTYPES = np.dtype(np.float32), np.dtype(np.float64)


class BandStack(NamedTuple):
    """Consecutive bands on one lattice, and their values of shape (n_bands, *lattice_shape)."""

    bands: Sequence[Band]
    values: NDArray


# What a bank gave for one input, and the mask of the input's gaps if it has any.
type _Output = tuple[Iterable[NDArray], NDArray | None]


def _fill_input(plane: NDArray, ndim: int) -> tuple[NDArray, NDArray | None]:
    """Return a bank's input with NaN filled, and the mask of pixels where any channel was NaN."""
    gaps = np.isnan(plane)
    if not gaps.any():
        return plane, None
    if plane.ndim == ndim:
        return fill_gaps(plane), gaps
    return np.stack(list(map(fill_gaps, np.moveaxis(plane, -1, 0))), axis=-1), gaps.any(axis=-1)


def _iter_inputs(bank: BankContract, image: ImageRef) -> Iterator[tuple[NDArray, NDArray | None]]:
    """Yield each channel, or all of them joined, as `_fill_input` returns it."""
    planes: Iterable[NDArray] = map(image.plane, range(image.n_channels))
    if bank.joins_channels:
        planes = [np.stack([*planes], -1) if image.n_channels > 1 else image.plane(0)[..., None]]
    may_have_gaps = image.data.dtype.kind == "f" or np.ma.is_masked(image.data)
    return (_fill_input(plane, image.ndim) if may_have_gaps else (plane, None) for plane in planes)


def _filter_in_batches(bank: BankContract, images: Sequence[ImageRef]) -> list[list[_Output]]:
    """Return the outputs for each image. Inputs of equal shape share a call of `filter_batch`."""
    outputs: list[list[_Output]] = [[] for _ in images]
    for shape in dict.fromkeys(image.shape for image in images):
        inputs = (
            (index, *filled)
            for index, image in enumerate(images)
            if image.shape == shape
            for filled in _iter_inputs(bank, image)
        )
        for batch in batched(inputs, bank.batch_size, strict=False):
            results = list(bank.filter_batch(np.stack([plane for _, plane, _ in batch])))
            for row, (index, _, gaps) in enumerate(batch):
                outputs[index].append(([result[row] for result in results], gaps))
    return outputs


def _split_stacks(stacks: Iterable[BandStack]) -> Iterator[tuple[Band, NDArray]]:
    return chain.from_iterable(starmap(zip, stacks))


@dataclass(frozen=True)
class Responses:
    """The bands of one image or tile in memory, computed on demand.

    Iteration yields each band of each channel with its values. Where the image has no data, values
    are NaN and codes are -1.

    Attributes
    ----------
    bank : BaseBank
    image : ImageRef
    n_jobs : int
        The number of workers available to this image.
    marks_gaps : bool
        If False, gaps keep the values that the filters gave on the filled image.
    get_batch_outputs : callable, optional
        Returns the bank's output for this image, if it is filtered in a batch with others.
    """

    bank: BankContract
    image: ImageRef
    n_jobs: int | None = 1
    marks_gaps: bool = True
    get_batch_outputs: Callable[[], list[_Output]] | None = None

    @classmethod
    def make_batch(
        cls, bank: BankContract, images: Sequence[ImageRef], n_jobs: int | None = 1
    ) -> list[Responses]:
        """Return the responses of each image. The first one to be iterated filters them all."""
        if bank.batch_size == 1:
            return [cls(bank, image, n_jobs) for image in images]
        filter_all = cache(lambda: _filter_in_batches(bank, images))
        return [
            cls(bank, image, n_jobs, get_batch_outputs=lambda index=index: filter_all()[index])  # type: ignore[misc]
            for index, image in enumerate(images)
        ]

    @property
    def bands(self) -> list[Band]:
        """The bands of each channel."""
        return self.bank.bands_

    def __iter__(self) -> Iterator[tuple[Band, NDArray]]:
        return _split_stacks(self.iter_stacks())

    def iter_stacks(self) -> Iterator[BandStack]:
        """Yield the bands as the bank stacked them. A single band is a stack of one."""
        outputs: Iterable[_Output]
        if self.get_batch_outputs:
            outputs = self.get_batch_outputs()
        else:
            inputs = _iter_inputs(self.bank, self.image)
            outputs = ((self._run_filter(plane), gaps) for plane, gaps in inputs)
        for arrays, gaps in outputs:
            yield from self._make_stacks(arrays, gaps, self.image.shape)

    def filter(self, plane: NDArray) -> Iterator[tuple[Band, NDArray]]:
        """Yield the bands of any float64 plane, such as a mixture of channels."""
        ndim = self.image.ndim
        if self.bank.joins_channels and plane.ndim == ndim:
            raise ValueError(
                f"{type(self.bank).__name__} takes all channels at once, but this features step "
                "mixes the channels itself. Use one that describes each band, such as SWDMFeatures."
            )
        plane, gaps = _fill_input(plane, ndim)
        return _split_stacks(self._make_stacks(self._run_filter(plane), gaps, plane.shape[:ndim]))

    def _run_filter(self, plane: NDArray) -> Iterable[NDArray]:
        return self.bank.filter(plane)

    def _make_stacks(
        self, arrays: Iterable[NDArray], gaps: NDArray | None, shape: tuple[int, ...]
    ) -> Iterator[BandStack]:
        """Pair the bank's arrays with their bands, validate them, and mark the gaps."""
        stop, lattice, source = 0, None, f"{type(self.bank).__name__}.filter"
        declared = self.bands
        for array in arrays:
            values = array if array.ndim > len(shape) else array[None]
            start, stop = stop, stop + len(values)
            if stop > len(declared):
                break
            bands = declared[start:stop]
            band = bands[0]
            if len(bands) > 1 and len({(b.step, b.origin, b.n_codes) for b in bands}) > 1:
                raise ValueError(
                    f"{source} stacked the bands from {band.name} to {bands[-1].name}, but the "
                    "bands of a stack need the same step, origin and n_codes."
                )
            if (band.step, band.origin) != lattice:
                lattice, expected_shape = (band.step, band.origin), band.get_shape(shape)
            if values.shape[1:] != expected_shape:
                raise ValueError(
                    f"{source} gave shape {values.shape[1:]} for band {band.name}, but its step "
                    f"and origin need {expected_shape}."
                )
            if band.n_codes is not None:
                values = values.astype(np.min_scalar_type(-band.n_codes), copy=False)
            elif values.dtype not in _FLOAT_DTYPES:
                values = values.astype(np.float64)
            if gaps is not None and self.marks_gaps:
                values = np.where(gaps[band.lattice], -1 if band.n_codes else np.nan, values)
            yield BandStack(bands, values)
        if stop != len(declared):
            raise ValueError(
                f"{source} gave {stop} bands, but describe_bands lists {len(declared)}."
            )
