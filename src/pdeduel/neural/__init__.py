"""Neural solvers: one trainer, composed of a network, a loss and an optimiser."""

from pdeduel.neural.collocation import Collocation
from pdeduel.neural.grids import GridFeatures
from pdeduel.neural.marquardt import LevenbergMarquardt
from pdeduel.neural.mlp import MLP
from pdeduel.neural.model import Model
from pdeduel.neural.optimisers import LBFGS, Adam
from pdeduel.neural.pinn import PINN
from pdeduel.neural.ritz import GridRitz, Ritz
from pdeduel.neural.ritz_lattice import LatticeRitz
from pdeduel.neural.trainer import train

__all__ = [
    "LBFGS",
    "MLP",
    "PINN",
    "Adam",
    "Collocation",
    "GridFeatures",
    "GridRitz",
    "LatticeRitz",
    "LevenbergMarquardt",
    "Model",
    "Ritz",
    "train",
]
