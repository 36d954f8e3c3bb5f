"""The record of which files in an output directory were written by a command, and from what."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

MANIFEST_NAME = ".sktexture.jsonl"


def hash_files(paths: Iterable[str | Path]) -> str:
    """Return the SHA-256 digest of the contents of `paths`, in order."""
    digest = hashlib.sha256()
    for path in paths:
        with open(path, "rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


class Record(NamedTuple):
    """The provenance of one output file.

    `settings` identifies the model and options, and `input_hash` the input image. `output_hash` is
    None while the file is being written, and stays None if the process is killed. `results` holds
    values for the tables, and is empty unless all outputs of the image were written.
    """

    settings: str
    input_hash: str | None
    output_hash: str | None
    results: Sequence[Any] = ()


class Manifest:
    """An append-only JSON Lines file of records, in which the last record of an output counts."""

    def __init__(self, output_directory: Path):
        self.path = output_directory / MANIFEST_NAME
        self._directory = output_directory.resolve()
        self._records: dict[Path, Record] = {}
        for line in self.path.read_bytes().splitlines() if self.path.is_file() else ():
            with suppress(ValueError, TypeError):  # A killed process may truncate a line.
                name, *fields = json.loads(line)
                self._records[self._directory / name] = Record(*fields)

    def get_record(self, path: Path) -> Record | None:
        """Return the record of `path`, if an earlier run wrote it and it is unmodified."""
        record = self._records.get(path.parent.resolve() / path.name)
        if record and path.is_file() and record.output_hash in (None, hash_files([path])):
            return record
        return None

    def _append_records(self, records: dict[Path, Record]) -> None:
        lines = [
            f"\n{json.dumps([path.relative_to(self.path.parent).as_posix(), *record])}"
            for path, record in records.items()
        ]
        try:
            with self.path.open("a", encoding="ascii") as file:
                file.write("".join(lines))
        except OSError as error:
            error.filename = str(self.path)
            raise

    @contextmanager
    def record_outputs(
        self, paths: Iterable[Path], settings: str, input_hash: str | None = None
    ) -> Iterator[list[Any]]:
        """Record the files `paths`, which the block writes atomically, even if it fails midway.

        The block may append values to the yielded list, which become the records' `results`.
        """
        results: list[Any] = []
        old_inodes = {path: path.exists() and path.stat().st_ino for path in paths}
        pending, has_conflict = Record(settings, input_hash, None, results), False
        self._append_records({path: pending for path, inode in old_inodes.items() if not inode})
        try:
            yield results
        except FileExistsError:
            has_conflict = True  # A concurrent run wrote the file.
            raise
        finally:
            records = {}
            for path, inode in old_inodes.items():
                if has_conflict or not path.exists():
                    records[path] = pending._replace(output_hash="")  # This matches no file.
                elif path.stat().st_ino != inode:
                    records[path] = pending._replace(output_hash=hash_files([path]))
            self._append_records(records)
