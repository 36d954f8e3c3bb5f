"""The tuned constants of `JointFeatures`."""

from dataclasses import dataclass

from .._utils import register_storable


@register_storable
@dataclass(frozen=True)
class JointTuning:
    """The tuned constants of `JointFeatures`, which are stored with a fitted step."""

    # Added to a band's magnitudes before the logarithm, as a fraction of their mean. A smaller
    # offset lets near-zero responses dominate, and a larger one makes the logarithm linear.
    log_offset: float = 0.1
    # Smaller means are set to 0. Some maps average to 0, and standardising would amplify the error.
    rounding: float = 1e-5
    # The noise floor is at most this fraction of the image's standard deviation, even in dark images.
    max_relative_resolution: float = 2.0**-9
    # A frame may vary by this fraction of the image's range. More would also crop smooth borders.
    frame_tolerance: float = 0.04
    # A spike differs from its neighbours by this multiple of the range. Less would remove highlights.
    spike_jump: float = 1.25
    # Spikes, and values above `limit_`, count as texture if they exceed these fractions of pixels.
    max_spike_fraction: float = 5e-4
    max_outlier_fraction: float = 0.01
    # Single precision halves the memory of a large training set.
    dtype: str = "float32"
