"""Applying a model to images, for the predict, evaluate and features commands."""

from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from ..io import segment_geotiff
from ._files import Input, get_row_names

# These formats have no georeferencing, and always fit in memory.
_PICTURE_SUFFIXES = {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".bmp", ".gif", ".webp"}
_PICTURE_SUFFIXES |= {".pbm", ".pgm", ".ppm", ".pnm"}
# A smaller image is finished too quickly to need a progress bar for its tiles.
_MIN_PIXELS_FOR_PROGRESS = 2**23


def make_image_table(rows: dict[Path, Any], inputs: list[Input]) -> pd.DataFrame:
    names = get_row_names(inputs)
    return pd.DataFrame(list(rows.values()), pd.Index([names[path] for path in rows], name="image"))


def should_show_tiles(image: Any, is_quiet: bool) -> bool:
    return not is_quiet and image.shape[0] * image.shape[1] > _MIN_PIXELS_FOR_PROGRESS


def configure_progress(model: Any, image: Any, is_quiet: bool) -> Any:
    """Return a shallow copy of `model` that is verbose only if `image` is large."""
    return copy(model).set_params(verbose=should_show_tiles(image, is_quiet))


def classify_images(model: Any, images: list[Any]) -> list[dict[str, Any]]:
    """Return a table row for each image, with its prediction and any probabilities."""
    # The features are computed once, for both predict and predict_proba.
    has_features = isinstance(model, Pipeline) and len(model) > 1
    estimator, X = (model[-1], model[:-1].transform(images)) if has_features else (model, images)
    predicted = np.asarray(estimator.predict(X))
    if hasattr(estimator, "classes_"):
        columns = {"class": predicted}
    else:
        values = predicted.reshape(len(images), -1).T
        columns = {f"value_{i}" if len(values) > 1 else "value": v for i, v in enumerate(values)}
    if hasattr(estimator, "predict_proba"):
        probabilities = estimator.predict_proba(X)
        columns["confidence"] = probabilities.max(axis=1)
        columns |= {
            f"p_{label}": p for label, p in zip(estimator.classes_, probabilities.T, strict=True)
        }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def get_label_suffix(segmenter: Any, image_path: Path) -> str:
    """Return ".png", unless the labels may need georeferencing or tiles, or do not fit in uint16."""
    classes = segmenter.classes_
    fits_png = classes.dtype.kind not in "iuf" or (classes.min() >= 0 and classes.max() < 2**16 - 1)
    return ".png" if fits_png and image_path.suffix.lower() in _PICTURE_SUFFIXES else ".tif"


def write_labels(segmenter: Any, image: Any, is_quiet: bool, **settings: Any) -> float | None:
    """Segment `image` into files. `settings` and the result are those of `segment_geotiff`."""
    segmenter = configure_progress(segmenter, image, is_quiet)
    return segment_geotiff(segmenter, image, nodata="unsigned", **settings)
