"""The constants that determine an anomaly map. A fitted detector stores its own copy."""

from dataclasses import dataclass

from .._utils import register_storable


@register_storable
@dataclass(frozen=True)
class DefectTuning:
    # Images are scaled to this mean brightness, which suits the bank's noise floors.
    exposure: float = 4.0
    # The longest period, in pixels, that spectral whitening removes.
    whitening_radius: int = 32
    # Added to the unit-mean power spectrum, to limit the whitening gain.
    whitening_floor: float = 0.003
    # The highpass image is tapered over this many pixels at borders, to avoid spectral leakage.
    taper_width: float = 6.0
    # The lower bound on an image's contrasts, relative to the median over the training images. It
    # keeps contrast normalization from amplifying faint marks on a smooth image.
    min_contrast_ratio: float = 1.0
    # This fraction of each feature's image median is subtracted from the network input. A larger
    # value tolerates batch effects better, and inhomogeneous images worse.
    median_centering: float = 0.75
    # The sigma, in grid points, of the Gaussian that smooths the logits.
    logit_sigma: float = 0.7
    # The weight of the line-or-blob logit, relative to the any-defect logit.
    extended_gain: float = 0.2
    # The sigma, in grid points, of the Gaussian window of a patch descriptor.
    patch_sigma: float = 4.0
    # Logits per standard deviation of the novelty.
    novelty_gain: float = 5.0
    # The novelty term saturates here: above a typical threshold, below a clear defect's score.
    novelty_limit: float = 12.0
    # The weight of the low-resolution score, which localizes defects less precisely.
    coarse_gain: float = 0.5
    # Each term is a softplus whose knee lies this many logits below its baseline.
    softplus_margin: float = 2.0
