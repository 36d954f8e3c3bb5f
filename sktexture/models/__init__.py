"""Estimators for feature tables, and the neural network trainer."""

from ._columns import ColumnSelector
from ._embedding import ScaleEmbedding
from ._network import (
    Batch,
    Layers,
    compute_activations,
    initialize_layers,
    make_learning_rate_schedule,
    make_noise_sampler,
    predict_probabilities,
    sample_indices,
    train_network,
)
from ._perceptron import NoisyMLPClassifier, PerceptronTuning
from ._pixel_network import PixelNetworkClassifier
from ._scores import (
    mark_argmax_classifier,
    predict_class_probabilities,
    predict_class_scores,
    reweight_probabilities,
)
from ._spline import SplineRegressionClassifier
from ._spline_regressor import SplineRegressor
from ._voters import Voter
from ._voting import ScaleVotingClassifier, VoteTuning

__all__ = [
    "Batch",
    "ColumnSelector",
    "Layers",
    "NoisyMLPClassifier",
    "PerceptronTuning",
    "PixelNetworkClassifier",
    "ScaleEmbedding",
    "ScaleVotingClassifier",
    "SplineRegressionClassifier",
    "SplineRegressor",
    "VoteTuning",
    "Voter",
    "compute_activations",
    "initialize_layers",
    "make_learning_rate_schedule",
    "make_noise_sampler",
    "mark_argmax_classifier",
    "predict_class_probabilities",
    "predict_class_scores",
    "predict_probabilities",
    "reweight_probabilities",
    "sample_indices",
    "train_network",
]
