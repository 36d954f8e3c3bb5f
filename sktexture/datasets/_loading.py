"""Opening image files, eagerly or lazily."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..images import convert_pixels

_LUMA_WEIGHTS = (0.299, 0.587, 0.114)  # ITU-R BT.601

ErrorHandler = Callable[[Exception], Any] | None


def _compute_luma(image: NDArray) -> NDArray:
    # Elementwise arithmetic propagates masks; a matrix product does not.
    gray = sum(np.multiply(image[..., i], w, dtype=float) for i, w in enumerate(_LUMA_WEIGHTS))
    return (np.rint(gray) if image.dtype.kind in "iu" else np.asanyarray(gray)).astype(image.dtype)


def convert_to_gray(image: Any, path: Path) -> Any:
    if len(image.shape) == 2:
        return image
    if image.shape[2] != 3:
        raise ValueError(f"as_gray needs gray or RGB, but '{path}' has {image.shape[2]} channels.")
    return convert_pixels(image, _compute_luma)


def read_files(
    paths: Iterable[Path], read: Callable[[Path], Any], on_error: ErrorHandler
) -> dict[Path, Any]:
    """Return `read(path)` by path. Files that raise are passed to `on_error`, if given, and omitted."""
    results = {}
    for path in paths:
        try:
            results[path] = read(path)
        except (OSError, ValueError) as error:
            if on_error is None:
                raise
            on_error(error)
    if not results:
        raise ValueError("None of the files can be read.")
    return results
