"""The commands and their options. It imports no numerical library, so --help is fast."""

import re
from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from pathlib import Path
from typing import Any

from .._version import __version__

FEATURE_SETS = ("cooccurrence", "lbp", "gabor", "descriptor")
# Each job holds one tile in memory, which can take 0.5 GB.
MAX_DEFAULT_JOBS = 4

_EXAMPLES = {
    "train": """\
  sktexture train materials -o model.skops                    one subdirectory per class
  sktexture train images --labels strokes --unlabeled 0 -o model.skops
  sktexture train scene.tif --labels fields.gpkg --field crop -o model.skops
  sktexture train good_parts --defects -o model.skops
  sktexture train images --clusters auto -o model.skops       no labels at all""",
    "predict": """\
  sktexture predict model.skops new_images -o results
  sktexture predict model.skops scene.tif --confidence -o results

A classifier writes predictions.csv. A segmenter writes a label image for each
image, and area_fractions.csv, whose novelty column exceeds 1.5 for an image
unlike the training images. A defect detector writes a heat map for each image,
verdicts.csv and defects.csv.""",
    "evaluate": """\
  sktexture evaluate model.skops test                         one subdirectory per class
  sktexture evaluate model.skops test/images --labels test/masks -o scores.csv""",
    "features": """\
  sktexture features images -o features.csv                   a row for each image
  sktexture features scene.tif --window 15 --bands "*contrast*" -o bands""",
}


def _parse_label(text: str) -> Any:
    if text.lower() == "none":
        return None
    if re.fullmatch(r"#[0-9a-fA-F]{6}", text):
        return tuple(bytes.fromhex(text[1:]))
    if re.fullmatch(r"\(?\d+(, ?\d+){2}\)?", text):
        return tuple(map(int, re.findall(r"\d+", text)))
    return int(text) if re.fullmatch(r"-?\d+", text) else text


def _parse_jobs(text: str) -> int:
    if not re.fullmatch(r"-1|[1-9]\d*", text):
        raise ArgumentTypeError(f"must be a positive number, or -1 for all cores, not '{text}'")
    return int(text)


def _parse_clusters(text: str) -> int | str:
    if text != "auto" and not text.isdecimal():
        raise ArgumentTypeError(f"must be a number or 'auto', not '{text}'")
    return text if text == "auto" else int(text)


def _parse_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _parse_feature_sets(text: str) -> list[str]:
    if not set(_parse_names(text)) <= set(FEATURE_SETS):
        raise ArgumentTypeError(f"choose from {', '.join(FEATURE_SETS)}, not '{text}'")
    return list(dict.fromkeys(_parse_names(text)))


def _parse_path(text: str) -> Path:
    if not text:
        raise ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def _add_label_options(parser: ArgumentParser, labels_group: Any) -> None:
    labels_group.add_argument(
        "--labels",
        type=_parse_path,
        metavar="MAPS",
        help="label images, labelme or QuPath files, named after the images; a COCO JSON file; or "
        "polygons in a GeoJSON file, GeoPackage or shapefile",
    )
    group = parser.add_argument_group("with --labels")
    group.add_argument(
        "--unlabeled",
        type=_parse_label,
        default=...,
        metavar="VALUE",
        help="the number, name or colour (0,0,0) of pixels without a label; 'none' if every "
        "value is a class",
    )
    group.add_argument("--field", metavar="NAME", help="the polygons' field that holds the class")
    group.add_argument("--layer", metavar="NAME", help="the polygons' layer, if there are several")
    group.add_argument(
        "--background", metavar="CLASS", help="the class of the pixels outside all shapes"
    )


def _add_model_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model", type=_parse_path, metavar="MODEL", help="a file from 'sktexture train'"
    )
    parser.add_argument(
        "--trusted",
        type=_parse_names,
        default=[],
        metavar="A,B",
        help="further types that the model file may contain, such as scikit-learn's trees",
    )
    parser.add_argument(
        "--class-names",
        type=_parse_names,
        metavar="A,B,C",
        help="names for a segmenter's numbered or painted classes, in ascending order",
    )


