"""Texture mosaics with a ground-truth segmentation."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage, spatial
from sklearn.utils import check_random_state

from ._validation import check_size, unify_channels

_PATCHES_PER_TEXTURE = 4


def make_mosaic(
    textures: Sequence[ArrayLike] | NDArray[Any],
    *,
    size: int | tuple[int, int] | None = None,
    layout: Literal["voronoi", "patchwork"] | ArrayLike = "voronoi",
    random_state: int | np.random.RandomState | None = None,
) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Compose textures into one image with a ground-truth segmentation.

    Each pixel is copied from the same position in its texture. A texture smaller than the mosaic
    is tiled. For an unbiased score, train on other images than `textures`.

    Parameters
    ----------
    textures : sequence of arrays of shape (height, width) or (height, width, n_channels)
        One image for each class, all of one data type. Their sizes may differ, and gray ones
        may be mixed with RGB ones.
    size : int or (int, int), optional
        The height and width of the mosaic. The default is the shape of `layout` if that is a
        label map, and otherwise the largest size that every texture covers.
    layout : {"voronoi", "patchwork"} or array of shape (height, width), default="voronoi"
        "voronoi" gives each texture one region with straight borders, and "patchwork" several
        with curved borders. Or pass a label map: the index of the texture for each pixel.
    random_state : int, RandomState or None, default=None
        Seeds the layout. Pass an int for the same layout on every call.

    Returns
    -------
    image : ndarray of shape (height, width) or (height, width, n_channels)
        The mosaic, in the data type of the textures, and masked where they are.
    label_map : ndarray of shape (height, width)
        ``i`` where the pixel comes from ``textures[i]``. A generated layout contains every label.

    Examples
    --------
    >>> import numpy as np
    >>> from sktexture.datasets import make_mosaic, make_textures
    >>> textures, _ = make_textures(n_classes=3, n_per_class=1, size=128, random_state=0)
    >>> image, label_map = make_mosaic(textures, layout="patchwork", random_state=0)
    >>> image.shape
    (128, 128)
    >>> np.unique(label_map)
    array([0, 1, 2])
    """
    images = _check_textures(textures)
    shape = None if size is None else check_size(size, "size")
    if isinstance(layout, str):
        heights, widths = zip(*(image.shape[:2] for image in images), strict=True)
        shape = shape or (min(heights), min(widths))
        label_map = _make_layout(layout, shape, len(images), check_random_state(random_state))
    else:
        label_map = _check_layout(layout, shape, len(images))

    mosaic: NDArray[Any] = np.empty(label_map.shape + images[0].shape[2:], images[0].dtype)
    if any(np.ma.is_masked(image) for image in images):
        mosaic = np.ma.MaskedArray(mosaic)
    for label, image in enumerate(images):
        rows, columns = np.nonzero(label_map == label)
        mosaic[rows, columns] = image[rows % image.shape[0], columns % image.shape[1]]
    return mosaic, label_map


def _check_textures(textures: Sequence[ArrayLike] | NDArray[Any]) -> list[NDArray[Any]]:
    images = [np.asanyarray(texture) for texture in textures]
    if not images:
        raise ValueError("textures is empty. Pass one image for each class.")
    for index, image in enumerate(images):
        if image.ndim not in (2, 3) or image.size == 0:
            raise ValueError(
                f"Texture {index} has shape {image.shape}, but an image is (height, width) or "
                "(height, width, n_channels) and not empty. Pass a list with one for each class."
            )
    return unify_channels(images, [f"texture {index}" for index in range(len(images))])


def _check_layout(
    layout: ArrayLike, shape: tuple[int, int] | None, n_textures: int
) -> NDArray[np.intp]:
    label_map = np.asarray(layout)
    if label_map.ndim != 2 or label_map.size == 0 or label_map.dtype.kind not in "biu":
        raise ValueError(
            "layout must be 'voronoi', 'patchwork' or an integer array of shape (height, width), "
            f"got a {label_map.dtype} array of shape {label_map.shape}."
        )
    if shape not in (None, label_map.shape):
        raise ValueError(f"size is {shape}, but layout has shape {label_map.shape}. Omit size.")
    if label_map.min() < 0 or label_map.max() >= n_textures:
        raise ValueError(
            f"layout contains labels from {label_map.min()} to {label_map.max()}, but each must be "
            f"the index of a texture, from 0 to {n_textures - 1}."
        )
    return label_map.astype(np.intp)


def _make_layout(
    layout: str, shape: tuple[int, int], n_textures: int, rng: np.random.RandomState
) -> NDArray[np.intp]:
    """Return Voronoi cells of the pixel grid or, for a patchwork, of a smoothly warped grid."""
    if layout not in ("voronoi", "patchwork"):
        raise ValueError(f"layout must be 'voronoi', 'patchwork' or a label map, got {layout!r}.")
    n_pixels = shape[0] * shape[1]
    if n_pixels < n_textures:
        raise ValueError(f"A mosaic of size {shape} is too small for {n_textures} textures.")

    grid = np.indices(shape, dtype=np.float64)
    n_cells = n_textures
    if layout == "patchwork":
        n_cells = min(_PATCHES_PER_TEXTURE * n_textures, n_pixels)
        cell_side = np.sqrt(n_pixels / n_cells)
        knots = [int(2 * side / cell_side) + 2 for side in shape]
        for axis in grid:
            axis += ndimage.zoom(rng.normal(0, cell_side / 8, knots), np.divide(shape, knots))
    points = grid.reshape(2, -1).T

    # Seeds are distinct pixels, so no cell is empty; best-candidate sampling, which takes the
    # candidate farthest from the existing seeds, prevents very small cells.
    candidates = np.array_split(rng.permutation(points)[: 8 * n_cells], n_cells)
    seeds = [candidates[0][0]]
    for group in candidates[1:]:
        seeds.append(group[spatial.distance.cdist(group, seeds).min(axis=1).argmax()])
    _, cells = spatial.KDTree(seeds).query(points)
    return rng.permutation(np.arange(n_cells) % n_textures)[cells].reshape(shape)
