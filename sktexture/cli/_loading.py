"""Loading the images, labels and model that the options name."""

from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ..datasets import load_image_folder, load_labeled_images
from ..io import ImageFile, load_model
from ._console import Console, format_option
from ._execution import map_files

LABEL_OPTIONS = ("unlabeled", "field", "layer", "background")

type ModelKind = Literal["classifier", "segmenter", "detector"]


def reject_options(options: Namespace, names: Sequence[str], condition: str) -> None:
    """Raise if any of the options `names` is set, because it applies only under `condition`."""
    for name in names:
        value = getattr(options, name)
        # None is a valid value of --unlabeled. Defaults are compared by identity, as 0 == False.
        defaults = (...,) if name == "unlabeled" else (None, False)
        if not any(value is default for default in defaults):
            raise ValueError(f"{format_option(name)} applies only {condition}.")


def open_images(paths: Sequence[Path], options: Namespace, console: Console) -> dict[Path, Any]:
    return map_files(partial(ImageFile, page=options.page), paths, "Reading", console)


def load_dataset(options: Namespace, console: Console) -> tuple[Any, ...]:
    """Return lazy images, their label maps (with --labels) or class names, and their paths."""
    load: Any = load_image_folder
    if options.labels:
        settings = {name: getattr(options, name) for name in ("field", "layer", "background")}
        load = partial(load_labeled_images, labels=options.labels, **settings)
    with console.show_elapsed_time("Reading"):
        return load(
            options.images,
            page=options.page,
            lazy=True,
            return_paths=True,
            on_error=console.log_error,
        )


def _unwrap_model(model: Any) -> Any:
    """Return the estimator to which a search, a FrozenEstimator or a one-step pipeline delegates."""
    if isinstance(model, FrozenEstimator):
        return _unwrap_model(model.estimator)
    if isinstance(model, Pipeline):
        steps = [step for _, step in model.steps if step not in (None, "passthrough")]
        return _unwrap_model(steps[0]) if len(steps) == 1 else model
    return _unwrap_model(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def _get_model_kind(model: Any) -> ModelKind:
    if hasattr(model, "anomaly_tiles"):
        return "detector"
    if hasattr(model, "predict_tiles"):
        return "segmenter"
    if isinstance(model, Pipeline) and hasattr(model, "predict"):
        if (kind := _get_model_kind(_unwrap_model(model[-1]))) != "classifier":
            raise ValueError(
                f"The model is a pipeline with steps before its {kind}, which cannot be applied tile "
                f"by tile. Move those steps into the {kind}, or apply the model in Python."
            )
    elif not hasattr(model, "predict"):
        raise ValueError(f"The model file holds a {type(model).__name__}, which cannot predict.")
    return "classifier"


def load_predictor(options: Namespace) -> tuple[Any, ModelKind]:
    """Return the fitted estimator of the model file, and its kind. A regressor is a "classifier"."""
    model = _unwrap_model(load_model(options.model, trusted=options.trusted))
    kind = _get_model_kind(model)
    check_is_fitted(model, msg="The model file holds a %(name)s that is not fitted.")
    return model, kind


def get_class_names(segmenter: Any, options: Namespace) -> dict[Any, Any]:
    """Return the name of each class: that of --class-names, or else its label."""
    labels = segmenter.classes_.tolist()
    names = options.class_names or labels
    if len(names) != len(labels) or len(set(names)) < len(names):
        raise ValueError(f"--class-names needs a different name for each of the classes {labels}.")
    if options.class_names and isinstance(labels[0], str) and not labels[0].startswith("#"):
        raise ValueError(f"The classes already have names: {labels}.")
    return dict(zip(labels, names, strict=True))
