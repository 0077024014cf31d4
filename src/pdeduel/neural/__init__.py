"""Neural solvers: one trainer, composed of a network, a loss and an optimiser."""

from pdeduel.neural.mlp import MLP
from pdeduel.neural.model import Model
from pdeduel.neural.optimisers import Adam
from pdeduel.neural.trainer import train

__all__ = ["MLP", "Adam", "Model", "train"]
