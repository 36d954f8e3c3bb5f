"""Features that are the parameters of a fitted distribution."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils import check_choice, register_storable
from ..banks import Band, BankContract, Responses, Subbands
from ..metadata import FeatureInfo
from ..stats import DISTRIBUTIONS, WINDOW_BLOCK, Windows
from ._bandwise import BandFeatures
from ._base import BaseFeatures, Columns

_PARAMETERS = {
    "gaussian": ("mean", "log_scale"),
    "rayleigh": ("log_scale",),
    "lognormal": ("shape", "log_scale"),
    "inverse_gaussian": ("log_shape", "log_mean"),
    "weibull": ("log_shape", "log_scale"),
}


def _compute_log_scale(scale: NDArray, windows: Windows) -> NDArray:
    """Return the logarithm of `scale`, floored at the rounding noise so that it is finite."""
    return np.log(np.maximum(scale, windows.resolution))


def _get_min_sample_size(name: str, n_parameters: int) -> int:
    """A location needs one value. Other parameters need one for each parameter of the fit."""
    return 1 if name.endswith(("loc", "mean")) else n_parameters


@register_storable
class SWDMFeatures(BandFeatures):
    """Shape and log scale of a symmetrical Weibull model of each band.

    The shape measures the tails independently of contrast: 2 is normal and 1 is Laplace. A constant
    band has shape 2 and the scale of rounding noise. See `~sktexture.stats.fit_swdm`.

    Parameters
    ----------
    rotation_invariant : bool, default=False
        Replace each parameter's values over the angles by their mean (harmonic 0) and the
        magnitudes of their other Fourier harmonics, which are rotation invariant. This is most
        accurate after `OGDFBank`, whose filters are rotated copies of each other.
    location : bool, default=True
        Also give the location of lowpass bands and raw pixels. That of other bands is near 0.
    n_jobs : int, optional
        The number of images to process in parallel.
    memory : str, optional
        A directory in which each image's features are cached.

    Examples
    --------
    >>> noise = np.random.default_rng(0).laplace(size=(1, 300, 300))
    >>> features = SWDMFeatures().fit(noise)
    >>> print(features.get_feature_names_out()[0], features.transform(noise)[0, 0].round(1))
    ch0_pixels_shape 1.0
    """

    window_alignment = WINDOW_BLOCK

    def __init__(
        self,
        *,
        rotation_invariant: bool = False,
        location: bool = True,
        n_jobs: int | None = None,
        memory: Any = None,
    ):
        self.rotation_invariant = rotation_invariant
        self.location = location
        self.n_jobs = n_jobs
        self.memory = memory

    def parameter_names(self, band: Band) -> Sequence[str]:
        return ("shape", "log_scale", "loc")[: 3 if band.lowpass and self.location else 2]

    def measure(self, values: NDArray, windows: Windows, band: Band) -> Sequence[NDArray]:
        shape, scale, loc = DISTRIBUTIONS["swdm"].fit(values, windows)
        return (shape, _compute_log_scale(scale, windows), loc)[: len(self.parameter_names(band))]

    def values_needed(self, name: str) -> int:
        return _get_min_sample_size(name, 3)

    def learn(self, subbands: Subbands, y: Any) -> None:
        check_choice("location", self.location, (True, False))
        check_choice("rotation_invariant", self.rotation_invariant, (True, False))

    def describe_columns(self, bank: BankContract) -> list[FeatureInfo]:
        source = BaseFeatures if self.rotation_invariant else BandFeatures
        return source.describe_columns(self, bank)

    def measure_columns(self, responses: Responses, grids: list[Windows]) -> Iterator[Columns]:
        columns = super().measure_columns(responses, grids)
        if not self.rotation_invariant:
            yield from columns
            return
        outputs = zip(responses.bank.list_outputs(), columns, strict=True)
        items = ((channel, band, values) for (band, channel), (_, values) in outputs)
        for _, group in groupby(items, lambda item: (item[0], item[1].kind, item[1].scale)):
            by_angle = sorted(group, key=lambda item: item[1].angle or 0)
            stack = np.array([values for _, _, values in by_angle])
            harmonics = np.fft.rfft(stack, axis=0, norm="forward")
            channel, band, _ = by_angle[0]
            info = replace(band, angle=None).describe(channel)
            for order, values in enumerate([harmonics[0].real, *np.abs(harmonics[1:])]):
                harmonic = info.add_statistic(f"harmonic{order}") if len(by_angle) > 1 else info
                yield Columns(map(harmonic.add_statistic, self.parameter_names(band)), values)


@register_storable
class AlphaStableFeatures(BandFeatures):
    """The four parameters of an alpha-stable distribution of each band, in parameterisation S0.

    A constant band has alpha 2 and the scale of rounding noise. See `~sktexture.stats.fit_stable`.

    Parameters
    ----------
    conditioned : bool, default=True
        Give ``beta * (2 - alpha)`` and the log of the scale. Beta is not identifiable where a band
        is nearly normal. False gives the four parameters unchanged.
    n_jobs : int, optional
        The number of images to process in parallel.
    memory : str, optional
        A directory in which each image's features are cached.

    Examples
    --------
    >>> noise = np.random.default_rng(0).standard_cauchy(size=(1, 300, 300))
    >>> features = AlphaStableFeatures().fit(noise)
    >>> print(features.get_feature_names_out()[0], features.transform(noise)[0, 0].round(1))
    ch0_pixels_alpha 1.0
    """

    window_alignment = WINDOW_BLOCK

    def __init__(self, *, conditioned: bool = True, n_jobs: int | None = None, memory: Any = None):
        self.conditioned = conditioned
        self.n_jobs = n_jobs
        self.memory = memory

    def parameter_names(self, band: Band) -> Sequence[str]:
        if check_choice("conditioned", self.conditioned, (True, False)):
            return "alpha", "weighted_beta", "log_scale", "loc"
        return "alpha", "beta", "scale", "loc"

    def values_needed(self, name: str) -> int:
        return _get_min_sample_size(name, 4)

    def measure(self, values: NDArray, windows: Windows, band: Band) -> Sequence[NDArray]:
        alpha, beta, scale, loc = DISTRIBUTIONS["stable"].fit(values, windows)
        if self.conditioned:
            return alpha, beta * (2 - alpha), _compute_log_scale(scale, windows), loc
        return alpha, beta, scale, loc


@register_storable
class DistributionFeatures(BandFeatures):
    """Maximum-likelihood parameters of a classical distribution of each band.

    The choices, their features, and the distribution in `scipy.stats`:

    - ``"gaussian"``: mean, log_scale; ``norm(mean, scale)``
    - ``"rayleigh"``: log_scale; ``rayleigh(0, scale)``
    - ``"lognormal"``: shape, log_scale; ``lognorm(shape, 0, scale)``
    - ``"inverse_gaussian"``: log_shape, log_mean; ``invgauss(1 / shape, 0, shape * mean)``
    - ``"weibull"``: log_shape, log_scale; ``weibull_min(shape, 0, scale)``

    All but the first are fitted to magnitudes. The last three exclude zeros, on which their
    likelihoods have no maximum. A band of zeros has 0 for the shape feature and the scale of
    rounding noise.

    Parameters
    ----------
    distribution : str, default="gaussian"
        One of the names above.
    n_jobs : int, optional
        The number of images to process in parallel.
    memory : str, optional
        A directory in which each image's features are cached.

    Examples
    --------
    >>> noise = np.random.default_rng(0).rayleigh(np.e, size=(1, 300, 300))
    >>> DistributionFeatures("rayleigh").fit_transform(noise).round(1)
    array([[1.]])
    """

    def __init__(
        self, distribution: str = "gaussian", *, n_jobs: int | None = None, memory: Any = None
    ):
        self.distribution = distribution
        self.n_jobs = n_jobs
        self.memory = memory

    @property
    def window_alignment(self) -> int:  # type: ignore[override]
        return WINDOW_BLOCK if self.distribution == "weibull" else 1

    def parameter_names(self, band: Band) -> Sequence[str]:
        return _PARAMETERS[check_choice("distribution", self.distribution, _PARAMETERS)]

    def values_needed(self, name: str) -> int:
        return _get_min_sample_size(name, len(_PARAMETERS[self.distribution]))

    def measure(self, values: NDArray, windows: Windows, band: Band) -> Sequence[NDArray]:
        *others, scale = DISTRIBUTIONS[self.distribution].fit(values, windows)
        if _PARAMETERS[self.distribution][0] == "log_shape":
            others = [np.log(others[0])]
        unfitted = np.isnan(scale)
        if unfitted.any():  # Windows of zeros have data, but it is outside the support.
            zeros = unfitted & ~np.isnan(windows.mean(values))
            *others, scale = (np.where(zeros, 0, parameter) for parameter in (*others, scale))
        return [*others, _compute_log_scale(scale, windows)]
