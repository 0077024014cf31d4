"""Finite differences on any plane domain with Dirichlet data: four neighbours, or six on the snowflake.

An arm that meets the boundary after a fraction θ of a step ends there, and weighs 1/θ. The matrix stays
symmetric, and u is second order.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from pdeduel.classical.constraints import dirichlet_values
from pdeduel.classical.linear import Solved, inverter, relative
from pdeduel.classical.multigrid import geometric
from pdeduel.pde import Lattice, Problem
from pdeduel.pde.boundary import as_points


@dataclass(frozen=True, eq=False)
class LatticeField:
    """Linear on the lattice's triangles, and a plane through the nearest known values in those that are cut.

    `values` holds every node's, NaN outside; `rim` holds rows (x, y, u) where lattice lines leave the domain.
    """

    lattice: Lattice
    values: np.ndarray
    rim: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self._planes(x)[:, 0]

    def grad(self, x: np.ndarray) -> np.ndarray:
        return self._planes(x)[:, 1:]

    def _planes(self, x: np.ndarray) -> np.ndarray:
        """u and ∇u, (n, 3)."""
        lattice, width = self.lattice, self.lattice.shape[1]
        spot = lattice.coordinates(x)
        cell = np.clip(np.floor(spot), 0, np.array(lattice.shape) - 2).astype(int)
        upper = ((spot - cell).sum(1) > 1)[:, None]
        corner, sign = cell + upper, 1 - 2 * upper
        u = self.values[(corner @ [width, 1])[:, None] + sign * [0, width, 1]]
        slopes = sign * (u[:, 1:] - u[:, :1])
        # A point on a triangle's edge needs no value at the third corner.
        t = sign * (spot - corner)
        weights = np.column_stack([1 - t.sum(1), t])
        value = np.where(abs(weights) < 1e-9, 0, weights * u).sum(1)
        planes = np.column_stack([value, slopes @ np.linalg.inv(as_points(np.array(lattice.axes))).T])
        cut = np.isnan(planes).any(1)
        if cut.any():
            planes[cut] = np.where(np.isnan(planes[cut]), self._fitted(x[cut]), planes[cut])
        return planes

    def _fitted(self, x: np.ndarray) -> np.ndarray:
        tree, values = self._cloud
        near = tree.query(x, range(1, min(9, len(values)) + 1))[1]
        offsets = (tree.data[near] - x[:, None]) / self.lattice.spacing
        design = np.concatenate([np.ones((*near.shape, 1)), offsets], 2)
        weighted = design.transpose(0, 2, 1) / (0.05 + (offsets**2).sum(2)[:, None]) ** 2
        fit = np.linalg.solve(weighted @ design + np.diag([0, 1e-11, 1e-11]), weighted @ values[near, None])
        return fit[..., 0] / [1, self.lattice.spacing, self.lattice.spacing]

    @cached_property
    def _cloud(self) -> tuple[KDTree, np.ndarray]:
        """The known values within two steps of the outside."""
        outside = near = np.isnan(self.values)
        for stride in (1, 1, *[self.lattice.shape[1]] * 2):
            near = near | np.roll(near, stride) | np.roll(near, -stride)
        nodes = np.union1d(np.flatnonzero(near & ~outside), self.lattice.on_boundary[0])
        points = np.concatenate([self.lattice.points(nodes), self.rim[:, :2]])
        return KDTree(points), np.r_[self.values[nodes], self.rim[:, 2]]


def solve_on_lattice(problem: Problem, lattice: Lattice) -> tuple[LatticeField, Solved]:
    values = np.full(lattice.shape[0] * lattice.shape[1], np.nan)
    nodes, pieces = lattice.on_boundary
    values[nodes] = dirichlet_values(problem, lattice.points(nodes), pieces)
    ends = [dirichlet_values(problem, cuts.x, cuts.piece) for cuts in lattice.crossings]
    matrix, rhs = _system(problem, lattice, values, ends)
    uniform = problem.coercive and problem.k.constant is not None
    nearly = partial(geometric, *np.divmod(lattice.interior, lattice.shape[1])) if uniform else None
    inner = inverter(problem, nearly=nearly)(matrix)(rhs)
    solved = Solved(inner, len(inner), relative(matrix @ inner - rhs, rhs))
    values[lattice.interior] = solved.values
    rim = [np.column_stack([c.x, u])[c.fraction > 0] for c, u in zip(lattice.crossings, ends, strict=True)]
    return LatticeField(lattice, values, np.concatenate(rim)), solved


def _system(
    problem: Problem, lattice: Lattice, values: np.ndarray, ends: list[np.ndarray]
) -> tuple[sparse.csr_array, np.ndarray]:
    """The equations at interior nodes, times h², given u at boundary nodes and at the crossings."""
    nodes, h, count = lattice.interior, lattice.spacing, len(lattice.interior)
    number = np.full(len(values), -1, dtype=np.int32)
    number[nodes] = np.arange(count)
    x = lattice.points(nodes)
    share = 2 / len(lattice.steps)  # Δu is this much of the sum of the second differences
    rhs = h**2 * problem.f(x)
    bands = {0: (h**2 * problem.c(x), number[nodes])}
    for step, cuts, end in zip(lattice.steps, lattice.crossings, ends, strict=True):
        arm, stride = as_points(np.dot(step, lattice.axes)), lattice.stride(step)
        reach, far = {}, {}
        ahead, behind = (cuts.node, cuts.fraction), (cuts.node + stride, 1 - cuts.fraction)
        for sign, (start, fraction) in ((1, ahead), (-1, behind)):
            order = np.flatnonzero((number[start] >= 0) & (fraction > 0) & (fraction < 1))
            order = order[np.argsort(fraction[order])]
            rows, first = np.unique(number[start[order]], return_index=True)
            reach[sign], far[sign] = np.ones(count), (rows, end[order[first]])
            reach[sign][rows] = fraction[order[first]]
        drift = 0 if problem.symmetric else problem.b(x) @ arm / (reach[1] + reach[-1])
        for sign, (rows, data) in far.items():
            k = problem.k.constant or problem.k(x + np.outer(reach[sign] * sign / 2, arm))
            weight = share * (k / reach[sign] - sign * drift)
            columns = number[nodes + sign * stride]
            columns[rows] = -1
            short = np.flatnonzero(columns < 0)
            known = values[nodes[short] + sign * stride]
            known[np.searchsorted(short, rows)] = data
            rhs[short] += weight[short] * known
            bands[0][0][:] += weight
            bands[sign * stride] = (-weight, columns)
    weights, columns = (np.stack([bands[stride][i] for stride in sorted(bands)], 1) for i in (0, 1))
    present = columns >= 0
    starts = np.r_[0, np.cumsum(sum(band[1] >= 0 for band in bands.values()))].astype(np.int32)
    return sparse.csr_array((weights[present], columns[present], starts), (count, count)), rhs
