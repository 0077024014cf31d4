"""Where a mesh should be finer, and by how much: before a solve from its corners, and after it from u."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial import KDTree

from pdeduel.classical.lagrange import Lagrange, lagrange
from pdeduel.classical.space import Field
from pdeduel.pde import Mesh
from pdeduel.pde.corners import Corners
from pdeduel.pde.rules import simplex_rule

_ROUND_OFF = 1e-13


def graded(mesh: Mesh, corners: Corners) -> Mesh:
    return mesh


def _exponents(mesh: Mesh, corners: Corners) -> np.ndarray:
    """For each vertex, the λ of a singularity r^λ there; infinite at plain vertices."""
    exponents = np.full(len(mesh.points), np.inf)
    if len(corners.x):
        vertex = KDTree(mesh.points, balanced_tree=False).query(corners.x)[1]
        # A whole exponent leaves at worst a logarithm; a jump acts like 1 once its indicator is damped.
        np.minimum.at(exponents, vertex, np.where(corners.jump, 1, corners.exponent))
    return exponents


@dataclass(frozen=True, eq=False)
class Indicator:
    """`errors` (m,) estimates ∫|∇(u − uₕ)|² on each cell, and `relative` their root over that of ∫|∇uₕ|².

    A cell that touches a corner has that corner's part in `singular`, which falls only as fast as the
    `exponents` of its vertices allow.
    """

    mesh: Mesh
    degree: int
    errors: np.ndarray
    singular: np.ndarray
    exponents: np.ndarray
    relative: float

    @classmethod
    def of(cls, field: Field, corners: Corners) -> Indicator:
        """What uₕ loses when interpolated one and two degrees lower, extrapolated to what uₕ itself lacks."""
        mesh, degree = field.space.mesh, field.space.degree
        values, scale = field.on(slice(None)), mesh.volumes ** (1 - 2 / mesh.dim)
        if corners.jump.any():
            # The energy about a jump in Dirichlet values is infinite: undamped, it would take every cell.
            distance = KDTree(corners.x[corners.jump]).query(mesh.points[mesh.cells].mean(1))[0]
            scale = scale * (distance / mesh.problem.domain.size) ** 2
        noise = (_ROUND_OFF * abs(field.values).max()) ** 2
        values = values - values[:, :1]
        top, second, whole = (
            ((values @ _remainder(field.space.element, lower)) ** 2).sum(1)
            for lower in (degree - 1, degree - 2, 0)
        )
        top = np.where(top > noise, top, 0)
        errors = scale * top * np.minimum(top / (second + noise + 1e-300), 1)
        exponents = _exponents(mesh, corners)
        singular = np.where(exponents[mesh.cells].min(1) < degree, scale * top, 0)
        relative = np.sqrt((errors + singular).sum() / ((scale * whole).sum() or 1))
        return cls(mesh, degree, errors, singular, exponents, float(relative))

    def refined(self, growth: float) -> Mesh:
        """The mesh, about `growth` times as large, on which every cell should hold the same error."""
        mesh, rate = self.mesh, 2 * self.degree / self.mesh.dim + 1
        smallest = (10 * mesh.problem.domain.tolerance) ** mesh.dim
        if not self.errors.any():
            return mesh.refined(mesh.volumes / growth, np.empty(0))
        tips = np.flatnonzero(self.singular)
        vertex = mesh.cells[tips, self.exponents[mesh.cells[tips]].argmin(1)]
        with np.errstate(divide="ignore"):
            smooth, sharp = np.log2(self.errors), np.log2(self.singular[tips])
        room = np.maximum(np.floor(np.log2(mesh.volumes / smallest)), 0)

        def halvings(goal: float) -> tuple[np.ndarray, np.ndarray]:
            """How often to halve each cell, and each cell at its corner, to reach an error of 2^goal."""
            cells = np.clip(np.ceil((smooth - goal) / rate), 0, np.minimum(room, 6))
            return cells, np.clip(
                np.ceil((sharp - goal) / self.exponents[vertex]), 0, np.minimum(room[tips], 24)
            )

        low, high = smooth.max() - 120, max(smooth.max(), sharp.max(initial=-np.inf))
        for _ in range(14):
            cells, deep = halvings(goal := (low + high) / 2)
            added = _CLOSURE * (2**cells - 1).sum() + _RING * np.maximum(deep - cells[tips], 0).sum()
            low, high = (goal, high) if added > (growth - 1) * len(mesh.cells) else (low, goal)
        cells, deep = halvings(low)
        at_vertex = np.full(len(mesh.points), np.inf)
        np.minimum.at(at_vertex, vertex[deep > 0], (1.4 * mesh.volumes[tips] / 2**deep)[deep > 0])
        return mesh.refined(1.4 * mesh.volumes / 2**cells, at_vertex)


_CLOSURE = 1.2
_RING = 1.2


@cache
def _remainder(element: Lagrange, lower: int) -> np.ndarray:
    """R (n, n) with |values·R|² = ∫|∇(uₕ − its interpolant of degree `lower`)|² on a unit, regular cell."""
    bary, weights = simplex_rule(element.dim, 2 * element.degree)
    slopes = element.slopes(bary)
    if lower:
        coarse = lagrange(element.dim, lower)
        slopes = slopes - coarse.slopes(bary) @ element.values(coarse.nodes)
    along_edges = np.concatenate([slopes, np.diff(slopes, axis=1)], 1) * np.sqrt(weights)[:, None, None]
    return np.linalg.qr(along_edges.reshape(-1, slopes.shape[-1]), "r").T
