"""Boundary conditions, and the two ways to fix a free constant. The normal n points out of the domain."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pdeduel.pde.boundary import Boundary
from pdeduel.pde.expression import Expression


@dataclass(frozen=True, eq=False)
class Condition:
    """a u + b ∂u/∂n = g on `boundary`, which is `domain.boundary[pieces]`.

    For the kind "flux", b is to be multiplied by k; `Problem.robin` gives all three with that done.
    A "dirichlet" condition has a = 1 and b = 0, however it was written, and no other has b = 0.
    """

    name: str
    kind: Literal["dirichlet", "neumann", "flux", "robin"]
    on: tuple[str, ...]
    pieces: np.ndarray
    boundary: Boundary
    a: Expression
    b: Expression
    g: Expression


@dataclass(frozen=True, eq=False)
class Periodic:
    """u and its flux at a point x of `boundary` equal those at x + `shift`, which lies on `far_pieces`."""

    name: str
    on: tuple[str, str]
    pieces: np.ndarray
    far_pieces: np.ndarray
    boundary: Boundary
    shift: np.ndarray


@dataclass(frozen=True, eq=False)
class Pin:
    """u(at) = value."""

    name: str
    at: np.ndarray
    value: float


@dataclass(frozen=True, eq=False)
class Mean:
    """The average of u over the domain is `value`."""

    name: str
    value: float
