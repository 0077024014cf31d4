"""Classical PDE solvers against physics-informed neural networks, on one clock and one score."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pdeduel.api import load_problem as load_problem
    from pdeduel.api import run as run
    from pdeduel.api import solve as solve
    from pdeduel.errors import BadInput as BadInput
    from pdeduel.pde import Problem as Problem
    from pdeduel.pde import define_problem as define_problem
    from pdeduel.solver import Solution as Solution
    from pdeduel.solver import Solutions as Solutions
    from pdeduel.solver import Unsupported as Unsupported
    from pdeduel.solver import require as require

# Loaded on first use, so that `pdeduel --help` imports no numerical library.
_HOMES = {
    "api": ("load_problem", "run", "solve"),
    "errors": ("BadInput",),
    "pde": ("Problem", "define_problem"),
    "solver": ("Solution", "Solutions", "Unsupported", "require"),
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"pdeduel.{module}"), name)
    raise AttributeError(f"module 'pdeduel' has no attribute {name!r}")
