"""The hyperparameters that determine the predictions of `ContextPrior`."""

from dataclasses import dataclass, field

from .._utils import register_storable
from ._potts_tuning import PottsTuning

# Pure samples cannot show how small the regions are, so boundaries cost less than in `PottsPrior`.
PURE_SAMPLE_TUNING = PottsTuning(
    initial_weight=0.47, local_gain=0.018, restore_threshold=0.78, restore_sigma=0.7
)


@register_storable
@dataclass(frozen=True)
class ContextTuning:
    """Hyperparameters that are stored with a fitted prior. Lengths are in pixels."""

    # The spacing of the nodes at which the estimator is evaluated.
    stride: int = 2
    # The tile halo. A smaller halo is faster, but causes seams.
    radius: int = 64
    # Edges are brightness steps after smoothing by `edge_sigma`, relative to the local standard
    # deviation in `edge_window`. A step of `edge_contrast` such deviations attenuates smoothing.
    edge_sigma: float = 1.2
    edge_window: float = 32
    edge_contrast: float = 0.5
    # The floor of that local deviation, in training deviations, which suppresses edges in noise.
    min_local_std: float = 0.1
    # The lengths of edge-aware smoothing of the probabilities.
    smoothing_lengths: tuple[float, ...] = (10, 56)
    # With more classes, the context omits the 16 derivative columns of each class.
    max_derivative_classes: int = 8
    # Added to probabilities before their logarithm.
    probability_floor: float = 1e-6
    # The class models of the region model use features up to this support.
    max_region_support: float = 5.0
    # The smoothing length that each unit of `strength` above 1 adds.
    length_per_strength: float = 6.0
    regions: PottsTuning = field(default_factory=PottsTuning)
