"""Listing the image files in a directory."""

import os
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..io import IMAGE_SUFFIXES, POLYGON_SUFFIXES

_SYSTEM_NAMES = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", ".DS_Store"}
# Files that are skipped without a warning. Any other may be an image in an unsupported format.
_NON_IMAGE_SUFFIXES = POLYGON_SUFFIXES.union(
    (".txt", ".md", ".rst", ".html", ".log", ".csv", ".tsv", ".xls", ".xlsx", ".doc", ".docx"),
    (".json", ".xml", ".yaml", ".yml", ".toml", ".ini", ".db", ".py", ".ipynb", ".m", ".sh"),
    (".xmp", ".tfw", ".pgw", ".jgw", ".wld", ".prj", ".ovr", ".msk", ".aux"),
    (".shx", ".dbf", ".cpg", ".qix", ".qml", ".qmd", ".qgz"),
)
_NON_IMAGE_NAMES = {"readme", "license", "licence", "copying", "notes", "makefile"}
_MAX_LISTED_PATHS = 5
SUFFIX_HINT = f"Supported image extensions are {' '.join(sorted(IMAGE_SUFFIXES))}"


def normalize_unicode(name: str) -> str:
    """Return a name in Unicode NFC. macOS stores file names decomposed, in NFD."""
    return unicodedata.normalize("NFC", name)


def _is_listed(path: Path) -> bool:
    if path.name in _SYSTEM_NAMES or path.name.startswith("._"):
        return False
    # A hidden image is listed so that a warning can name it.
    return path.name[0] != "." or (path.suffix.lower() in IMAGE_SUFFIXES and path.is_file())


def list_entries(directory: Path) -> list[Path]:
    """Return a directory's entries without system files, in the same order on every platform."""
    entries = filter(_is_listed, directory.iterdir())
    return sorted(entries, key=lambda path: (normalize_unicode(path.name), path.name))


def iter_files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    # A symbolic link to an ancestor directory would cause infinite recursion.
    elif not (path.is_symlink() and path.parent.resolve().is_relative_to(path.resolve())):
        for entry in list_entries(path):
            yield from iter_files(entry)


def list_files(path: Path) -> tuple[list[Path], list[Path]]:
    """Return the image files at any depth below `path`, and the other files that may be images."""
    images, unsupported = [], []
    for file in iter_files(path):
        suffix = file.suffix.lower()
        if suffix in IMAGE_SUFFIXES and file.name[0] != ".":
            images.append(file)
        elif suffix not in _NON_IMAGE_SUFFIXES and file.name.lower() not in _NON_IMAGE_NAMES:
            unsupported.append(file)
    return images, unsupported


def format_paths(paths: Sequence[Path], root: Path) -> str:
    """Return the first few `paths`, relative to `root`, for a message."""
    names = ", ".join(f"'{path.relative_to(root)}'" for path in paths[:_MAX_LISTED_PATHS])
    remainder = len(paths) - _MAX_LISTED_PATHS
    return f"{names}{f' and {remainder} more' if remainder > 0 else ''} in '{root}'"


def warn_skipped(paths: Sequence[Path], root: Path, reason: str, stacklevel: int) -> None:
    if paths:
        warnings.warn(f"Skipped {format_paths(paths, root)}. {reason}", stacklevel=stacklevel + 1)


def list_images(folder: str | os.PathLike[str]) -> list[Path]:
    """List the image files in a directory tree, in the same order on every platform.

    Hidden files, documents and sidecar files are ignored. A warning names any other skipped file,
    because it may be an image in an unsupported format.

    Parameters
    ----------
    folder : str or path-like
        The directory. For a file, the result contains only that file.

    Returns
    -------
    list of pathlib.Path
        Pass each to :func:`sktexture.io.read_image` or :class:`sktexture.io.ImageFile`.
    """
    root = Path(folder).expanduser()
    if not root.is_dir():
        root.stat()  # Raises FileNotFoundError.
        return [root]
    images, unsupported = list_files(root)
    if not images:
        raise ValueError(f"'{root}' contains no images. {SUFFIX_HINT}")
    warn_skipped(unsupported, root, SUFFIX_HINT, 2)
    return images
