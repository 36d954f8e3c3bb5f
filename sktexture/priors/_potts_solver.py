"""Approximate energy minimization for Potts models on N-dimensional grids."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from .._compile import compile_kernel
from .._compile.simd import LANES, load, minimum, reduce_min, store
from .._utils import round_up

# The cost of the padding classes that fill the last vector.
_PADDING_COST = 1e9


def list_edge_offsets(ndim: int) -> list[tuple[int, ...]]:
    """Return the offsets of the neighbors that follow a node in C order: 4 in 2-D, 13 in 3-D."""
    return [offset for offset in product((-1, 0, 1), repeat=ndim) if offset > (0,) * ndim]


DIRECTIONS = list_edge_offsets(2)


def compute_bounded_costs(probabilities: NDArray, max_log_odds: float) -> NDArray:
    """Return negative log probabilities in 0..1. The bound limits the effect of confident errors."""
    return (np.log(probabilities + np.exp(-max_log_odds)) / -max_log_odds).astype(np.float32)


@compile_kernel
def _pass_messages(
    costs: NDArray,
    directions: tuple[int, ...],
    forward_edges: NDArray,
    backward_edges: NDArray,
    weights: NDArray,
    is_backward: bool,
    messages: NDArray,
    beliefs: NDArray,
) -> None:
    """Run one sweep of sequential tree-reweighted message passing (Kolmogorov, 2006).

    Each edge stores one message. The length of the tuple `directions` is a compile-time constant,
    so the loops over a node's edges are unrolled.
    """
    (n_nodes, width), n_directions = costs.shape, len(directions)
    for count in range(n_nodes):
        node = n_nodes - 1 - count if is_backward else count
        for k in range(0, width, LANES):
            belief = load(costs, node * width + k)
            for d in range(n_directions):
                forward, backward = forward_edges[node, d], backward_edges[node, d]
                belief += load(messages, forward * width + k) + load(messages, backward * width + k)
            store(beliefs, node * width + k, belief)
        for d in range(n_directions):
            edge = backward_edges[node, d] if is_backward else forward_edges[node, d]
            min_message = np.float32(np.inf)
            for k in range(0, width, LANES):
                # One chain per direction passes through the node, and they split its belief.
                belief = load(beliefs, node * width + k) * (1 / n_directions)
                message = belief - load(messages, edge * width + k)
                store(messages, edge * width + k, message)
                min_message = min(min_message, reduce_min(message))
            for k in range(0, width, LANES):
                message = load(messages, edge * width + k) - min_message
                store(messages, edge * width + k, minimum(message, weights[edge]))


def solve_potts(
    costs: NDArray,
    mask: NDArray,
    weights: NDArray | float,
    n_rounds: int = 8,
    spacing: Sequence[float] | float = 1.0,
) -> NDArray:
    """Minimize the sum of the label costs and the weights of the edges between different labels.

    Parameters
    ----------
    costs : ndarray of shape (n_nodes, n_classes)
        The unary cost of each label.
    mask : ndarray of bool
        The grid, of any dimension. Its True elements are the nodes, in C order.
    weights : float or ndarray that broadcasts to (n_nodes, n_directions)
        The weight of the edge to each of `list_edge_offsets`. It is divided by the edge's length.
    n_rounds : int, default=8
        The number of forward and backward sweeps. A few rounds do not reach the minimum, but give
        more accurate maps than the minimum on mosaics.
    spacing : float or sequence of float, default=1
        The distance between adjacent nodes, for all axes or for each.

    Returns
    -------
    ndarray of shape (n_nodes,)
        The label of each node.
    """
    (n_nodes, n_classes), padded_mask = costs.shape, np.pad(mask, 1)
    offsets, positions = np.array(list_edge_offsets(mask.ndim)), np.flatnonzero(padded_mask)
    nodes = np.full(padded_mask.size, -1, np.int32)
    nodes[positions] = np.arange(n_nodes)
    shifts = offsets @ np.cumprod([1, *padded_mask.shape[:0:-1]])[::-1]
    successors, predecessors = (nodes[positions[:, None] + s] for s in (shifts, -shifts))
    # ``edges[node, d]`` leads forward in direction d. Absent edges map to a last one of weight 0.
    directions = np.arange(len(offsets), dtype=np.int32)
    edges = np.arange(n_nodes * len(offsets), dtype=np.int32).reshape(n_nodes, len(offsets))
    absent = np.int32(edges.size)
    forward = np.where(successors < 0, absent, edges)
    backward = np.where(predecessors < 0, absent, len(offsets) * predecessors + directions)
    weights = weights / np.linalg.norm(offsets * spacing, axis=1)
    weights = np.append(np.broadcast_to(weights, edges.shape), 0).astype(np.float32)
    padded = np.full((n_nodes, round_up(n_classes, LANES)), _PADDING_COST, np.float32)
    padded[:, :n_classes] = costs
    messages, beliefs = np.zeros((len(weights), padded.shape[1]), np.float32), np.empty_like(padded)
    graph = tuple(directions), forward, backward, weights
    for is_backward in (False, True) * n_rounds:
        _pass_messages(padded, *graph, is_backward, messages, beliefs)
    return beliefs.argmin(axis=1)
