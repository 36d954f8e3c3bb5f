"""The description of a band, and the lattice of pixels on which it is sampled."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._utils import Region, broadcast_to_axes, check_number, register_storable
from ..metadata import Category, Exposure, FeatureInfo


@register_storable
@dataclass(frozen=True)
class Band:
    """The description of one output of a filter bank.

    Parameters
    ----------
    kind : str
        The name of the filter.
    scale : float, optional
        The size of the filter in pixels.
    angle : float, optional
        In degrees from the column axis towards the row axis: the band responds most to the grating
        ``cos(k * (column * cos(angle) + row * sin(angle)))``.
    step, origin : tuple of int
        One value for each spatial axis, along which entry ``i`` of the band is centred on pixel
        ``origin + i * step``. The default `origin` is 0 on every axis.
    lowpass : bool, default=False
        Whether the band keeps the image's mean. Other linear bands are zero on a constant image.
    unitless : bool, default=False
        Whether the band is a ratio or a logarithm, rather than a value in the image's units.
    n_codes : int, optional
        If given, the band holds categorical codes from 0 to ``n_codes - 1`` instead of values.
    category, exposure, uses_surround : optional
        What the band measures, and its invariances. See `~sktexture.metadata.FeatureInfo`.
    filter_scale : float, optional
        The size of the filter, if `scale` is that of a window over which its responses are pooled.
    channel : int, optional
        The index of the channel or colour component, in a bank that joins channels.
    """

    kind: str
    scale: float | None = None
    angle: float | None = None
    step: tuple[int, ...] = (1, 1)
    origin: tuple[int, ...] = ()
    lowpass: bool = False
    unitless: bool = False
    n_codes: int | None = None
    category: Category | None = None
    exposure: Exposure | None = None
    uses_surround: bool = False
    filter_scale: float | None = None
    channel: int | None = None

    def __post_init__(self) -> None:
        origin = broadcast_to_axes(tuple(self.origin) or 0, len(self.step))
        vars(self).update(step=tuple(self.step), origin=origin)

    @property
    def name(self) -> str:
        """The kind, scale and angle, such as ``"edge1_scale2_30deg"``."""
        scale = "" if self.scale is None else f"_scale{self.scale:.4g}"
        angle = "" if self.angle is None else f"_{round(self.angle, 1):g}deg"
        return self.kind + scale + angle

    @property
    def lattice(self) -> Region:
        """The slices that select, from an image, the pixels on which the entries are centred."""
        axes = zip(self.origin, self.step, strict=True)
        return tuple(slice(origin, None, step) for origin, step in axes)

    def get_shape(self, image_shape: tuple[int, ...]) -> tuple[int, ...]:
        """Return the shape of the band of an image with these spatial axes."""
        return tuple(map(len, map(range, self.origin, image_shape, self.step, strict=True)))

    def describe(self, channel: int | None = None) -> FeatureInfo:
        """Return the metadata of the band's values, for the image `channel` that was filtered."""
        return FeatureInfo(
            self.name if channel is None else f"ch{channel}_{self.name}",
            family=self.kind,
            category=self.category,
            scale=self.filter_scale or self.scale,
            support=self.scale if self.angle is None else None,
            uses_surround=self.uses_surround,
            angle=self.angle,
            channel=self.channel if channel is None else channel,
            exposure=self.exposure,
        )


def make_angles(n_orientations: int) -> list[float]:
    """Validate `n_orientations`, and return that many angles evenly spaced over 180 degrees."""
    count = check_number("n_orientations", n_orientations, 1, 180, integer=True)
    return [180 * index / count for index in range(count)]


def wrap_origin(offset: tuple[int, ...], step: tuple[int, ...]) -> tuple[int, ...]:
    """Return the first non-negative pixel of the lattice that passes through `offset`."""
    return tuple(np.mod(offset, step).tolist())


def crop_padding(
    values: NDArray, band: Band, offset: tuple[int, ...], margin: int, shape: tuple[int, ...]
) -> NDArray:
    """Crop the band of an image that was padded by `margin`, a multiple of the band's steps.

    Entry 0 of `values` is centred on pixel `offset` of the padded image. `shape` is unpadded.
    """
    axes = zip(band.origin, offset, band.step, strict=True)
    starts = [(margin + origin - first) // step for origin, first, step in axes]
    spans = zip(starts, band.get_shape(shape), strict=True)
    return values[*(slice(start, start + length) for start, length in spans)]


def resample_band(values: NDArray, band: Band, shape: tuple[int, ...], step: int = 1) -> NDArray:
    """Resample a band to every `step`-th pixel of an image of `shape`, by nearest neighbour."""
    if set(band.step) == {step} and not any(band.origin):
        return values
    axes = zip(shape, band.step, band.origin, strict=True)
    for axis, (length, band_step, origin) in enumerate(axes):
        nearest = (np.arange(0, length, step) - origin + band_step // 2) // band_step
        values = values.take(nearest, axis, mode="clip")
    return values
