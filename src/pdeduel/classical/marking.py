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
_FIRST_DEPTH = 9  # a corner's share of the error is halved this often before the first solve,
_FIRST_CELLS = 1000  # as far as about this many new cells allow


def graded(mesh: Mesh, corners: Corners) -> Mesh:
    """A first grading into the corners, so that a plain polygon is close to right after one solve."""
    exponents = _exponents(mesh, corners)[mesh.cells]
    halvings = _FIRST_DEPTH / exponents
    halvings = np.floor(halvings * min(1, _FIRST_CELLS / (halvings.sum() or 1)))
    limits = np.where(halvings, mesh.volumes[:, None] / 2**halvings, np.inf)
    if (
        sharp := exponents < 0.9
    ).any():  # however many corners there are, none gets cells far above the usual
        limits[sharp] = np.minimum(limits[sharp], np.median(mesh.volumes[sharp.any(1)]))
    mesh = _refined(mesh, np.zeros(len(mesh.cells)), mesh.cells, limits)
    # Bisection alone leaves rings that are too coarse about a sharp corner.
    return mesh.subdivided() if sharp.any() and len(mesh.cells) < _FIRST_CELLS / 2 else mesh


@dataclass(frozen=True, eq=False)
class Indicator:
    """`errors` (m,) is ∫|∇(uₕ − its interpolant of one degree less)|² on each cell: more than uₕ's own error.

    `relative` is the root of their sum over ∫|∇uₕ|², and `exponents` has the λ of r^λ at each vertex.
    """

    mesh: Mesh
    degree: int
    errors: np.ndarray
    exponents: np.ndarray
    relative: float

    @classmethod
    def of(cls, field: Field, corners: Corners) -> Indicator:
        mesh, degree = field.space.mesh, field.space.degree
        values, scale = field.on(slice(None)), mesh.volumes ** (1 - 2 / mesh.dim)
        if corners.jump.any():
            # The energy about a jump in Dirichlet values is infinite: undamped, it would take every cell.
            distance = KDTree(corners.x[corners.jump]).query(mesh.points[mesh.cells].mean(1))[0]
            scale = scale * (distance / mesh.problem.domain.size) ** 2
        values = values - values[:, :1]
        top, whole = (((values @ _remainder(field.space.element, p)) ** 2).sum(1) for p in (degree - 1, 0))
        errors = scale * np.where(top > (_ROUND_OFF * abs(field.values).max()) ** 2, top, 0)
        relative = float(np.sqrt(errors.sum() / (scale @ whole or 1)))
        return cls(mesh, degree, errors, _exponents(mesh, corners), relative)

    def refined(self, growth: float) -> Mesh:
        """The mesh, about `growth` times as large, on which every cell should hold the same error."""
        if not self.errors.any():
            return self.mesh.subdivided()
        # Keeping the mesh conforming adds cells too: a fifth more, or on a rough outline twice as many.
        wanted = (growth - 1) * len(self.errors)
        finer = self._adding(wanted / 1.2)
        excess = (len(finer.cells) - len(self.errors)) / wanted
        return finer if excess < 1.25 else self._adding(wanted / 1.2 / excess)

    def _adding(self, extra: float) -> Mesh:
        """Halving a cell divides its error by 2^(2·degree/d + 1); halving it at a corner, by only 2^λ."""
        mesh, rate = self.mesh, 2 * self.degree / self.mesh.dim + 1
        tips, local = np.nonzero(self.exponents[mesh.cells] < self.degree)
        vertices, level = mesh.cells[tips, local], np.log2(self.errors + 1e-300)
        sharp = level[tips]
        # For the same error in ∇u, a large cell has more in u, which is what is scored.
        level, rate = level + np.log2(mesh.volumes / mesh.volumes.mean()) / 2, rate + 0.5

        def halvings(goal: float) -> tuple[np.ndarray, np.ndarray]:
            """How often to halve each cell, and each cell at its corner, to reach an error of 2^goal."""
            deep = np.ceil((sharp - goal) / self.exponents[vertices])
            return np.clip(np.ceil((level - goal) / rate), 0, 6), np.clip(deep, 0, 24)

        low, high = level.max() - 100, max(level.max(), sharp.max(initial=-999))
        for _ in range(12):
            cells, deep = halvings(goal := (low + high) / 2)
            added = (2**cells - 1).sum() + np.maximum(deep - cells[tips], 0).sum()
            low, high = (goal, high) if added > extra else (low, goal)
        cells, deep = halvings(low)
        return _refined(mesh, cells, vertices, np.where(deep, mesh.volumes[tips] / 2**deep, np.inf))


def _refined(mesh: Mesh, halvings: np.ndarray, vertices: np.ndarray, limits: np.ndarray) -> Mesh:
    """Halve each cell so often, and those at `vertices` down to their `limits`, but never into round-off."""
    smallest = (10 * mesh.problem.domain.tolerance) ** mesh.dim
    at_vertex = np.full(len(mesh.points), np.inf)
    np.minimum.at(at_vertex, vertices, limits)
    # The slack is for curved cells, whose halves are not quite equal.
    return mesh.refined(*(1.4 * np.maximum(v, smallest) for v in (mesh.volumes / 2**halvings, at_vertex)))


def _exponents(mesh: Mesh, corners: Corners) -> np.ndarray:
    """For each vertex, the λ of a singularity r^λ there; infinite at plain vertices."""
    exponents = np.full(len(mesh.points), np.inf)
    if len(corners.x):
        vertex = KDTree(mesh.points, balanced_tree=False).query(corners.x)[1]
        # Once its indicator is damped, a jump acts like λ = 1.
        np.minimum.at(exponents, vertex, np.where(corners.jump, 1, corners.exponent))
    return exponents


@cache
def _remainder(element: Lagrange, lower: int) -> np.ndarray:
    """R (n, n) with |values·R|² = ∫|∇(uₕ − its interpolant of degree `lower`)|² on a unit, regular cell."""
    bary, weights = simplex_rule(element.dim, 2 * element.degree)
    slopes = element.slopes(bary)
    if lower:
        coarse = lagrange(element.dim, lower)
        slopes = slopes - coarse.slopes(bary) @ element.values(coarse.nodes)
    along_edges = np.concatenate([slopes, np.diff(slopes, axis=1)], 1) * np.sqrt(weights)[:, None, None]
    return np.linalg.qr(along_edges.reshape(-1, slopes.shape[-1])).R.T
