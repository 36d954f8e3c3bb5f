from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sktexture.priors._potts_solver import list_edge_offsets, solve_potts


def minimize_by_brute_force(costs, mask, weights, spacing=1):
    candidates = np.array(list(product(range(costs.shape[1]), repeat=len(costs))))
    energy, coordinates = costs[np.arange(len(costs)), candidates].sum(axis=1), np.argwhere(mask)
    for first, second in combinations(range(len(costs)), 2):
        offset = coordinates[second] - coordinates[first]
        if abs(offset).max() == 1:
            weight = weights[first, list_edge_offsets(mask.ndim).index(tuple(offset))]
            differs = candidates[:, first] != candidates[:, second]
            energy += differs * weight / np.linalg.norm(offset * spacing)
    return candidates[energy.argmin()]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(
    ("shape", "spacing", "max_weight"), [((4, 4), 1, 0.25), ((3, 2, 3), (2.5, 1, 0.7), 0.2)]
)
def test_two_classes_on_a_masked_grid_reach_the_minimum(seed, shape, spacing, max_weight):
    rng = np.random.default_rng(seed)
    mask = rng.permutation(np.prod(shape)).reshape(shape) < 13
    costs, weights = rng.random((13, 2)), rng.uniform(0, max_weight, (13, 3 ** len(shape) // 2))
    labels = solve_potts(costs, mask, weights, n_rounds=100, spacing=spacing)
    assert_array_equal(labels, minimize_by_brute_force(costs, mask, weights, spacing))


@pytest.mark.parametrize("seed", range(5))
def test_more_classes_than_simd_lanes_reach_the_minimum_on_a_chain(seed):
    rng = np.random.default_rng(seed)
    mask, costs, weights = np.eye(3, dtype=bool), rng.random((3, 40)), rng.random((3, 4)) / 2
    labels = solve_potts(costs, mask, weights, n_rounds=100)
    assert_array_equal(labels, minimize_by_brute_force(costs, mask, weights))
