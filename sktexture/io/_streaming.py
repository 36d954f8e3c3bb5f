"""Writing labels, probabilities, anomaly scores and features of an image of any size, by tiles."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from .._utils import check_choice
from ..images import ImageRef, Pixels, as_array_like, check_images, check_input, convert_pixels
from ..maps import NO_CLASS, MapEngine, MapTile, PixelModel, average_tiles
from ._atomic import StrPath, check_output_directory
from ._disk_array import open_disk_array
from ._image_file import open_image
from ._legend import Legend, PerClass, map_values
from ._outputs import check_outputs
from ._writing import check_png_support, is_png, write_pixels


def _open_input(source: Any, outputs: Sequence[tuple[StrPath | None, Any]], overwrite: bool) -> Any:
    """Open `source`, and validate each (path, dtype) of `outputs` before the computation starts."""
    image = as_array_like(open_image(source))
    requested = [(path, dtype) for path, dtype in outputs if path is not None]
    check_outputs([path for path, _ in requested], [image], overwrite=overwrite)
    for path, dtype in requested:
        check_output_directory(path)
        if is_png(path):
            check_png_support(path, np.dtype(dtype), 1, image)
    return image


def _write_float_tiles(
    path: StrPath, tiles: Iterable[MapTile], image: Any, band_names: list[str], overwrite: bool
) -> None:
    with open_disk_array(path, (*image.shape[:2], len(band_names)), np.float32) as values:
        for _, region, tile in tiles:
            values[region] = tile
        write_pixels(path, values, image, overwrite=overwrite, band_names=band_names)


def _get_segmenter_nodata(segmenter: Any, allows_negative: bool) -> int | None:
    """Return the value that `predict` gives to pixels without data, if the file can use it."""
    if segmenter.classes_.dtype.kind not in "biuf":
        return None
    fill_value = segmenter.label_format_.make_palette(segmenter.classes_, has_nodata=True)[NO_CLASS]
    value = int(np.nan_to_num(fill_value, nan=-1))
    # A signed TIFF cannot have a color table.
    return value if value >= 0 or allows_negative else None


def segment_geotiff(
    segmenter: Any,
    source: Any,
    destination: StrPath,
    *,
    confidence: StrPath | None = None,
    probabilities: StrPath | None = None,
    class_names: PerClass = None,
    colors: PerClass = None,
    nodata: int | Literal["auto", "unsigned"] = "auto",
    overwrite: bool = False,
    return_novelty: bool = False,
) -> float | None:
    """Segment an image tile by tile into a GeoTIFF with the same georeferencing.

    The file has a color table, class names and overviews, as in `write_image`. String and color
    classes are stored as their indices in ``classes_``, each with a tag ``CLASS_<index>``. Each
    output appears only when it is complete.

    Parameters
    ----------
    segmenter : TextureSegmenter or UnsupervisedSegmenter
        A fitted segmenter. Its `n_jobs`, `tile_size` and `verbose` apply.
    source : path, GeoTIFF or any other image
        The image to segment.
    destination : str or path-like
        The label file. It may end in ``.png`` if `source` is not georeferenced.
    confidence, probabilities : str or path-like, optional
        Additional float32 files: the highest class probability, and one named band per class.
        Together they require a second pass over the image.
    class_names, colors : list or dict, optional
        See `write_image`.
    nodata : int, "auto" or "unsigned", default="auto"
        The value of pixels without data. Numeric classes use the segmenter's `unlabeled` value, and
        other classes use 255. A signed TIFF has no color table, so "auto" uses a negative value only
        if `source` has nodata, a mask or floats, and "unsigned" never does.
    overwrite : bool, default=False
        Whether existing outputs may be replaced, which deletes their overviews and other sidecars.
        The files of `source` are never replaced.
    return_novelty : bool, default=False
        Whether to measure the image's novelty in the same pass.

    Returns
    -------
    float or None
        With `return_novelty`, the mean of the segmenter's `novelty_maps`, or NaN if it has none.
    """
    outputs = [(destination, np.uint8), (confidence, np.float32), (probabilities, np.float32)]
    image = _open_input(source, outputs, overwrite)
    score_path = probabilities if confidence is None else confidence
    if score_path is not None and not hasattr(segmenter, "predict_proba"):
        raise ValueError(f"This {type(segmenter).__name__} gives no probabilities or confidence.")
    has_novelty = return_novelty and getattr(segmenter, "novelty_model_", None) is not None
    predict = segmenter.predict_tiles_with_novelty if has_novelty else segmenter.predict_tiles
    tiles, classes = predict([image]), segmenter.classes_
    classes = classes.astype(str) if classes.dtype.kind in "SO" else classes
    if isinstance(nodata, str):
        is_auto = check_choice("nodata", nodata, ("auto", "unsigned")) == "auto"
        allows_negative = is_auto and getattr(image, "may_have_nodata", False)
        nodata_value = _get_segmenter_nodata(segmenter, allows_negative)
    else:
        nodata_value = int(nodata)
    is_rgb = bool(segmenter.label_format_.n_channels)
    legend = Legend.from_classes(
        classes, class_names, colors, has_unlabeled=True, nodata=nodata_value, is_rgb=is_rgb
    )
    values = [legend.values[label] for label in classes.tolist()]
    table = np.full(NO_CLASS + 1, legend.nodata, legend.dtype)
    table[: len(values)] = values
    size, write = tuple(image.shape[:2]), partial(write_pixels, like=image, overwrite=overwrite)

    def write_tile(labels: Any, tile: MapTile) -> MapTile:
        """Write the tile's labels, and return its novelty."""
        indices, novelty = tile.values if has_novelty else (tile.values, np.nan)
        labels[tile.region] = table[indices]
        return tile._replace(values=novelty)

    with open_disk_array(destination, size, table.dtype) as labels:
        (novelty,) = average_tiles((write_tile(labels, tile) for tile in tiles), 1)
        if legend.label_type == "colors" and is_png(destination):
            # Color labels are written as RGB, as `predict` returns them.
            indices = np.ma.masked_equal(labels[:], table[NO_CLASS])
            write(destination, map_values(indices, np.asarray(legend.palette)))
        else:
            write(destination, labels, legend=legend, band_names=["class"])
    if score_path is not None:
        with open_disk_array(score_path, (*size, len(classes)), np.float32) as scores:
            segmenter.predict_proba([image], out=[scores])
            if probabilities is not None:
                names = [legend.names.get(value, str(value)) for value in values]
                write(probabilities, scores, band_names=names)
            if confidence is not None:
                maximum = convert_pixels(scores, partial(np.max, axis=2))
                write(confidence, maximum, band_names=["confidence"])
    return float(novelty) if return_novelty else None


