"""Loading images with their label maps from the output of annotation tools."""

import os
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..images import Region, View, match_band_names
from ..io import ImageFile, detect_label_format, read_labels, read_polygons
from ..maps import align_labels
from ._label_encodings import unify_label_encodings
from ._listing import format_paths, warn_skipped
from ._loading import ErrorHandler, convert_to_gray, read_files
from ._pairing import find_pairs
from ._validation import unify_channels


def _read_unlabeled(channel_shape: tuple[int, ...], dtype: np.dtype, region: Region) -> NDArray:
    shape = (*(axis.stop - axis.start for axis in region), *channel_shape)
    return np.ma.array(np.zeros(shape, dtype), mask=True)


def _read_label_file(path: Path, page: int | None, background: Any) -> Any:
    """Read a lazy map. `page` applies only to a stack, since one map may label any page of an image."""
    try:
        return read_labels(path, background=background, lazy=True)
    except ValueError:
        if page is None:
            raise
    return read_labels(path, background=background, page=page, lazy=True)


def _align_label_file(labels: Any, image: ImageFile, path: Path) -> Any:
    labels = align_labels(labels, image, f"'{path}'", f"'{image.path}'")
    if labels.shape[:2] != image.shape[:2]:
        sizes = [f"{raster.shape[1]} x {raster.shape[0]}" for raster in (labels, image)]
        raise ValueError(
            f"The labels '{path}' have {sizes[0]} pixels, but '{image.path}' has {sizes[1]}."
        )
    return labels


def _load_pairs(
    pairs: dict[Path, Path | None], page: int | None, on_error: ErrorHandler, **options: Any
) -> tuple[dict[Path, Any], dict[Path, Any]]:
    """Return the lazy images, and the label maps of those that have one, by image path."""
    label_path, *others = set(pairs.values())
    if label_path and not others and len(pairs) > 1:
        images = read_files(pairs, partial(ImageFile, page=page), on_error)
        shared_maps = read_polygons(label_path, list(images.values()), **options)
        return images, dict(zip(images, shared_maps, strict=True))
    maps: dict[Path, Any] = {}

    def read_pair(image_path: Path) -> ImageFile:
        image = ImageFile(image_path, page=page)
        if path := pairs[image_path]:
            if detect_label_format(path) in (None, "labelme"):
                labels = _read_label_file(path, page, options["background"])
            else:
                labels = read_polygons(path, image, **options)
            _align_label_file(labels, image, path)  # Reports a mismatch through `on_error`.
            maps[path] = labels
        return image

    images = read_files(pairs, read_pair, on_error)
    if not maps:
        raise ValueError("None of the label files can be read with its image.")
    maps = unify_label_encodings(maps)
    return images, {
        image_path: _align_label_file(maps[path], image, path)
        for image_path, image in images.items()
        if (path := pairs[image_path])
    }


def load_labeled_images(
    images: str | os.PathLike[str],
    labels: str | os.PathLike[str] | None = None,
    *,
    field: str | None = None,
    layer: str | None = None,
    background: Any = None,
    as_gray: bool = False,
    page: int | None = None,
    lazy: bool = False,
    return_paths: bool = False,
    on_error: ErrorHandler = None,
) -> tuple[Any, ...]:
    """Load images with their label maps, to train or score a segmenter.

    Files are paired by name: ``a.tif`` matches ``a.png``, ``a_mask.png``, ``label_a.png`` or
    ``a.json``, ignoring case, in corresponding subdirectories. A warning names the unmatched files.
    An image without labels is kept, with an entirely unlabeled map.

    Parameters
    ----------
    images : str or path-like
        A directory, or one file.
    labels : str or path-like, optional
        A directory of label images or of labelme, QuPath or GIS files; one such file; or one COCO
        or GIS file for all the images. The default is the images' directory.
    field, layer : str, optional
        For vector formats; see :func:`sktexture.io.read_polygons`.
    background : str or int, optional
        For vector formats, the class of the pixels that no shape covers. By default they are
        unlabeled.
    as_gray, page, lazy, return_paths, on_error
        See `load_image_folder`. Only lazy images keep their georeferencing and band names.

    Returns
    -------
    images : list of images
        Sorted by path, with one data type and one number of channels.
    maps : list of label maps
        As :func:`sktexture.io.read_labels` returns them. Palette images give their indices, or their
        colors if the files' palettes conflict. Gray levels saved as RGB give numbers.
    paths : list of pathlib.Path
        The paths of the images. Only with `return_paths`.

    Raises
    ------
    ValueError
        If an image has two label files or a label file two images, no files match, an image and its
        labels differ in size, or a file is corrupt. The message names the files.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sktexture.io import write_image
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     write_image(pathlib.Path(directory, "a.tif"), np.ones((30, 40), np.float32))
    ...     write_image(pathlib.Path(directory, "a_mask.png"), np.full((30, 40), "rust"))
    ...     images, maps = load_labeled_images(directory)
    >>> images[0].shape, np.unique(maps[0]).tolist()
    ((30, 40), ['rust'])
    """
    images = Path(images).expanduser()
    labels = Path(labels or (images if images.is_dir() else images.parent)).expanduser()
    pairs, unmatched_labels = find_pairs(images, labels)
    warn_skipped(unmatched_labels, labels, "No image has a matching name.", 2)
    if unmatched := [path for path, label_path in pairs.items() if label_path is None]:
        warnings.warn(f"No labels were found for {format_paths(unmatched, images)}.", stacklevel=2)
    files, maps_by_path = _load_pairs(
        pairs, page, on_error, field=field, layer=layer, background=background
    )
    example = next(iter(maps_by_path.values()))
    read_unlabeled = partial(_read_unlabeled, example.shape[2:], example.dtype)
    maps = [
        maps_by_path.get(path)
        or View(read_unlabeled, (*image.shape[:2], *example.shape[2:]), example.dtype)
        for path, image in files.items()
    ]
    batch = match_band_names(list(files.values()))
    if as_gray:
        batch = list(map(convert_to_gray, batch, files, strict=True))
    batch = unify_channels(batch, [f"'{path}'" for path in files])
    if not lazy:
        batch, maps = ([array[:] for array in arrays] for arrays in (batch, maps))
    return (batch, maps, list(files)) if return_paths else (batch, maps)
