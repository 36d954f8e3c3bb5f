"""Features of the training tiles at one resolution: original, with defects, and augmented."""

import numpy as np
from numpy.typing import NDArray

from ..banks import ScaleSpaceBank
from ._augmentation import add_random_mask, perturb_imaging
from ._ensemble import Samples
from ._features import compute_features
from ._planes import Planes
from ._residual_features import STRIDE, ImageStatistics
from ._sampling import GridSampler
from ._synthesis import add_defects
from ._training_tiles import TrainingTile
from ._tuning import DefectTuning

# The largest side of a synthetic or augmented copy.
CROP_SIZE = 384
# The minimum contrasts are estimated from at most this many tiles.
_MAX_CONTRAST_TILES = 7
_MAX_CACHE_BYTES = 2**29


class TrainingSet:
    """Computes the features of `tiles`, downsampled by `reduction`, on demand."""

    def __init__(
        self, tiles: list[TrainingTile], reduction: int, bank: ScaleSpaceBank, tuning: DefectTuning
    ):
        self.tiles, self.reduction, self.bank, self.tuning = tiles, reduction, bank, tuning
        self._cache: dict[int, GridSampler] = {}
        contrasts = []
        for index in range(0, len(tiles), len(tiles) // _MAX_CONTRAST_TILES + 1):
            statistics = ImageStatistics({})
            compute_features(self._read_planes(index), statistics, bank, tuning)
            contrasts.append(statistics.contrasts)
        self.min_contrasts = {
            name: tuning.min_contrast_ratio * np.median([c[name] for c in contrasts], axis=0)
            for name in sorted(contrasts[0])
        }
        self._statistics = [ImageStatistics(self.min_contrasts) for _ in tiles]

    def _read_planes(self, index: int) -> Planes:
        planes = Planes.from_image(self.tiles[index].read(), self.bank.channels_)
        return planes.normalize_exposure(self.tuning.exposure).downsample(self.reduction)

    def _read_random_crop(self, index: int, rng: np.random.Generator) -> tuple[Planes, NDArray]:
        """Return a crop around a random valid grid point, and its fold map."""
        planes, size = self._read_planes(index), CROP_SIZE // STRIDE
        valid = planes.get_valid_mask(STRIDE)
        center = np.unravel_index(np.argmax(valid * rng.random(valid.shape)), valid.shape)
        max_start = np.maximum(np.subtract(valid.shape, size), 0)
        top, left = np.clip(np.subtract(center, size // 2), 0, max_start)
        rows, columns = (slice(STRIDE * start, STRIDE * start + CROP_SIZE) for start in (top, left))
        folds = self.tiles[index].make_fold_map(valid.shape)[top:, left:][:size, :size]
        return planes.crop((rows, columns)), folds

    def load_original(self, index: int) -> GridSampler:
        if (sampler := self._cache.get(index)) is None:
            planes = self._read_planes(index)
            grid = compute_features(planes, self._statistics[index], self.bank, self.tuning)
            sampler = GridSampler(
                grid, self.tiles[index].make_fold_map(grid.valid.shape), self.tuning
            )
            if sum(s.grid.maps.nbytes for s in list(self._cache.values())) < _MAX_CACHE_BYTES:
                self._cache[index] = sampler
        return sampler

    def sample_synthetic(self, index: int, rng: np.random.Generator) -> tuple[Samples, Samples]:
        """Return defect and background samples. `load_original` must have set the statistics."""
        planes, folds = self._read_random_crop(index, rng)
        values, labels, is_spot = add_defects(planes.values, rng)
        planes = planes._replace(values=values)
        grid = compute_features(planes, self._statistics[index], self.bank, self.tuning)
        return GridSampler(grid, folds, self.tuning).sample_defects(labels, is_spot, rng)

    def make_augmented(self, index: int, is_masked: bool, rng: np.random.Generator) -> GridSampler:
        planes, folds = self._read_random_crop(index, rng)
        planes = perturb_imaging(planes, rng)
        planes = add_random_mask(planes, rng) if is_masked else planes
        planes = planes.normalize_exposure(self.tuning.exposure)
        grid = compute_features(planes, ImageStatistics(self.min_contrasts), self.bank, self.tuning)
        return GridSampler(grid, folds, self.tuning)
