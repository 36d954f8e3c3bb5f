"""The hyperparameters of `PottsPrior`."""

from dataclasses import dataclass, field

from .._utils import register_storable
from ..models import PerceptronTuning


@register_storable
@dataclass(frozen=True)
class PottsTuning:
    """Hyperparameters that are stored with a fitted prior, so that retuning does not change it.

    A node is a point of the score grid. Unary costs range from 0 to 1. Lengths and Gaussian
    standard deviations (sigmas) are in nodes, unless stated in pixels.
    """

    # The grid spacing in pixels. The run time is inversely proportional to its square.
    stride: int = 4
    # The tile halo in pixels. A smaller halo is faster, but causes seams.
    radius: int = 96
    # Unary costs saturate at these log odds, which limits the effect of confident errors.
    max_log_odds: float = 3.5
    # Message-passing iterations. More lower the energy, but are less accurate on mosaics.
    grid_iterations: int = 8
    pixel_iterations: int = 6

    # The pairwise weight of the initial labelling, which measures the density of boundaries.
    initial_weight: float = 0.6
    # Later weights are sqrt(local_gain / (density + local_offset)), with the density smoothed by
    # local_sigma, so that smoothing is strongest where the initial labelling has few boundaries.
    local_gain: float = 0.03
    local_offset: float = 0.008
    local_sigma: float = 8
    # The final weights are multiplied by min(image_gain / (mean density + image_offset),
    # max_image_factor).
    image_gain: float = 0.045
    image_offset: float = 0.005
    max_image_factor: float = 2
    # Where the costs, smoothed by restore_sigma, favour another label by more than
    # restore_threshold, a region was erased. To restore it, weights in a square of restore_size are
    # capped at restore_weight.
    restore_threshold: float = 0.8
    restore_sigma: float = 1.5
    restore_size: int = 9
    restore_weight: float = 0.25

    # The size of the sample to which the class models are fitted.
    n_nodes: int = 2000
    max_features: int = 512
    # The first round uses this quantile of each class's nodes, by cost. Later rounds use more.
    initial_quantile: float = 0.3
    # The smoothing of the costs that rank the nodes, and of the estimator's costs (the anchors).
    rank_sigma: float = 3
    anchor_sigma: float = 2
    # A class with n labelled nodes takes max_label_weight * n / (n + half_weight_count) of its
    # sample weight from them. The rest follows the estimator's scores, which prevents drift.
    max_label_weight: float = 0.9
    half_weight_count: float = 30
    # The inverse temperature of the anchor weights.
    anchor_sharpness: float = 6
    # The diagonal shrinkage of the within-class covariance, and the tails of the class models.
    shrinkage: float = 0.1
    degrees_of_freedom: float = 10

    # The smoothing of the grid labels before upsampling. It erases regions of about this size.
    boundary_sigma: float = 1.5
    # A class is a candidate for a pixel if it has candidate_fraction of the smoothed labels there.
    # Training patches come from pixels where one class has interior_fraction.
    candidate_fraction: float = 1e-3
    interior_fraction: float = 0.9
    # The weight of the grid labels against the patch classifier.
    grid_weight: float = 0.1
    # Squared gradients are normalised by their mean in a window of this many pixels.
    edge_window: int = 25
    # Patch intensities are scaled so that the image's value range spans this many units.
    patch_value_range: float = 400
    # The patch classifier. Larger values are slower and barely more accurate.
    n_patches: int = 12_000
    patch_units: int = 32
    patch_training_steps: int = 200
    patch_learning_rate: float = 0.02
    patch_training: PerceptronTuning = field(default_factory=PerceptronTuning)

    # The output logits sum weight * log(smoothed map + probability_floor) over the one-hot labels
    # and the estimator's scores; each term is (weight, sigma). The predicted label then gets the
    # largest logit plus label_margin. examples/benchmarks/fit_potts_confidence.py fits these three.
    label_term: tuple[float, float] = (0.0, 1.0)
    score_term: tuple[float, float] = (0.5, 4.0)
    label_margin: float = 1.9
    probability_floor: float = 0.01

    # The factor on `strength` if the training maps have small regions.
    small_region_strength: float = 0.15
