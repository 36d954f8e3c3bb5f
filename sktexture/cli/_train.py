"""``sktexture train``."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from .. import recipes
from ..datasets import list_images
from ..exceptions import SingleClassError
from ..images import MIN_SIDE
from ..io import save_model
from ._console import Console
from ._execution import select_backend
from ._files import prepare_outputs
from ._loading import LABEL_OPTIONS, load_dataset, open_images, reject_options

_GOOD_DIRECTORY_NAMES = {"good", "ok"}


def _list_defect_free_images(source: Path) -> list[Path]:
    """List the images in `source`, unless it has a "good" subdirectory beside other ones."""
    paths = list_images(source)
    directories = {path.parent for path in paths}
    good_directories = sorted(d for d in directories if d.name.lower() in _GOOD_DIRECTORY_NAMES)
    if 0 < len(good_directories) < len(directories):
        raise ValueError(
            f"'{source}' seems to contain defective parts too. Pass a directory of good parts only, "
            f"such as '{good_directories[-1]}'."
        )
    return paths


def _prepare_training(options: Namespace, console: Console) -> tuple[Any, Any, Any, list[Path]]:
    """Return the unfitted model, the images, their labels or None, and the image paths."""
    if options.labels:
        unlabeled = -1 if options.unlabeled is ... else options.unlabeled
        model = recipes.make_texture_segmenter().set_params(unlabeled=unlabeled)
        return model, *load_dataset(options, console)
    if options.defects:
        rate = options.false_alarm_rate
        model = recipes.make_defect_detector(**{} if rate is None else {"false_alarm_rate": rate})
        paths = _list_defect_free_images(options.images)
    elif options.clusters is not None:
        model = recipes.make_unsupervised_segmenter(n_clusters=options.clusters)
        paths = list_images(options.images)
    else:
        if len({path.parent for path in list_images(options.images)}) < 2:
            raise ValueError(
                f"'{options.images}' needs a subdirectory of images for each of two or more classes. "
                "To segment, pass --labels or --clusters; to learn from good parts, --defects."
            )
        return recipes.make_texture_classifier(), *load_dataset(options, console)
    images = open_images(paths, options, console)
    return model, list(images.values()), None, list(images)


def _fit_model(model: Any, images: list[Any], labels: Any, options: Namespace) -> None:
    try:
        with select_backend(images):
            model.fit(images, labels)
    except SingleClassError as error:
        if not options.labels or options.background is not None:
            raise
        hint = (
            "If the pixels outside all shapes or polygons are a class, name it with --background."
        )
        raise SingleClassError(t"{error} {hint}") from error


def run_command(options: Namespace, console: Console) -> None:
    if not options.labels:
        reject_options(options, LABEL_OPTIONS, "with --labels")
    if not options.defects:
        reject_options(options, ["false_alarm_rate"], "with --defects")
    prepare_outputs([options.output], options)
    model, images, labels, paths = _prepare_training(options, console)

    indices = [index for index, image in enumerate(images) if min(image.shape[:2]) >= MIN_SIDE]
    for index in sorted(set(range(len(images))) - set(indices)):
        console.log_error(ValueError(f"Each side needs at least {MIN_SIDE} pixels."), paths[index])
    images, paths = [images[i] for i in indices], [paths[i] for i in indices]
    labels = None if labels is None else [labels[i] for i in indices]

    title = f"Training on {len(images)} image(s)"
    with console.show_elapsed_time(title), console.resolve_indices(paths):
        _fit_model(model, images, labels, options)
    save_model(model, options.output, overwrite=options.overwrite)
    classes = ", ".join(map(str, np.ravel(getattr(model, "classes_", []))))
    console.log_info(
        f"Wrote '{options.output}'" + (f", with the classes {classes}." if classes else ".")
    )
