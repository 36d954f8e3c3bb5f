"""A disk cache of features, keyed by the pixels and by the stages' fitted state.

`joblib.Memory` is not used, because it lets two workers compute the same entry and does not detect
a corrupt one.
"""

import hashlib
import io
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from importlib.metadata import version
from itertools import batched
from pathlib import Path
from typing import Any
from uuid import uuid4

import joblib
import numpy as np
from numpy.typing import NDArray

from ..banks import BankContract, Responses, Stage
from ..images import ImageRef

_PACKAGE = Path(__file__).parents[1]
_CHECKSUM_SIZE = 4

type _Entry = list[NDArray]


@cache
def _compute_package_digest() -> str:
    files = sorted([*_PACKAGE.rglob("*.py"), *_PACKAGE.rglob("*.npy")])
    versions = [version(name) for name in ("numpy", "scipy", "numba", "PyWavelets")]
    return joblib.hash([versions, [file.read_bytes() for file in files]])


class CachedMeasurer:
    """Applies `measure` to the `Responses` of images, in the bank's batches.

    With a `memory` directory, each image is measured once for all folds, workers and runs. `step`
    is the stage that `measure` belongs to, and `n_jobs` goes to the `Responses`.
    """

    def __init__(
        self,
        measure: Callable[[Responses], _Entry],
        bank: BankContract,
        step: Stage,
        memory: Any,
        n_jobs: int | None = 1,
    ):
        location = memory.location if isinstance(memory, joblib.Memory) else memory
        if not isinstance(location, str | os.PathLike | None):
            raise ValueError(
                f"Got memory={memory!r}, but it must be a directory, a joblib.Memory or None."
            )
        self.measure, self.bank, self.n_jobs, self.directory = measure, bank, n_jobs, None
        if location is not None:
            key = joblib.hash([_compute_package_digest(), bank.cache_key(), step.cache_key()])
            self.directory = Path(location).expanduser().absolute() / "sktexture" / key

    def __call__(self, images: Sequence[ImageRef]) -> list[_Entry]:
        results: dict[int, _Entry] = {}
        for batch in batched(enumerate(images), self.bank.batch_size, strict=False):
            results.update(self._measure_batch(batch, blocking=False))
        # Entries that other workers had locked are awaited last, one at a time to avoid deadlock.
        for index in sorted(set(range(len(images))) - results.keys()):
            results.update(self._measure_batch([(index, images[index])], blocking=True))
        return [results[index] for index in range(len(images))]

    def _measure_batch(
        self, batch: Iterable[tuple[int, ImageRef]], blocking: bool
    ) -> Iterator[tuple[int, _Entry]]:
        """Yield the index and entry of each image, omitting locked entries unless `blocking`."""
        images, paths = {index: image.crop() for index, image in batch}, {}
        with ExitStack() as locks:
            for index in list(images) if self.directory else ():
                path = paths[index] = Path(f"{self.directory}/{_hash_pixels(images[index])}.npy")
                entry = _load_entry(path)
                is_owner = entry is None and _acquire_lock(path, locks, blocking)
                # Another worker may have written the entry before the lock was acquired.
                if entry := _load_entry(path) if is_owner else entry:
                    yield index, entry
                if entry or not is_owner:
                    del images[index]
            misses = Responses.make_batch(self.bank, list(images.values()), self.n_jobs)
            for index, entry in zip(images, map(self.measure, misses), strict=True):
                if self.directory:
                    _save_entry(paths[index], entry)
                yield index, entry


def _acquire_lock(path: Path, locks: ExitStack, blocking: bool) -> bool:
    """Return False if another worker holds the lock. The system releases a killed process's."""
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        locks.enter_context(FileLock(path.with_suffix(".lock"), blocking=blocking))
    except Timeout:
        return False
    except OSError:  # On a file system without locks, two workers may compute the same entry.
        pass
    return True


def _compute_checksum(content: Any) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_SIZE)


def _save_entry(path: Path, entry: _Entry) -> None:
    """Atomically write the arrays in sequence, followed by their checksum."""
    content = io.BytesIO()
    for array in entry:
        np.save(content, array)
    content.write(_compute_checksum(content.getbuffer()))
    temporary = path.with_suffix(f".{uuid4().hex}.part")
    try:
        temporary.write_bytes(content.getbuffer())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _load_entry(path: Path) -> _Entry | None:
    """Return None if the file is absent or corrupt."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    end = len(content) - _CHECKSUM_SIZE
    if end <= 0 or _compute_checksum(memoryview(content)[:end]) != content[end:]:
        return None
    stream, entry = io.BytesIO(content), []
    while stream.tell() < end:
        entry.append(np.load(stream))
    return entry


def _hash_pixels(image: ImageRef) -> str:
    digest = hashlib.sha256(f"{image.data.shape} {image.data.dtype.str}".encode())
    for array in (np.ma.getdata(image.data), np.ma.getmask(image.data), image.resolution):
        digest.update(np.ascontiguousarray(array).view(np.uint8).data)
    return digest.hexdigest()[:32]
