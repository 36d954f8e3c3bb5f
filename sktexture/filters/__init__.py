"""Image filters as functions on arrays."""

# ruff: noqa: F401 (names outside __all__ are for use within sktexture)
from ._contourlet import Contourlet, check_levels, contourlet, get_side_multiple, inverse_contourlet
from ._directional import get_wedge_angles, get_wedge_lattices
from ._edge_aware import smooth_within_edges
from ._gabor import compute_gabor_magnitudes, compute_gabor_sigma
from ._gaussian import (
    ANISOTROPIC,
    MIN_SIGMA,
    STEERABLE,
    blur_gaussian,
    blur_planes,
    build_pyramid,
    compute_anisotropic_responses,
    compute_steerable_responses,
    gaussian_derivatives,
    get_kernel_radius,
    make_derivative_taps,
    make_gaussian_kernel,
)
from ._lines import compute_block_extrema, compute_line_means
from ._nonsubsampled import split_directions, split_octave
from ._patterns import (
    MAX_RING_POINTS,
    MAX_ROR_POINTS,
    PATTERN_METHODS,
    compute_pattern_codes,
    iter_ring_differences,
    list_pattern_names,
)
from ._pyramid import Octave, iter_octaves, upsample_linear
from ._separable import correlate_planes, correlate_separable, correlate_separable_bank
from ._whitening import compute_power_spectrum, filter_by_spectra

__all__ = ["Contourlet", "contourlet", "gaussian_derivatives", "inverse_contourlet"]
