"""``sktexture evaluate``."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics

from ..images import iter_strips
from ..inspection import segmentation_report
from ..io import read_labels, write_table
from ._console import Console
from ._execution import map_batches, map_files
from ._files import prepare_outputs
from ._inference import classify_images, get_label_suffix, write_labels
from ._loading import LABEL_OPTIONS, get_class_names, load_dataset, load_predictor, reject_options

# A table with one row per class, and the summary metrics by name.
type Scores = tuple[pd.DataFrame, dict[str, float]]


def _score_classifier(model: Any, options: Namespace, console: Console) -> Scores:
    if not hasattr(model, "classes_"):
        raise ValueError("This model is a regressor, which class subdirectories cannot score.")
    images, labels, paths = load_dataset(options, console)
    model_classes = model.classes_.astype(str).tolist()
    if unknown := sorted(set(labels.tolist()) - set(model_classes)):
        message = f"The model never predicts {unknown}. Its classes are {model_classes}."
        console.log_warning(UserWarning(message))
    images = dict(zip(paths, images, strict=True))
    rows = map_batches(partial(classify_images, model), images, "Classifying", console)
    truth = [str(label) for path, label in zip(paths, labels, strict=True) if path in rows]
    predicted = [str(row["class"]) for row in rows.values()]
    classes = sorted({*truth, *predicted})
    scores = metrics.precision_recall_fscore_support(
        truth, predicted, labels=classes, average=None, zero_division=np.nan
    )
    columns = dict(zip(("precision", "recall", "f1", "images"), scores, strict=True))
    matrix = pd.crosstab(np.array(truth), np.array(predicted))
    matrix = matrix.reindex(index=classes, columns=classes, fill_value=0)
    columns |= {f"as_{name}": matrix[name].to_numpy() for name in classes}
    table = pd.DataFrame(columns, pd.Index(classes, name="class"))
    accuracy = metrics.accuracy_score(truth, predicted)
    return table, {"accuracy": accuracy, "mean_recall": table["recall"].mean()}


def _has_labels(labels: Any) -> bool:
    return any(np.ma.count(labels[rows]) for rows in iter_strips(labels.shape))


def _score_segmenter(model: Any, options: Namespace, console: Console) -> Scores:
    if not hasattr(model, "unlabeled"):
        raise ValueError("This model was trained without labels, so its clusters are not classes.")
    if not options.labels:
        raise ValueError("A segmenter is scored against label maps. Pass --labels.")
    names = get_class_names(model, options) if options.class_names else None
    images, label_maps, paths = load_dataset(options, console)
    indices = {path: index for index, path in enumerate(paths) if _has_labels(label_maps[index])}
    # Predictions are stored on disk, so that memory limits neither their number nor their size.
    with TemporaryDirectory() as directory:

        def segment_file(path: Path) -> Any:
            output = Path(directory, f"{indices[path]}{get_label_suffix(model, path)}")
            write_labels(model, images[indices[path]], options.quiet, destination=output)
            return read_labels(output, lazy=True)

        predictions = map_files(segment_file, list(indices), "Segmenting", console)
        with console.resolve_indices(list(predictions)):
            report = segmentation_report(
                [label_maps[indices[path]] for path in predictions],
                list(predictions.values()),
                unlabeled=model.unlabeled if options.unlabeled is ... else options.unlabeled,
                class_names=names,
            )
    return report, dict(report.attrs)


def _score_detector(model: Any, options: Namespace, console: Console) -> Scores:
    images, labels, paths = load_dataset(options, console)
    images = dict(zip(paths, images, strict=True))
    labels = dict(zip(paths, labels.tolist(), strict=True))
    if options.good not in labels.values():
        raise ValueError(
            f"'{options.images}' has no subdirectory '{options.good}'. Pass --good with the one of "
            f"{sorted(set(labels.values()))} that contains the good parts."
        )
    margins = map_files(
        lambda path: model.decision_function([images[path]])[0], paths, "Inspecting", console
    )
    results = pd.DataFrame(
        {"class": [labels[path] for path in margins], "margin": list(margins.values())}
    )
    results["is_flagged"], is_defective = results["margin"] < 0, results["class"] != options.good
    table = results.groupby("class")["is_flagged"].agg(images="size", defective="sum", share="mean")
    summary = {"false_alarm_rate": results["is_flagged"][~is_defective].mean()}
    if 0 < is_defective.sum() < len(results):
        summary["detection_rate"] = results["is_flagged"][is_defective].mean()
        summary["auroc"] = metrics.roc_auc_score(is_defective, -results["margin"])
    return table, summary


def run_command(options: Namespace, console: Console) -> None:
    if options.output:
        prepare_outputs([options.output], options)
    model, kind = load_predictor(options)
    if kind != "segmenter":
        reject_options(options, ["labels", "class_names", *LABEL_OPTIONS], "to a segmenter")
    scorers = {
        "classifier": _score_classifier,
        "segmenter": _score_segmenter,
        "detector": _score_detector,
    }
    table, summary = scorers[kind](model, options, console)
    if options.output:
        write_table(options.output, table, overwrite=options.overwrite)
    print(table.reset_index().to_string(index=False, float_format="{:.3f}".format), end="\n\n")
    for name, value in summary.items():
        print(f"{name}: {value:.4f}")
