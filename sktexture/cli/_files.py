"""The input and output paths of a command, which are checked before any work."""

import os
import unicodedata
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..datasets import list_images
from ..io import IMAGE_SUFFIXES, POLYGON_SUFFIXES, check_outputs
from ._console import Console
from ._manifest import Manifest

_INPUT_SUFFIXES = {*IMAGE_SUFFIXES, *POLYGON_SUFFIXES, ".json"}


class Input(NamedTuple):
    """An image file, and its relative name in tables and in the output directory."""

    path: Path
    name: Path


def _is_earlier_output(path: Path, source: Path, manifest: Manifest) -> bool:
    """Return whether `path` is a result in an output directory that lies inside `source`."""
    is_nested = source.resolve() in manifest.path.parent.resolve().parents
    return is_nested and manifest.get_record(path) is not None


def find_inputs(sources: Sequence[Path], manifest: Manifest, console: Console) -> list[Input]:
    """Return each image in `sources` once, except the outputs of earlier runs."""
    inputs: dict[Path, Input] = {}
    for source in sources:
        try:
            paths = list_images(source)
        except (OSError, ValueError) as error:
            if len(sources) == 1:
                raise
            console.log_error(error)
            continue
        for path in paths:
            name = path.relative_to(source) if source.is_dir() else Path(path.name)
            if source.is_dir() and len(sources) > 1:
                name = source.resolve().name / name
            if not _is_earlier_output(path, source, manifest):
                inputs.setdefault(path.parent.resolve() / path.name, Input(path, name))
    if not inputs:
        raise ValueError("There are no input images.")
    return list(inputs.values())


def get_row_names(inputs: Sequence[Input]) -> dict[Path, str]:
    """Return the name of each input in a table: relative if those are unique, or else the path."""
    are_unique = len({item.name for item in inputs}) == len(inputs)
    return {path: (name if are_unique else path).as_posix() for path, name in inputs}


def _iter_input_files(source: Path, visited: set[Path]) -> Iterator[Path]:
    """Yield the file `source`, or every image and label file below the directory `source`."""
    if not source.is_dir():
        yield source
    elif source.resolve() not in visited:
        visited.add(source.resolve())
        for path in source.iterdir():
            if path.is_dir() or path.suffix.lower() in _INPUT_SUFFIXES:
                yield from _iter_input_files(path, visited)


def prepare_outputs(
    outputs: Iterable[Path],
    options: Namespace,
    inputs: Sequence[Input] | None = None,
    replaceable: Iterable[Path] = (),
) -> None:
    """Check that `outputs` replace no file that the command reads, and create their directories.

    Every command calls this before its work. It reads its model, its labels and `inputs`, which
    default to all of ``options.images``. Only `replaceable` files may exist without --overwrite.
    """
    sources = [options.images] if inputs is None else [item.path for item in inputs]
    sources += filter(None, [getattr(options, name, None) for name in ("model", "labels")])
    visited: set[Path] = set()
    input_files = (path for source in sources for path in _iter_input_files(source, visited))
    outputs, replaceable = list(outputs), set(replaceable)
    check_outputs(replaceable.union(outputs), input_files, overwrite=True)
    check_outputs(
        [path for path in outputs if path not in replaceable], overwrite=options.overwrite
    )
    for directory in {path.parent for path in outputs}:
        if directory.exists() and not directory.is_dir():
            raise NotADirectoryError(f"'{directory}' is a file, but a directory is required.")
        directory.mkdir(parents=True, exist_ok=True)
        if not os.access(directory, os.W_OK):
            raise PermissionError(f"Cannot write to the directory '{directory}'.")


def plan_outputs(
    inputs: Sequence[Input],
    output_directory: Path,
    get_suffixes: Callable[[Path], dict[str, str]],
    console: Console,
) -> dict[Path, dict[str, Path]]:
    """Return the output paths of each input: its stem with each of ``get_suffixes(path)``.

    Inputs whose output names collide are logged as errors and omitted.
    """
    plan = {
        path: {
            kind: output_directory / name.with_name(name.stem + suffix)
            for kind, suffix in get_suffixes(path).items()
        }
        for path, name in inputs
    }
    # Some file systems ignore case, and label files are paired with their images by stem.
    inputs_by_stem = defaultdict(list)
    for path, outputs in plan.items():
        for output in outputs.values():
            stem = unicodedata.normalize("NFC", str(output.with_suffix(""))).casefold()
            inputs_by_stem[stem].append(path)
    for paths in dict.fromkeys(tuple(p) for p in inputs_by_stem.values() if len(p) > 1):
        names = " and ".join(f"'{path}'" for path in paths)
        console.log_error(ValueError(f"{names} would give outputs of the same name. Rename one."))
        for path in paths:
            plan.pop(path, None)
    return plan