def _add_train_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "images", type=_parse_path, metavar="IMAGES", help="a directory, or one image"
    )
    parser.add_argument(
        "-o", "--output", type=_parse_path, required=True, metavar="MODEL", help="the file to write"
    )
    task = parser.add_mutually_exclusive_group()
    _add_label_options(parser, task)
    task.add_argument(
        "--defects", action="store_true", help="learn from good parts, to find defects"
    )
    task.add_argument(
        "--clusters",
        type=_parse_clusters,
        metavar="N",
        help="split into N textures, or 'auto', without labels",
    )
    parser.add_argument_group("with --defects").add_argument(
        "--false-alarm-rate",
        type=float,
        metavar="RATE",
        help="the fraction of good parts that may be called defective (default: 0.01)",
    )


def _add_predict_options(parser: ArgumentParser) -> None:
    _add_model_options(parser)
    parser.add_argument(
        "images", type=_parse_path, nargs="+", metavar="IMAGES", help="directories or images"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=_parse_path,
        required=True,
        metavar="DIRECTORY",
        help="the output directory",
    )
    parser.add_argument(
        "--resume", action="store_true", help="keep the complete outputs of an interrupted run"
    )
    parser.add_argument(
        "--confidence", action="store_true", help="also map the highest class probability"
    )
    parser.add_argument(
        "--probabilities", action="store_true", help="also map the probability of each class"
    )


def _add_evaluate_options(parser: ArgumentParser) -> None:
    _add_model_options(parser)
    parser.add_argument(
        "images", type=_parse_path, metavar="IMAGES", help="images that were not trained on"
    )
    parser.add_argument(
        "-o", "--output", type=_parse_path, metavar="CSV", help="also save the table of scores"
    )
    _add_label_options(parser, parser)
    parser.add_argument(
        "--good",
        default="good",
        metavar="NAME",
        help="for a defect detector, the subdirectory of good parts (default: good)",
    )


def _add_features_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "images", type=_parse_path, nargs="+", metavar="IMAGES", help="directories or images"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=_parse_path,
        required=True,
        metavar="PATH",
        help="a CSV file; with --window, a directory",
    )
    parser.add_argument(
        "--set",
        type=_parse_feature_sets,
        default=list(FEATURE_SETS[:3]),
        dest="sets",
        metavar="A,B",
        help=f"any of {', '.join(FEATURE_SETS)} (default: the first three)",
    )
    parser.add_argument(
        "--window",
        type=int,
        metavar="N",
        help="describe N x N pixels around every pixel, as TIFF bands",
    )
    parser.add_argument(
        "--bands",
        type=_parse_names,
        metavar="A,B",
        help="with --window, the features to keep; * matches anything",
    )


def _add_shared_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("for every command")
    group.add_argument(
        "-j",
        "--jobs",
        type=_parse_jobs,
        metavar="N",
        help=f"how many cores to use; -1 is all (default: up to {MAX_DEFAULT_JOBS})",
    )
    group.add_argument(
        "--page", type=int, metavar="N", help="the page to read of each stack, from 0"
    )
    group.add_argument("--overwrite", action="store_true", help="replace existing outputs")
    group.add_argument("-q", "--quiet", action="store_true", help="show no progress")
    group.add_argument("--debug", action="store_true", help="show the traceback of each error")


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "sktexture",
        description="Classify images, segment them and find defects, by their texture.",
        epilog="Run 'sktexture COMMAND --help' for its options and examples.",
    )
    parser.add_argument("--version", action="version", version=f"sktexture {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary, add_options in (
        ("train", "train a classifier, a segmenter or a defect detector", _add_train_options),
        ("predict", "apply a model to new images", _add_predict_options),
        ("evaluate", "score a model on labelled images", _add_evaluate_options),
        (
            "features",
            "measure the texture of each image, or around each pixel",
            _add_features_options,
        ),
    ):
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary.capitalize()}.",
            epilog=f"examples:\n{_EXAMPLES[name]}",
            formatter_class=RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        add_options(command)
        _add_shared_options(command)
    return parser
