"""``sktexture features``."""

from argparse import Namespace
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import FeatureUnion, make_pipeline

from ..banks import GaborBank
from ..features import (
    CooccurrenceFeatures,
    DistributionFeatures,
    LBPFeatures,
    SlidingWindowFeatures,
)
from ..images import MIN_SIDE
from ..io import features_geotiff, write_table
from ..recipes import make_texture_descriptor
from ._console import Console
from ._execution import map_batches, map_files
from ._files import Input, find_inputs, plan_outputs, prepare_outputs
from ._inference import make_image_table, should_show_tiles
from ._loading import open_images, reject_options
from ._manifest import Manifest


def _make_feature_set(name: str, window: int | None, dtype: np.dtype) -> Any:
    if name == "descriptor":
        return make_texture_descriptor()
    # A fixed range makes separate runs comparable. Only uint8 has a known range.
    value_range = (0, 255) if dtype == np.uint8 else None
    *banks, statistic = {
        "cooccurrence": [CooccurrenceFeatures(value_range=value_range, pooling="mean")],
        "lbp": [LBPFeatures()],
        "gabor": [GaborBank(), DistributionFeatures("gaussian")],
    }[name]
    return make_pipeline(
        *banks, statistic if window is None else SlidingWindowFeatures(statistic, window=window)
    )


def _fit_features(images: dict[Path, Any], options: Namespace, console: Console) -> FeatureUnion:
    """Fit on the most common dtype and channel count, so that other images fail individually."""
    formats = {
        path: (image.dtype, image.shape[2:])
        for path, image in images.items()
        if min(image.shape[:2]) >= MIN_SIDE
    }
    if not formats:
        raise ValueError(f"Each side of an image needs at least {MIN_SIDE} pixels.")
    ((common_format, _),) = Counter(formats.values()).most_common(1)
    paths = [path for path in formats if formats[path] == common_format]
    sets = [
        (name, _make_feature_set(name, options.window, common_format[0])) for name in options.sets
    ]
    with console.resolve_indices(paths):
        return FeatureUnion(sets, n_jobs=1).fit([images[path] for path in paths])


def _drop_unused_sets(features: FeatureUnion, patterns: list[str]) -> None:
    """Remove the feature sets in which no name matches any of `patterns`."""
    names, used_sets = features.get_feature_names_out().tolist(), set()
    for pattern in patterns:
        if not (matches := [name for name in names if fnmatchcase(name, pattern)]):
            raise ValueError(f"No feature is named '{pattern}'. The names are: {', '.join(names)}")
        used_sets |= {name.partition("__")[0] for name in matches}
    features.transformer_list = [item for item in features.transformer_list if item[0] in used_sets]


def _write_rows(inputs: list[Input], options: Namespace, console: Console) -> None:
    reject_options(options, ["bands"], "with --window")
    table_path = options.output
    if table_path.is_dir() or not table_path.suffix:
        table_path /= "features.csv"
    prepare_outputs([table_path], options, inputs)
    images = open_images([item.path for item in inputs], options, console)
    features = _fit_features(images, options, console)
    rows = map_batches(features.transform, images, "Measuring", console)
    table = make_image_table(rows, inputs).set_axis(features.get_feature_names_out(), axis=1)
    write_table(table_path, table, overwrite=options.overwrite)
    console.log_info(f"Wrote {table.shape[1]} features of {len(table)} image(s) to '{table_path}'.")


def _write_bands(inputs: list[Input], options: Namespace, console: Console) -> None:
    if "descriptor" in options.sets:
        raise ValueError("The descriptor describes whole images, and takes no --window.")
    plan = plan_outputs(inputs, options.output, lambda _: {"bands": ".tif"}, console)
    outputs, manifest = {path: plan[path]["bands"] for path in plan}, Manifest(options.output)
    prepare_outputs(outputs.values(), options, inputs, [manifest.path])
    images = open_images(list(outputs), options, console)
    features = _fit_features(images, options, console)
    _drop_unused_sets(features, options.bands or ["*"])

    def measure_file(path: Path) -> None:
        with manifest.record_outputs([outputs[path]], "features"):
            features_geotiff(
                features,
                images[path],
                outputs[path],
                bands=options.bands,
                verbose=should_show_tiles(images[path], options.quiet),
                overwrite=options.overwrite,
            )

    results = map_files(measure_file, list(images), "Measuring", console)
    console.log_info(f"Wrote the bands of {len(results)} image(s) to '{options.output}'.")


def run_command(options: Namespace, console: Console) -> None:
    inputs = find_inputs(options.images, Manifest(options.output), console)
    (_write_rows if options.window is None else _write_bands)(inputs, options, console)
