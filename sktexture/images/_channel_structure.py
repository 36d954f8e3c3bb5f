"""How much each channel differs from stationary white noise, estimated from small blocks."""

import numpy as np
from numpy.typing import NDArray

BLOCK_SIDE = 4
# The factors that bring the three correlations in `_measure_structure` to one scale. Two regions of
# white noise whose standard deviations are in the ratio 2:1 score about 1.
_CORRELATION_GAINS = np.array([1, 4, 8])
# Each correlation is reduced by this value over the root of the block count: about 3 standard errors.
_SAMPLING_ERRORS = np.array([0.9, 1.4, 0.6])
# Values are clipped to this many standard deviations, which limits the effect of hot pixels.
_MAX_SCORE = 10
# A channel with at least this fraction of the best channel's structure has a relevance of 1.
_FULL_RELEVANCE_RATIO = 0.7
# Added to the structure of all channels, so that they are equally relevant if none has any.
_MIN_STRUCTURE = 0.01


def _correlate_rows(blocks: NDArray, lag: int) -> float:
    return np.mean(blocks[:, lag:] * blocks[:, :-lag])


def _compute_intraclass_correlation(groups: NDArray) -> float:
    """Return the correlation between two values in the same row of `groups`."""
    size, variance = groups.shape[1], groups.var()
    return (size * groups.mean(axis=1).var() - variance) / ((size - 1) * variance + 1e-12)


def _measure_structure(blocks: NDArray) -> float:
    """Return a score from 0, for stationary white noise, to 1, for the blocks of one channel."""
    blocks = blocks[~np.isnan(blocks).any(axis=(1, 2))].clip(-_MAX_SCORE, _MAX_SCORE)
    if not len(blocks) or not (std := blocks.std()):
        return np.nan
    blocks, correlations = (blocks - blocks.mean()) / std, []
    for oriented in (blocks, blocks.swapaxes(1, 2)):
        adjacent, distant = _correlate_rows(oriented, 1), _correlate_rows(oriented, 2)
        # The pairs are disjoint, so their differences are independent in white noise.
        energy = abs(oriented[:, ::2] - oriented[:, 1::2]).reshape(len(blocks), -1)
        # These respond to regions and edges, to fine texture, and to a varying local contrast.
        correlations.append([adjacent, adjacent - distant, _compute_intraclass_correlation(energy)])
    significant = np.abs(correlations) - _SAMPLING_ERRORS / np.sqrt(len(blocks))
    return np.clip(np.max(significant * _CORRELATION_GAINS), 0, 1)


def estimate_relevance(blocks: NDArray) -> NDArray:
    """Return each channel's spatial structure relative to the best channel's, in (0, 1].

    `blocks` has shape (n_channels, n_blocks, BLOCK_SIDE, BLOCK_SIDE), is standardised, and is NaN
    where data is missing. A channel without a complete, varying sample has a relevance of 1.
    """
    structure = np.array([_measure_structure(channel) for channel in blocks])
    reference = _FULL_RELEVANCE_RATIO * np.fmax.reduce(structure)
    return np.fmin((structure + _MIN_STRUCTURE) / (reference + _MIN_STRUCTURE), 1)
