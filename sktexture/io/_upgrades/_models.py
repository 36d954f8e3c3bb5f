"""Upgrades of the estimators in `sktexture.models`."""

from typing import Any

import numpy as np

from ...models import ScaleEmbedding, ScaleVotingClassifier, SplineRegressionClassifier, VoteTuning

CLASS_RENAMES: dict[str, str] = {}
ATTRIBUTE_RENAMES = {
    "PerceptronTuning": {"first_weights": "init_scale"},
    "VoteTuning": {"strange": "outlier_cutoff", "fading": "outlier_power"},
}


def upgrade_format_1(model: Any) -> None:
    if isinstance(model, SplineRegressionClassifier):
        model.class_weight, model.compact = None, False
        if hasattr(model, "classes_"):
            model.offsets_ = np.zeros(len(model.classes_))
    elif isinstance(model, ScaleVotingClassifier):
        model.n_scales = model.columns = model.class_weight = None
        model.voters, model.normalize = (), False
        if hasattr(model, "n_scales_"):
            _upgrade_fitted_vote(model)


def _upgrade_fitted_vote(vote: ScaleVotingClassifier) -> None:
    columns, n = np.arange(vote.n_features_in_).reshape(vote.n_scales_, -1), len(vote.estimators_)
    vote.blocks_ = columns[:, 1:] if vote.n_scales_ > 1 else columns
    vote.columns_ = [vote.blocks_, columns.reshape(1, -1)][:n]
    vote.weights_ = np.array([1.0, vote.same_scale][:n])
    vote.offsets_ = np.zeros(len(vote.classes_))
    vote.tuning_ = VoteTuning(sharpness=2.5, knee=2.0, outlier_cutoff=0.8, outlier_power=0.0)
    vote.judge_, vote.reach_ = 0, np.full(len(vote.classes_), np.inf)


def upgrade_format_2(model: Any) -> None:
    if isinstance(model, ScaleEmbedding):
        model.n_scales = None
