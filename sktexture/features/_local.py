"""The base class of steps that give a row for each pixel, computed tile by tile."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from itertools import batched, chain
from math import ceil, prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from .._utils import apply_to_row_chunks, iter_groups, map_parallel
from ..banks import Responses, Subbands
from ..exceptions import InputError, PythonHint
from ..images import Pixels, Tile, Tiling
from ..metadata import FeatureTable
from ._cache import CachedMeasurer
from ._step import FeatureStep

_MAX_TABLE_BYTES = 2**34


class _TileJob(NamedTuple):
    """A tile of one image, and the indices of the `Pixels` in it; None for all its pixels."""

    image_index: int
    tile: Tile
    rows: NDArray | None = None


def iter_tile_jobs(subbands: Subbands, tilings: list[Tiling]) -> Iterator[_TileJob]:
    """Yield every tile of the images, or those with sampled pixels. Each image has its tiling."""
    images = subbands.images
    if not isinstance(subbands.samples, Pixels):
        for index, image in enumerate(images):
            yield from (_TileJob(index, tile) for tile in tilings[index].make_tiles(image.shape))
        return
    coordinates = subbands.samples.coordinates
    for index, rows in iter_groups(coordinates[:, 0]):
        tiles = tilings[index].group_points(images[index].shape, coordinates[rows, 1:])
        yield from (_TileJob(index, tile, rows[inside]) for tile, inside in tiles)


class LocalFeatures(FeatureStep):
    """A subclass's `fit` sets ``stride_``, ``radius_``, ``alignment_`` and ``tile_size_``."""

    stride_: int
    radius_: int
    alignment_: int
    tile_size_: int

    @abstractmethod
    def _measure_tile(self, responses: Responses) -> list[NDArray]:
        """Return the feature maps of a tile, in the form that `_write_rows` and the cache take."""

    @abstractmethod
    def _write_rows(
        self, maps: list[NDArray], out: NDArray, rows: NDArray, *coordinates: NDArray
    ) -> None:
        """Write the features of the tile's pixels at `coordinates` to ``out[rows]``."""

    @property
    def tiling(self) -> Tiling:
        """The tile size, halo and alignment with which tiles reproduce the untiled features."""
        return Tiling(self.tile_size_, self.radius_, self.alignment_)

    def _get_option(self, name: str) -> Any:
        return getattr(self, name)

    def _fit_input(self, X: Any, y: Any) -> Subbands:
        subbands = super()._fit_input(X, y)
        if y is not None and not isinstance(subbands.samples, Pixels):
            hint = PythonHint(
                " Use TextureSegmenter or labeled_pixels with label maps, or describe whole images."
            )
            raise InputError(
                t"Got one label for each image, but {type(self).__name__} gives a row for each "
                t"pixel.{hint}"
            )
        return subbands

    def transform(self, X: Any) -> NDArray:
        """Describe each pixel by one row.

        Parameters
        ----------
        X : Pixels, batch of images, or Subbands of either
            Images stand for all their pixels, in row-major order.

        Returns
        -------
        ndarray of shape (n_pixels, n_features), float32
        """
        subbands, metadata = self._check_input(X), self.get_feature_metadata()
        recorder = subbands.samples.recorder if isinstance(subbands.samples, Pixels) else None
        if recorder is None:
            return FeatureTable(self._compute_table(subbands), metadata)
        if self not in recorder.tables:
            recorder.tables[self] = FeatureTable(self._compute_table(subbands), metadata)
            # The table is shared, so a later in-place step must copy it.
            recorder.tables[self].flags.writeable = False
        return recorder.tables[self]

    def feature_maps(self, images: Any) -> list[NDArray]:
        """Return the features of every pixel, shaped like the images.

        Parameters
        ----------
        images : batch of images, or their Subbands
            Images pass through the bank that preceded this step in `fit`.

        Returns
        -------
        list of ndarray of shape (height, width, n_features), float32
            Pixels without data take the features of the data around them.
        """
        if not hasattr(self, "feature_names_"):
            return clone(self).fit(images).feature_maps(images)
        subbands = self._check_input(images)
        shapes = [image.shape for image in subbands.images]
        table = self._compute_table(Subbands(subbands.bank, subbands.images))
        tables = np.split(table, np.cumsum(list(map(prod, shapes)))[:-1])
        return [rows.reshape(*shape, -1) for rows, shape in zip(tables, shapes, strict=True)]

    def _compute_table(self, subbands: Subbands) -> NDArray:
        images, samples, bank = subbands.images, subbands.samples, subbands.bank
        starts = np.cumsum([0, *(prod(image.shape) for image in images)])
        n_rows = len(samples) if isinstance(samples, Pixels) else int(starts[-1])
        out = _allocate_table(n_rows, len(self.feature_names_))
        tilings = [Tiling(max(i.shape), 0) if i.is_tile else self.tiling for i in images]
        # Only tiles of equal shape can share a batch.
        jobs = sorted(iter_tile_jobs(subbands, tilings), key=lambda job: job.tile.shape)
        # Workers split the tiles between them, or else the bands of a single task.
        n_jobs, n_tasks = self._get_option("n_jobs"), ceil(len(jobs) / bank.batch_size)
        memory, n_band_jobs = self._get_option("memory"), n_jobs if n_tasks == 1 else 1
        measure = CachedMeasurer(self._measure_tile, bank, self, memory, n_band_jobs)
        tiles = (images[job.image_index].crop(job.tile.outer) for job in jobs)
        tasks = zip(batched(tiles, bank.batch_size, strict=False))
        results = chain.from_iterable(map_parallel(measure, tasks, n_tasks, n_jobs))
        for (index, tile, rows), maps in zip(jobs, results, strict=True):
            if isinstance(samples, Pixels) and rows is not None:
                points = samples.coordinates[rows, 1:].T
            else:
                points = np.mgrid[tile.core].reshape(len(tile.core), -1)
                rows = starts[index] + np.ravel_multi_index(points, images[index].shape)
            axes = zip(points, tile.origin, strict=True)
            coordinates = ((axis - corner).astype(np.int32) for axis, corner in axes)
            apply_to_row_chunks(partial(self._write_rows, maps, out), (rows, *coordinates), n_jobs)
        return out


def _allocate_table(n_rows: int, n_columns: int) -> NDArray:
    if (n_bytes := 4 * n_rows * n_columns) > _MAX_TABLE_BYTES:
        hint = PythonHint(
            " Use TextureSegmenter, which works by tiles, or labeled_pixels with max_samples."
        )
        raise InputError(
            t"{n_rows:,} pixels with {n_columns:,} features take {n_bytes / 1e9:.0f} GB; the limit "
            t"is {_MAX_TABLE_BYTES / 1e9:.0f} GB.{hint}"
        )
    return np.empty((n_rows, n_columns), np.float32)
