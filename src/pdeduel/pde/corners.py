"""Where a plane problem's solution may be singular, and how strongly."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pdeduel.pde.boundary import Curves, as_complex, as_points
from pdeduel.pde.domain import merge_points
from pdeduel.pde.problem import Problem


@dataclass(frozen=True, eq=False)
class Corners:
    """Points `x` (m, 2) at which u may behave like r^`exponent`, and where Dirichlet values `jump`."""

    x: np.ndarray
    exponent: np.ndarray
    jump: np.ndarray


def corners(problem: Problem) -> Corners:
    """The bends of the outline, the changes of condition, and the ends and bends of interfaces.

    The exponent is π/ω at a corner of angle ω, and half that where a Dirichlet condition meets another
    kind. At an interface it depends on the contrast, and 2/3 stands in for it.
    """
    domain = problem.domain
    curves, interfaces = domain.boundary, domain.interfaces.pieces
    if not (isinstance(curves, Curves) and isinstance(interfaces, Curves)):
        return Corners(np.empty((0, domain.dim)), np.empty(0), np.empty(0, dtype=bool))
    count = len(curves)
    after = np.arange(count)
    ends = as_points(np.concatenate([curves.start, curves.end]))
    before = np.empty(count, dtype=int)
    before[np.minimum(merge_points(ends, 2 * domain.tolerance)[count:], count - 1)] = after
    x, normals = curves.at(after, np.zeros((count, 1)))
    turn = np.angle(as_complex(normals) / as_complex(curves.at(before, np.ones((count, 1)))[1]))
    owner = np.full(count, -1)
    for i, condition in enumerate(problem.conditions):
        owner[condition.pieces] = i
    # Values are taken a hair along each side: an expression may jump, or have no value, at the corner.
    sides = [(after, 1e-9), (before, 1 - 1e-9), (after, 0.5)]
    this, that, middle = (problem.dirichlet(curves.at(p, np.full((count, 1), t))[0], p) for p, t in sides)
    values = np.concatenate([this, middle])
    values = values[np.isfinite(values)]
    jump = abs(this - that) > 1e-4 * np.ptp(values) + 1e-8 * abs(values).max() if values.size else turn > 9
    exponent = np.pi / (np.pi - turn) / np.where(np.isnan(this) != np.isnan(that), 2, 1)
    keep = (abs(turn) > 1e-6) | (owner != owner[before]) | jump
    joints = _joints(interfaces, domain.tolerance)
    return Corners(
        np.concatenate([x[keep], joints]),
        np.r_[np.where(jump, 0.5, exponent)[keep], np.full(len(joints), 2 / 3)],
        np.r_[jump[keep], np.zeros(len(joints), dtype=bool)],
    )


def _joints(interfaces: Curves, tolerance: float) -> np.ndarray:
    """The ends of pieces, except where one runs smoothly on into another."""
    piece = np.tile(np.arange(len(interfaces)), 2)
    x, normals = interfaces.at(piece, np.repeat([0.0, 1.0], len(interfaces))[:, None])
    first = merge_points(x, 2 * tolerance)
    bent = abs((as_complex(normals) / as_complex(normals[first])).imag) > 1e-6
    return x[np.unique(first[bent | (np.bincount(first)[first] != 2)])]
