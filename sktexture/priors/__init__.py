"""Spatial priors, which turn the probabilities of a pixel classifier into label maps."""

from ._base import BasePrior
from ._class_models import ClassModels, compute_fisher_directions
from ._context import ContextPrior
from ._node_network import NodeNetwork
from ._potts import PottsPrior
from ._potts_solver import compute_bounded_costs, solve_potts
from ._potts_tuning import PottsTuning

__all__ = [
    "BasePrior",
    "ClassModels",
    "ContextPrior",
    "NodeNetwork",
    "PottsPrior",
    "PottsTuning",
    "compute_bounded_costs",
    "compute_fisher_directions",
    "solve_potts",
]
