"""The check that writing an output loses no file."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ..exceptions import InputError, OutputExistsError
from ._atomic import StrPath, make_exists_error
from ._gdal import find_driver, open_dataset
from ._sidecars import list_derived_sidecars, list_sidecars


def _list_references(path: Path) -> list[Path]:
    """Return the sources of a VRT, or the other files of a multi-file OME-TIFF."""
    import tifffile

    # A damaged input is reported when it is read. Its decoder may raise any exception type.
    with suppress(Exception):
        if (driver := find_driver(path)) == "VRT":
            with open_dataset(path, driver) as dataset:
                return [Path(name) for name in dataset.files]
        if driver == "GTiff":
            with tifffile.TiffFile(path) as tiff:
                root = ElementTree.fromstring(tiff.ome_metadata or "<OME/>")
            members = root.iterfind(".//{*}UUID[@FileName]")
            return [path.resolve().parent / member.attrib["FileName"] for member in members]
    return []


def list_input_files(paths: Iterable[StrPath]) -> list[Path]:
    """Return the existing files among `paths`, with their references and sidecars, recursively."""
    pending, files = [Path(path).absolute() for path in paths], {}
    for path in pending:
        # The directory is resolved so that a cycle of references ends.
        if os.path.isfile(path) and (key := path.parent.resolve() / path.name) not in files:
            files[key] = path
            pending += [path.resolve(), *_list_references(path), *list_sidecars(path)]
    return list(files.values())


def _get_file_identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def check_outputs(
    outputs: Iterable[StrPath], inputs: Iterable[Any] = (), *, overwrite: bool = False
) -> None:
    """Check that writing `outputs` destroys no input and, unless `overwrite`, no other file.

    Files are compared by device and inode, so symbolic links, hard links and case-insensitive
    file systems are covered. The output directories need not exist.

    Parameters
    ----------
    outputs : iterable of path-like
        The files to write. Their sidecars, which the writers delete, are checked too.
    inputs : iterable of path-like or images
        The files that are read, or lazy images with a ``files`` attribute. Each stands also for its
        sidecars, the sources of a VRT, and the components of a shapefile or multi-file OME-TIFF.
    overwrite : bool, default=False
        Whether an output may replace an existing file that is not an input.

    Raises
    ------
    FileExistsError
        If an output is an input, or exists and `overwrite` is False.
    IsADirectoryError
        If an output is a directory.
    ValueError
        If two outputs are the same file.
    """
    existing: list[Path] = []
    replaced: dict[tuple[int, int], Path] = {}
    targets: set[Path] = set()
    for path in map(Path, outputs):
        if (target := path.resolve()) in targets:
            raise InputError(f"Each output needs its own file, but '{path}' is given twice.")
        if target.is_dir():
            raise IsADirectoryError(f"Cannot write '{path}': it is a directory.")
        targets.add(target)
        if target.exists():
            existing.append(path)
        files = {target, *list_derived_sidecars(target), *list_derived_sidecars(path.absolute())}
        replaced |= {_get_file_identity(file): path for file in files if os.path.exists(file)}
    if replaced:
        paths = [
            path
            for item in inputs
            for path in (
                [item] if isinstance(item, str | os.PathLike) else getattr(item, "files", ())
            )
        ]
        for file in list_input_files(paths):
            if output := replaced.get(_get_file_identity(file)):
                raise OutputExistsError(
                    f"Cannot write '{output}': that would destroy the input '{file}', and a source "
                    "file is never replaced. Choose another output path."
                )
    if existing and not overwrite:
        raise make_exists_error(existing[0], len(existing) - 1)
