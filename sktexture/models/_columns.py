"""Grouping a table's columns by scale, and selecting them by metadata or by name."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._utils import check_number, register_storable
from ..metadata import FeatureMetadata, warn_lost_metadata


@register_storable
@dataclass(frozen=True)
class ColumnSelector:
    """Selects the columns of a table by their `FeatureInfo`.

    Parameters
    ----------
    statistics, categories : tuple of str, optional
        The accepted values of ``statistic`` and of ``category``; any by default.
    invert : bool, default=False
        Select all other columns instead.
    """

    statistics: tuple[str, ...] | None = None
    categories: tuple[str, ...] | None = None
    invert: bool = False

    def get_mask(self, metadata: FeatureMetadata) -> NDArray:
        """Return a mask of the selected columns."""
        criteria = {"statistic": self.statistics, "category": self.categories}
        mask = metadata.get_mask(**{k: v for k, v in criteria.items() if v is not None})
        return ~mask if self.invert else mask


def find_scale_blocks(metadata: FeatureMetadata, n_scales: int | None, required: bool) -> NDArray:
    """Return each scale's column indices, of shape (n_scales, n_columns_per_scale).

    Without a usable layout, return all columns as one block. That warns, unless blocks are not
    `required` and the metadata declares that the table has none.
    """
    columns = np.arange(len(metadata))
    if n_scales is not None:
        n_scales = check_number("n_scales", n_scales, 1, 1000, integer=True)
        if n_scales > 1 and (len(columns) % n_scales or len(columns) == n_scales):
            raise ValueError(
                f"Got {len(columns)} columns, which do not form n_scales={n_scales} equal blocks of "
                "a scale column and its features."
            )
        return columns.reshape(n_scales, -1)[:, 1:] if n_scales > 1 else columns[None]
    blocks: dict[float | None, list[int]] = {}
    for column, info in enumerate(metadata):
        if info.statistic != "scale":
            blocks.setdefault(info.scale_block, []).append(column)
    common = blocks.pop(None, [])
    if len({tuple(metadata[i].statistic for i in block) for block in blocks.values()}) == 1:
        return np.array([block + common for block in blocks.values()])
    if required or blocks or metadata.get_mask(state="missing").any():
        warn_lost_metadata(
            "its columns form no equal blocks of scales, and are treated as one scale",
            "Move the transformer after this step, or pass n_scales.",
        )
    return columns[None]


def select_columns(
    blocks: NDArray, metadata: FeatureMetadata, columns: ColumnSelector | str | None, required: bool
) -> NDArray:
    """Restrict each block to the columns that a selector or a regular expression accepts.

    If the metadata is lost, warn and keep all columns if some are `required`, or else none.
    """
    if columns is None:
        return blocks
    if isinstance(columns, ColumnSelector):
        mask, is_lost = columns.get_mask(metadata), all(c.state == "missing" for c in metadata)
    else:
        search = re.compile(columns).search
        mask, is_lost = np.array([bool(search(n)) for n in metadata.names]), not any(metadata.names)
    if is_lost:
        consequence = "all columns are used" if required else "a voter is omitted"
        warn_lost_metadata(
            f"columns cannot be selected, and {consequence}", "Remove the transformer."
        )
        return blocks if required else blocks[:, :0]
    if required and not mask[blocks[0]].any():
        raise ValueError(f"Got columns={columns!r}, but no column matches it.")
    return blocks[:, mask[blocks[0]]]
