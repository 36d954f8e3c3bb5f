"""Loading a directory with one subdirectory of images per class."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from ..io import ImageFile, read_image
from ._file_roles import check_class_directories, find_masks
from ._listing import SUFFIX_HINT, list_entries, list_files, normalize_unicode, warn_skipped
from ._loading import ErrorHandler, convert_to_gray, read_files
from ._validation import unify_channels

_LAYOUT_HINT = f"Each class needs a subdirectory of images, as in root/wool/1.png. {SUFFIX_HINT}"


def load_image_folder(
    root: str | os.PathLike[str],
    *,
    as_gray: bool = False,
    page: int | None = None,
    lazy: bool = False,
    return_paths: bool = False,
    on_error: ErrorHandler = None,
) -> tuple[Any, ...]:
    """Load a directory that has one subdirectory of images per class.

    Images are identified by their extension, ignoring case, at any depth below the class directory,
    and read by :func:`sktexture.io.read_image`. Hidden directories, documents and sidecar files are
    ignored. A warning names anything else that is skipped: a subdirectory without images, a file
    outside the subdirectories or in an unsupported format, and masks stored next to their images.

    Parameters
    ----------
    root : str or path-like
        The directory that contains the class directories.
    as_gray : bool, default=False
        Convert RGB images to gray in the same data type. If False and any image is RGB, gray images
        are repeated into three channels.
    page : int, optional
        The page to read from every file. Required if a file has several.
    lazy : bool, default=False
        Return images that are read on demand, like :class:`sktexture.io.ImageFile`, so that they
        need not fit in memory. The results are the same.
    return_paths : bool, default=False
        Also return the path of each image.
    on_error : callable, optional
        Called with the exception of each unreadable file, which is then skipped.

    Returns
    -------
    images : list of arrays of shape (height, width) or (height, width, n_channels)
        The images, sorted by class and then by path, in the same order on every platform. They
        have one data type and one number of channels; their sizes may differ.
    labels : ndarray of shape (n_images,)
        The name of each image's class directory, in Unicode NFC.
    paths : list of pathlib.Path
        Only with `return_paths`.

    Raises
    ------
    ValueError
        If no subdirectory contains an image, the subdirectories are splits (train, test) or images
        and masks, a file is corrupt, or two files differ in data type or in channels other than as
        gray and RGB. The message names the files.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from PIL import Image
    >>> from sktexture.datasets import load_image_folder
    >>> with tempfile.TemporaryDirectory() as root:
    ...     for name, mode in [("wool", "RGB"), ("cork", "L")]:
    ...         pathlib.Path(root, name).mkdir()
    ...         Image.new(mode, (40, 30)).save(pathlib.Path(root, name, "1.png"))
    ...     images, labels = load_image_folder(root)
    >>> [image.shape for image in images], labels.tolist()
    ([(30, 40, 3), (30, 40, 3)], ['cork', 'wool'])
    """
    root = Path(root).expanduser()

    def read_file(path: Path) -> Any:
        image = (ImageFile if lazy else read_image)(path, page=page)
        return convert_to_gray(image, path) if as_gray else image

    files = read_files(_find_images(root), read_file, on_error)
    paths = list(files)
    masks = find_masks([path.relative_to(root) for path in paths], list(files.values()), root)
    warn_skipped(
        [paths[i] for i in sorted(masks)], root, "They appear to be masks of other images.", 2
    )
    paths = [path for index, path in enumerate(paths) if index not in masks]
    labels = np.array([normalize_unicode(path.relative_to(root).parts[0]) for path in paths])
    images = unify_channels([files[path] for path in paths], [f"'{path}'" for path in paths])
    return (images, labels, paths) if return_paths else (images, labels)


def _find_images(root: Path) -> list[Path]:
    """Return the image files of all classes, and warn about skipped entries."""
    paths, skipped, is_flat = [], [], False
    for entry in list_entries(root):
        images, unsupported = list_files(entry)
        if entry.is_dir() and images:
            paths += images
            skipped += unsupported
        elif entry.is_dir() or images or unsupported:
            skipped.append(entry)
            is_flat |= bool(images)
    if not paths:
        problem = "images, but none in a subdirectory" if is_flat else "no images"
        raise ValueError(f"'{root}' contains {problem}. {_LAYOUT_HINT}")
    check_class_directories([path.relative_to(root) for path in paths], root)
    warn_skipped(skipped, root, _LAYOUT_HINT, 3)
    return paths
