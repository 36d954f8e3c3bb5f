"""A temporary array on disk, for results that are larger than memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedRandom
from math import prod
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..images import Region, as_region
from ._atomic import TEMPORARY_PREFIX, StrPath, check_output_directory, wrap_write_errors


@dataclass(frozen=True)
class DiskArray:
    """An array in a file. Unlike a memory map, it keeps no pages, and a full disk raises OSError."""

    file: BufferedRandom
    shape: tuple[int, ...]
    dtype: np.dtype

    def _seek_rows(self, region: Region) -> Iterator[int]:
        """Seek to each row of `region` in turn, and yield the row's index within the region."""
        pixel_size = prod(self.shape[2:]) * self.dtype.itemsize
        for index, row in enumerate(range(region[0].start, region[0].stop)):
            self.file.seek((row * self.shape[1] + region[1].start) * pixel_size)
            yield index

    def __setitem__(self, key: Any, values: NDArray) -> None:
        values = np.ascontiguousarray(values, self.dtype)
        for index in self._seek_rows(as_region(key, self.shape)):
            self.file.write(values[index].data)

    def __getitem__(self, key: Any) -> NDArray:
        region = as_region(key, self.shape)
        shape = (*(axis.stop - axis.start for axis in region), *self.shape[2:])
        values = np.zeros(shape, self.dtype)
        for index in self._seek_rows(region):
            self.file.readinto(values[index].data)
        return values


@contextmanager
def open_disk_array(
    output: StrPath, shape: tuple[int, ...], dtype: DTypeLike
) -> Iterator[DiskArray]:
    """Yield an array in the directory of `output`. Write errors name `output`.

    The file is unlinked, so even a killed process leaves nothing behind.
    """
    directory = check_output_directory(output).parent
    with wrap_write_errors(output), TemporaryFile(dir=directory, prefix=TEMPORARY_PREFIX) as file:
        yield DiskArray(file, shape, np.dtype(dtype))
