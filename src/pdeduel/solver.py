"""The contract between the harness and a contestant."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import TYPE_CHECKING, Protocol

import numpy as np

if TYPE_CHECKING:
    from pdeduel.pde import Problem

Function = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Solution:
    """One approximation of u. It need only stay valid until the solver that yielded it resumes.

    `u` and `laplacian` map float64 points (n, d) to (n,), and `grad` to (n, d). `dofs` counts the free
    unknowns or weights. `residual` is ‖Ax − b‖/‖b‖ of a linear system, and `losses` holds a trainer's
    current terms by name. `from_scratch` marks a rung of a ladder, which owes nothing to earlier solutions
    and so is charged only its own time.
    """

    u: Function
    dofs: int
    step: int | None = None
    grad: Function | None = None
    laplacian: Function | None = None
    residual: float | None = None
    losses: Mapping[str, float] = field(default_factory=dict)
    from_scratch: bool = False


Solutions = Generator[Solution, None, str | None]
"""Ever better solutions; the return value says why there are no more."""


class Solver(Protocol):
    """What a solver file calls `solver`.

    Optional attributes: `family` ("classical", "neural" or "hybrid"; default "neural"), `seeded` (default
    True), and `warm_up(problem)`, which runs off the clock, for compiling. The fields of a dataclass are
    its settings.
    """

    def __call__(self, problem: Problem, seed: int) -> Solutions: ...


class Unsupported(Exception):
    """The solver cannot take this problem. The message becomes the reason for the skip."""


class MissingPackage(Unsupported):
    """An optional package is absent: a skip that the accuracy gate shows and forgives."""


def require(module: str, install: str) -> ModuleType:
    """Import an optional package, or skip the solver with the command that installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingPackage(f"{error.name} is not installed: {install}") from None
