"""Upgrades of segmenters and their priors."""

from copy import copy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from ...banks import BaseBank
from ...features import SlidingWindowFeatures
from ...models import PerceptronTuning
from ...priors import ContextPrior, NodeNetwork, PottsPrior, PottsTuning
from ...segmentation import TextureSegmenter

CLASS_RENAMES: dict[str, str] = {}
ATTRIBUTE_RENAMES = {
    "ContextPrior": {"shares_": "frequencies_"},
    "ContextTuning": {
        "edge_blur": "edge_sigma",
        "least_deviation": "min_local_std",
        "max_shaped_classes": "max_derivative_classes",
        "least_probability": "probability_floor",
        "region_scale": "max_region_support",
    },
    "PottsTuning": {
        "grid_rounds": "grid_iterations",
        "pixel_rounds": "pixel_iterations",
        "local_floor": "local_offset",
        "local_blur": "local_sigma",
        "image_floor": "image_offset",
        "image_limit": "max_image_factor",
        "initial_weight": "initial_weight",
        "restore_threshold": "restore_threshold",
        "restore_sigma": "restore_sigma",
        "firm_side": "restore_size",
        "firm_border_cost": "restore_weight",
        "surest_share": "initial_quantile",
        "rank_blur": "rank_sigma",
        "anchor_blur": "anchor_sigma",
        "map_share": "max_label_weight",
        "few_nodes": "half_weight_count",
        "border_blur": "boundary_sigma",
        "near_share": "candidate_fraction",
        "inside_share": "interior_fraction",
        "patch_steps": "patch_value_range",
        "map_doubt": "label_term",
        "score_doubt": "score_term",
        "label_lead": "label_margin",
        "least_share": "probability_floor",
    },
}

_FORMAT_1_TUNING = PottsTuning(
    stride=4,
    radius=96,
    max_log_odds=3.5,
    grid_iterations=8,
    pixel_iterations=6,
    initial_weight=0.6,
    local_gain=0.03,
    local_offset=0.008,
    local_sigma=8,
    image_gain=0.045,
    image_offset=0.005,
    max_image_factor=2,
    restore_threshold=0.8,
    restore_sigma=1.5,
    restore_size=9,
    restore_weight=0.25,
    n_nodes=2000,
    max_features=512,
    initial_quantile=0.3,
    rank_sigma=3,
    anchor_sigma=2,
    max_label_weight=0.9,
    half_weight_count=30,
    anchor_sharpness=6,
    shrinkage=0.1,
    degrees_of_freedom=10,
    boundary_sigma=1.5,
    candidate_fraction=1e-3,
    interior_fraction=0.9,
    grid_weight=0.1,
    edge_window=25,
    patch_value_range=400,
    n_patches=12_000,
    patch_units=32,
    patch_training_steps=200,
    patch_learning_rate=0.02,
    label_term=(0.5, 1.0),
    score_term=(0.7, 4.0),
    label_margin=0.3,
    probability_floor=0.01,
    small_region_strength=0.15,
    patch_training=PerceptronTuning(128, 0.3, 0.5, 0.3, 0.2),
)


def upgrade_format_1(instance: Any) -> None:
    if isinstance(instance, TextureSegmenter):
        instance.augment, instance.class_weight = False, None
    if isinstance(instance, TextureSegmenter) and hasattr(instance, "classes_"):
        # Format 1 labels every pixel with data in any channel, and has no class counts.
        instance.needed_channels_, instance.class_counts_ = (
            None,
            np.ones(len(instance.classes_), int),
        )
        # A prior could be set after fit, so every segmenter gets a fitted one.
        instance.prior_ = copy(instance.prior or PottsPrior())
        instance.prior_.tuning_ = _FORMAT_1_TUNING
        instance.prior_.small_regions_ = instance.__dict__.pop("small_regions_")
        instance.prior_features_ = _find_prior_features(instance.estimator_)


def _find_prior_features(estimator: Any) -> Any:
    """Return the transformer whose output a format 1 prior used, or None for the window step.

    It is the first step of a pipeline that returns a table, or the last window step of an ensemble.
    """
    estimator = getattr(estimator, "best_estimator_", estimator)
    banks: list[tuple[str, Any]] = []
    if not isinstance(estimator, Pipeline):
        return _find_last_window_step(estimator)
    for name, step in estimator.steps[:-1]:
        substeps = step.steps if isinstance(step, Pipeline) else [(name, step)]
        if any(not isinstance(s, BaseBank | str | None) for _, s in substeps):
            return (
                None
                if isinstance(step, SlidingWindowFeatures)
                else Pipeline([*banks, (name, step)])
            )
        banks.append((name, step))
    return _find_prior_features(estimator.steps[-1][1])


def _find_last_window_step(instance: Any) -> Any:
    if isinstance(instance, SlidingWindowFeatures) and hasattr(instance, "stride_"):
        return instance
    children = list(instance) if isinstance(instance, list | tuple) else []
    if isinstance(instance, BaseEstimator) or type(instance).__module__.startswith("sklearn."):
        children = list(getattr(instance, "__dict__", {}).values())
    return next(
        (step for step in map(_find_last_window_step, children[::-1]) if step is not None), None
    )


def upgrade_format_2(instance: Any) -> None:
    if isinstance(instance, TextureSegmenter) and hasattr(instance, "classes_"):
        instance.__dict__.update(novelty_model_=None)
    if isinstance(instance, ContextPrior) and hasattr(instance, "network_"):
        # Where format 2 has a network, the region model's labels are among its inputs.
        instance.region_weight_ = float(instance.network_ is None)
        if instance.network_ is not None:
            names = "network_", "n_features_", "bias_", "temperature_"
            instance.network_ = NodeNetwork(*map(instance.__dict__.pop, names))
