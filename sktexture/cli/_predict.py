"""``sktexture predict``."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from ..defects import Defect, find_anomalous_regions
from ..images import iter_strips
from ..inspection import area_fractions
from ..io import GeoTIFF, ImageFile, anomaly_geotiff, read_labels, write_table
from ._console import Console
from ._execution import map_batches, map_files
from ._files import Input, find_inputs, get_row_names, prepare_outputs
from ._inference import (
    classify_images,
    configure_progress,
    get_label_suffix,
    make_image_table,
    write_labels,
)
from ._job import PredictionJob
from ._loading import get_class_names, load_predictor, open_images, reject_options
from ._manifest import Manifest

_SCORE_OPTIONS = ("confidence", "probabilities")


def _run_classifier(model: Any, inputs: list[Input], options: Namespace, console: Console) -> None:
    is_csv = options.output.suffix.lower() == ".csv"
    table_path = options.output if is_csv else options.output / "predictions.csv"
    prepare_outputs([table_path], options, inputs)
    images = open_images([item.path for item in inputs], options, console)
    rows = map_batches(partial(classify_images, model), images, "Classifying", console)
    write_table(table_path, make_image_table(rows, inputs), overwrite=options.overwrite)
    console.log_info(f"Wrote '{table_path}'.")


def _run_segmenter(model: Any, inputs: list[Input], options: Namespace, console: Console) -> None:
    names = get_class_names(model, options)
    if not hasattr(model, "unlabeled"):
        reject_options(options, _SCORE_OPTIONS, "to a segmenter that was trained on labels")
    score_suffixes = {name: f"_{name}.tif" for name in _SCORE_OPTIONS if getattr(options, name)}
    job = PredictionJob(
        inputs,
        lambda path: {"destination": get_label_suffix(model, path), **score_suffixes},
        ["area_fractions.csv"],
        options,
        console,
    )

    def segment_file(path: Path) -> tuple[dict[Any, float], float]:
        image = ImageFile(path, page=options.page)
        legend = names if options.class_names else None
        write = partial(write_labels, model, image, options.quiet, class_names=legend)
        novelty = job.write_maps(image, path, partial(write, return_novelty=True))
        labels = read_labels(job.plan[path]["destination"], lazy=True)
        fractions = area_fractions([labels], unlabeled=None, class_names=names)
        return fractions.iloc[0].to_dict(), novelty

    rows = map_files(segment_file, list(job.plan), "Segmenting", console)
    table = make_image_table({path: fractions for path, (fractions, _) in rows.items()}, inputs)
    # A class may also be named "novelty".
    novelties = [novelty for _, novelty in rows.values()]
    table.insert(table.shape[1], "novelty", novelties, allow_duplicates=True)
    job.write_tables(table)
    console.log_info(f"Wrote {len(rows)} label image(s) and '{job.table_paths[0]}'.")


def _find_defects(path: Path, threshold: float) -> tuple[float, list[Defect]]:
    """Return the maximum and the defects of the anomaly map in `path`.

    Only one run of consecutive rows that exceed `threshold` is in memory at a time.
    """
    scores, defects = GeoTIFF(path), []
    row_maxima = np.concatenate(
        [scores[rows].filled(-np.inf).max(axis=1) for rows in iter_strips(scores.shape)]
    )
    if row_maxima.max() == -np.inf:
        raise ValueError("The image has no valid pixels, so it gets no verdict.")
    for (rows,) in ndimage.find_objects(ndimage.label(row_maxima > threshold)[0]):
        for defect in find_anomalous_regions(scores[rows].filled(-np.inf), threshold):
            shifted = {
                name: getattr(defect, name) + rows.start for name in ("row", "top", "bottom")
            }
            defects.append(defect._replace(**shifted))
    return float(row_maxima.max()), sorted(defects, key=lambda defect: -defect.score)


def _make_defect_row(defect: Defect, image: ImageFile) -> dict[str, Any]:
    row = defect._asdict()
    if image.georeference:
        pixel_center = (defect.column + 0.5, defect.row + 0.5, 1)
        row["x"], row["y"] = image.georeference.transform @ pixel_center
    return row


def _run_detector(model: Any, inputs: list[Input], options: Namespace, console: Console) -> None:
    table_names = ["verdicts.csv", "defects.csv"]
    job = PredictionJob(inputs, lambda _: {"destination": ".tif"}, table_names, options, console)

    def inspect_file(path: Path) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        image = ImageFile(path, page=options.page)
        detector = configure_progress(model, image, options.quiet)
        job.write_maps(image, path, partial(anomaly_geotiff, detector, image))
        peak, defects = _find_defects(job.plan[path]["destination"], model.threshold_)
        verdict = {
            "verdict": "defective" if defects else "good",
            "peak": peak,
            "threshold": model.threshold_,
            "n_defects": len(defects),
        }
        return verdict, [_make_defect_row(defect, image) for defect in defects]

    results = map_files(inspect_file, list(job.plan), "Inspecting", console)
    verdicts = make_image_table({path: verdict for path, (verdict, _) in results.items()}, inputs)
    names = get_row_names(inputs)
    defects = [{"image": names[path], **row} for path, (_, rows) in results.items() for row in rows]
    columns = None if defects else ["image", *Defect._fields]
    job.write_tables(verdicts, pd.DataFrame(defects, columns=columns))
    console.log_info(
        f"{sum(verdicts['verdict'] == 'defective')} of {len(results)} part(s) are defective. Wrote "
        f"their heat maps, '{job.table_paths[0]}' and '{job.table_paths[1]}'."
    )


def run_command(options: Namespace, console: Console) -> None:
    inputs = find_inputs(options.images, Manifest(options.output), console)
    model, kind = load_predictor(options)
    if kind != "segmenter":
        reject_options(options, ["class_names", "confidence"], "to a segmenter")
    if kind == "detector":
        reject_options(options, ["probabilities"], "to a segmenter")
    runners = {
        "classifier": _run_classifier,
        "segmenter": _run_segmenter,
        "detector": _run_detector,
    }
    runners[kind](model, inputs, options, console)
