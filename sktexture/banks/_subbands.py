"""The lazy output of a bank."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..images import ImageRef, Pixels, normalize_row_key
from ._band import Band
from ._contract import BankContract
from ._responses import Responses


@dataclass(frozen=True, eq=False)
class Subbands:
    """The output of a bank: images by reference, and the bank that will filter them.

    Evaluation is lazy: a features step filters one image at a time, so modifying the images in place
    changes the subbands. ``subbands[i]`` computes the bands of image ``i`` as a dictionary from
    names to arrays. A slice, mask or index array selects samples and computes nothing.

    Attributes
    ----------
    bank : BaseBank
    samples : list or Pixels
    """

    bank: BankContract
    samples: list[ImageRef] | Pixels

    @property
    def images(self) -> list[ImageRef]:
        """The images."""
        return self.samples.images if isinstance(self.samples, Pixels) else self.samples

    @property
    def bands(self) -> list[Band]:
        """The bands of each channel."""
        return self.bank.bands_

    @property
    def shape(self) -> tuple[int]:
        """The number of samples."""
        return (len(self),)

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        key = normalize_row_key(key)
        if isinstance(self.samples, Pixels):
            return replace(self, samples=self.samples[key])
        if not isinstance(key, Integral):
            return replace(self, samples=[self.samples[i] for i in np.arange(len(self))[key]])
        return dict(self.named_bands(self.samples[int(key)]))

    def named_bands(self, image: ImageRef) -> Iterator[tuple[str, NDArray]]:
        """Yield the name and values of each band of one of the `images`."""
        arrays = (values for _, values in Responses(self.bank, image.crop()))
        return zip((name for name, _ in self.bank.named_bands()), arrays, strict=True)

    def __array__(self, *args: Any, **kwargs: Any) -> NDArray:
        raise TypeError(
            "Got Subbands where a table of numbers is needed. Add a features step, such as "
            "SWDMFeatures, after the bank."
        )

    def __repr__(self) -> str:
        return f"<Subbands: {len(self)} samples, {len(self.bands)} bands of {type(self.bank).__name__}>"
