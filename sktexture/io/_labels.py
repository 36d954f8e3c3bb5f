"""Reading a label file of any supported format as a label map."""

import os
from pathlib import Path
from typing import Any

from ._annotations import POLYGON_SUFFIXES, detect_json_format, normalize_name, read_json
from ._coco import read_coco
from ._image_file import ImageFile
from ._labelme import read_labelme
from ._legend import restore_labels
from ._polygons import read_polygons


def read_labels(
    path: str | os.PathLike[str],
    *,
    image: Any = None,
    background: Any = None,
    page: int | None = None,
    lazy: bool = False,
) -> Any:
    """Read a label image, or a labelme, COCO or QuPath file, as a label map.

    A palette image gives its indices. A file from `write_image` or `segment_geotiff` gives the
    labels that were written: numbers, booleans, names or colors.

    labelme shapes give their names, and later shapes cover earlier ones. As in labelme's own export,
    lines are 10 pixels wide, points have a radius of 5, ``__ignore__`` is unlabeled, and
    ``_background_`` is the class `background`. Other vector formats follow `read_polygons`. A
    warning lists the shapes that are invalid or lie outside the image.

    Parameters
    ----------
    path : str or path-like
        The label file.
    image : path, ImageFile or array, optional
        The labeled image. Required for GeoJSON and other GIS formats, and for a COCO file of several
        images, for which the image's file name is sufficient.
    background : str, optional
        For vector formats, the class of the pixels that no shape covers. By default they are
        unlabeled.
    page : int, optional
        The page of a label image that is a stack.
    lazy : bool, default=False
        Return a map that is read when it is sliced, like `ImageFile`. It keeps its georeferencing.

    Returns
    -------
    label map of shape (height, width), or (height, width, 3) for colors
        Masked where the file is transparent or has no data.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sktexture.io import write_image
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     write_image(path := pathlib.Path(directory, "map.png"), [["sea", "land", ""]])
    ...     print(read_labels(path))
    [['sea' 'land' --]]
    """
    suffix = Path(path).suffix.lower()
    content: Any = read_json(path) if suffix == ".json" else None
    json_format = detect_json_format(content)
    if json_format == "labelme":
        labels = read_labelme(path, content, background)
    elif json_format == "coco" and (image is None or isinstance(image, str | os.PathLike)):
        (labels,) = read_coco(path, content, [image], [None], None, background)
    elif json_format or suffix in POLYGON_SUFFIXES:
        if image is None:
            raise ValueError(f"'{path}' has no image size. Pass image=, or use read_polygons.")
        labels = read_polygons(path, image, background=background)
    elif suffix == ".json":
        raise ValueError(
            f"'{path}' is not a labelme file (with 'shapes'), a COCO file (with 'images' and "
            "'annotations') or GeoJSON."
        )
    else:
        file = ImageFile(path, page=page, palette="indices")
        tags, palette = file.read_legend()
        labels = restore_labels(file, {k: normalize_name(v) for k, v in tags.items()}, palette)
    return labels if lazy else labels[:]
