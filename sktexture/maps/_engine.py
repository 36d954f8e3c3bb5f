"""Tiled prediction of maps of any size from a pixel model."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from operator import add
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from .._utils import PerAxis, Region, broadcast_to_axes, check_number, map_axes, map_parallel
from ..images import ImageRef, Tiling
from ..models import reweight_probabilities
from ._label_maps import NO_CLASS
from ._pixel_model import ScoreGrid

# The predictions of stored models depend on this, so a change needs a new model format.
_CROPS_PER_AXIS = 4


class MapTile(NamedTuple):
    """The `values` of a map in one `region` of the image with `image_index`."""

    image_index: int
    region: Region
    values: Any


class TileModel(Protocol):
    """The model that `MapEngine` runs. `PixelModel` adapts any estimator of `Pixels` to it."""

    def get_layout(self, image: ImageRef) -> tuple[PerAxis, Tiling]:
        """Return the stride of the score grid and the tiling for `image`."""

    def count_scores(self, image: ImageRef) -> int:
        """Return the number of scores per pixel."""

    def adapt_to_image(self, image: ImageRef, regions: list[Region]) -> TileModel:
        """Return the model for the tiles of `image`, optionally adapted to the sample `regions`."""

    def score_tile(self, tile: ImageRef, stride: PerAxis) -> ScoreGrid:
        """Score the grid nodes of `tile`."""


def _sample_regions(shape: tuple[int, ...], max_lengths: tuple[int, ...]) -> list[Region]:
    """Return evenly spaced crops that cover at most `max_lengths` pixels along the axes."""

    def select_spans(length: int, max_length: int) -> list[slice]:
        if length <= max_length:
            return [slice(0, length)]
        radius = max(max_length // _CROPS_PER_AXIS // 2, 1)
        centers = (length * (2 * k + 1) // (2 * _CROPS_PER_AXIS) for k in range(_CROPS_PER_AXIS))
        return [slice(max(center - radius, 0), center + radius) for center in centers]

    return list(product(*map(select_spans, shape, max_lengths, strict=True)))


@dataclass(frozen=True)
class MapEngine:
    """Runs a model tile by tile, with bounded memory. The maps do not depend on the tiling.

    Attributes
    ----------
    model : TileModel
    prior : BasePrior, optional
        Fitted. Without one, the model's scores are interpolated between the nodes of its grid.
    tile_size : int, optional
        Overrides the size in the model's tiling.
    n_jobs : int, optional
    verbose : bool
        Whether to show a progress bar.
    class_weights : ndarray, optional
        Factors by which the class probabilities are multiplied before renormalisation.
    novelty : NoveltyModel, optional
        Flattens the scores where the input is novel. Class tiles become (classes, novelty) pairs.
    stride : int or tuple of int, optional
        Overrides the model's stride, if there is no prior.
    """

    model: TileModel
    prior: Any = None
    tile_size: int | None = None
    n_jobs: int | None = None
    verbose: bool = False
    class_weights: NDArray | None = None
    novelty: Any = None
    stride: PerAxis | None = None

    def iter_class_tiles(self, images: list[ImageRef]) -> Iterator[MapTile]:
        """Yield tiles of uint8 class indices, with `NO_CLASS` for missing pixels."""
        return self._iter_tiles(images, as_classes=True)

    def iter_score_tiles(self, images: list[ImageRef]) -> Iterator[MapTile]:
        """Yield tiles of float32 scores along a last axis, with NaN for missing pixels."""
        return self._iter_tiles(images, as_classes=False)

    def _iter_tiles(self, images: list[ImageRef], as_classes: bool) -> Iterator[MapTile]:
        stride, tiling = self.model.get_layout(images[0])
        # Adaptation uses the model's tile size, so that its result does not depend on `tile_size`.
        sample_shape = broadcast_to_axes(tiling.size, images[0].ndim)
        if self.tile_size is not None:
            size = check_number("tile_size", self.tile_size, 16, 2**16, integer=True)
            tiling = tiling._replace(size=size)
        stride = (self.stride or stride) if self.prior is None else self.prior.grid_stride(stride)
        window_tiling = (
            self.novelty.tuning.extend_tiling(tiling, stride) if self.novelty else tiling
        )
        if self.prior is not None:
            halo = map_axes(add, tiling.halo, self.prior.support_radius())
            tiling = tiling.merge_with(Tiling(tiling.size, halo, stride))
        tiles_by_image = [
            tiling.merge_with(window_tiling).make_tiles(image.shape) for image in images
        ]

        def iter_tasks() -> Iterator[tuple]:
            """Yield arguments for `_predict_tile`, each holding only the pixels of one tile."""
            for image, tiles in zip(images, tiles_by_image, strict=True):
                regions, state = _sample_regions(image.shape, sample_shape), None
                is_untiled = len(tiles) == len(regions) == 1
                model = self.model if is_untiled else self.model.adapt_to_image(image, regions)
                if self.prior is not None and not is_untiled:
                    state = self.prior.adapt(
                        model.score_tile(image.read_tile(r), stride) for r in regions
                    )
                settings = model, stride, is_untiled, state, as_classes
                yield from ((image.read_tile(tile.outer), tile.inner, *settings) for tile in tiles)

        cores = [(index, tile.core) for index, tiles in enumerate(tiles_by_image) for tile in tiles]
        tasks = iter_tasks()
        results = map_parallel(self._predict_tile, tasks, len(cores), self.n_jobs, self.verbose)
        for (index, core), values in zip(cores, results, strict=True):
            yield MapTile(index, core, values)

    def _predict_tile(
        self,
        tile: ImageRef,
        inner: Region,
        model: TileModel,
        stride: PerAxis,
        is_untiled: bool,
        state: Any,
        as_classes: bool,
    ) -> Any:
        fill_value = np.uint8(NO_CLASS) if as_classes else np.float32(np.nan)
        if (is_missing := tile.get_missing_mask()[inner]).all():
            score_axis = () if as_classes else (model.count_scores(tile),)
            blank = np.full(is_missing.shape + score_axis, fill_value)
            has_pairs = as_classes and self.novelty
            return (blank, np.full(blank.shape, np.nan, np.float32)) if has_pairs else blank
        grid = model.score_tile(tile, stride)._replace(is_whole_image=is_untiled)
        if self.prior is None:
            values = grid.interpolate(grid.scores, inner)
        else:
            state = self.prior.adapt([grid]) if is_untiled else state
            needs_scores = not as_classes or self.class_weights is not None
            predict = self.prior.predict_proba if needs_scores else self.prior.predict
            values = predict(grid, state)[inner]
        if self.class_weights is not None:
            values = reweight_probabilities(values, self.class_weights)
        if as_classes and values.ndim > tile.ndim:
            values = values.argmax(axis=-1)
        values = values.astype(fill_value.dtype)
        values[is_missing] = fill_value
        if self.novelty:
            novelty = self.novelty.compute_map(grid, inner)
            novelty[is_missing] = np.nan
            if as_classes:
                return values, novelty
            self.novelty.flatten_probabilities(values, novelty)
        return values


def check_float_maps(out: Any, images: list[ImageRef], *score_axis: int) -> list[Any] | None:
    """Validate the optional `out`: a float array or store of shape (*shape, *score_axis) per image."""
    if out is None:
        return None
    out, shapes = list(out), [(*image.shape, *score_axis) for image in images]
    actual = [(tuple(target.shape), np.dtype(target.dtype).kind) for target in out]
    if actual != [(shape, "f") for shape in shapes]:
        raise ValueError(f"out needs one array of floats for each image, with shapes {shapes}.")
    return out


def assemble_tiles(
    tiles: Iterable[MapTile],
    images: list[ImageRef],
    out: list[Any] | None = None,
    convert: Callable[[NDArray, Any], NDArray] = lambda values, dtype: values,
) -> list[Any]:
    """Write ``convert(values, dtype)`` of each tile into new arrays, or the arrays or stores `out`."""
    maps: list[Any] = [None] * len(images) if out is None else out
    for index, region, values in tiles:
        if maps[index] is None:
            maps[index] = np.empty(images[index].shape + values.shape[len(region) :], values.dtype)
        maps[index][region] = convert(values, maps[index].dtype)
    return maps


def average_tiles(tiles: Iterable[MapTile], image_count: int) -> NDArray:
    """Return the mean of each image's map without its NaN pixels, or NaN if it has no others."""
    sums, counts = np.zeros((2, image_count))
    for index, _, values in tiles:
        sums[index] += np.nansum(values, dtype=float)
        counts[index] += np.count_nonzero(~np.isnan(values))
    return sums / np.where(counts, counts, np.nan)