def anomaly_geotiff(
    detector: Any, source: Any, destination: StrPath, *, overwrite: bool = False
) -> None:
    """Write an image's anomaly map tile by tile into a GeoTIFF with the same georeferencing.

    Parameters
    ----------
    detector : DefectDetector
        A fitted detector. Scores above its ``threshold_`` mark defects.
    source : path, GeoTIFF or any other image
        The image to inspect.
    destination : str or path-like
        The float32 output, with NaN where `source` has no data.
    overwrite : bool, default=False
        Whether an existing `destination` may be replaced.
    """
    image = _open_input(source, [(destination, np.float32)], overwrite)
    _write_float_tiles(destination, detector.anomaly_tiles([image]), image, ["anomaly"], overwrite)


def _transform_columns(columns: list[int], features: Any, pixels: Pixels) -> NDArray:
    return np.asarray(features.transform(pixels))[:, columns]


def _match_columns(names: list[str], patterns: Sequence[str] | None) -> list[int]:
    """Return the indices of the `names` that match `patterns`, in the order of `patterns`."""
    columns = []
    for pattern in patterns or ["*"]:
        matches = [
            i for i, name in enumerate(names) if name == pattern or fnmatchcase(name, pattern)
        ]
        if not matches:
            raise ValueError(
                f"No feature is named '{pattern}'. There are {len(names)}, such as "
                f"{names[:: len(names) // 5 + 1]}."
            )
        columns += matches
    return list(dict.fromkeys(columns))


def features_geotiff(
    features: Any,
    source: Any,
    destination: StrPath,
    *,
    bands: Sequence[str] | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
    overwrite: bool = False,
) -> None:
    """Write the texture features of every pixel, tile by tile, as the named bands of a GeoTIFF.

    Parameters
    ----------
    features : SlidingWindowFeatures, PixelFeatures, or a Pipeline or FeatureUnion with them
        If it is not fitted, a clone is fitted on `source`. Features are computed at the step's
        `stride` and interpolated between those pixels.
    source : path, GeoTIFF or any other image
        The image to measure.
    destination : str or path-like
        The float32 output, with NaN where `source` has no data.
    bands : list of str, optional
        The features to write, as names from ``get_feature_names_out()`` or as glob patterns such as
        ``"*contrast*"``. The default is all features.
    n_jobs : int, optional
        The number of tiles to process in parallel.
    verbose : bool, default=False
        Whether to show a progress bar.
    overwrite : bool, default=False
        Whether an existing `destination` may be replaced.
    """
    image = _open_input(source, [(destination, np.float32)], overwrite)
    try:
        check_is_fitted(features)
    except NotFittedError:
        features = clone(features).fit([image])
    names = features.get_feature_names_out().tolist()
    columns = _match_columns(names, [bands] if isinstance(bands, str) else bands)
    # Tiles are not validated against the training images, so validate the entire image here.
    first = features
    while steps := getattr(first, "steps", None) or getattr(first, "transformer_list", None):
        first = steps[0][1]
    images = [ImageRef.from_image(checked) for checked in check_images([image])]
    if hasattr(bank := getattr(first, "bank_", first), "input_"):
        images = check_input(bank, images)
    model = PixelModel(features, partial(_transform_columns, columns))
    tiles = MapEngine(model, n_jobs=n_jobs, verbose=verbose).iter_score_tiles(images)
    _write_float_tiles(destination, tiles, image, [names[index] for index in columns], overwrite)
