"""Continuous piecewise polynomials on a mesh: their numbering, and their values at any point."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from pdeduel.classical.lagrange import Lagrange, compositions, lagrange
from pdeduel.pde import Mesh
from pdeduel.pde.mesh import determinant
from pdeduel.pde.rules import simplex_rule

_BATCH = 8192  # points or candidate cells handled at once, to stay in the cache


@dataclass(frozen=True, eq=False)
class Space:
    """Cells on circles are isoparametric: mapped by the same polynomials that u is made of."""

    mesh: Mesh
    degree: int
    _located: list[tuple[np.ndarray, ...]] = field(default_factory=list, init=False, repr=False)

    @property
    def element(self) -> Lagrange:
        return lagrange(self.mesh.dim, self.degree)

    @cached_property
    def curved(self) -> np.ndarray:
        return self.mesh.curved & (self.degree > 1)

    @cached_property
    def dofs(self) -> np.ndarray:
        """The number (m, n) of each cell's nodes. Those inside cells come last."""
        cells, vertices = self.mesh.cells, len(self.mesh.points)
        blocks, first = [cells], vertices
        for size in range(2, min(self.degree, self.mesh.dim + 1) + 1):
            inner = compositions(self.degree, size)
            if size > self.mesh.dim:
                blocks.append(first + np.arange(len(cells) * len(inner)))
                break
            # Neighbours agree on a shared edge or face by ranking its vertices by their global numbers.
            part = cells[:, self.element.parts(size)].astype(np.int64)
            rank = sum(part > part[..., i, None] for i in range(size))
            unique, number = np.unique((part * vertices**rank).sum(-1), return_inverse=True)
            position = np.zeros(self.degree**size, dtype=int)
            position[inner @ self.degree ** np.arange(size)] = np.arange(len(inner))
            within = position[self.degree**rank @ inner.T]
            blocks.append(first + number.reshape(len(cells), -1, 1) * len(inner) + within)
            first += len(unique) * len(inner)
        return np.concatenate([block.reshape(len(cells), -1) for block in blocks], 1, dtype=np.int32)

    def geometry(self, cells: np.ndarray, bary: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points (m, q, d) and Jacobians (m, q, d, d) at `bary` (q, d + 1); q is 1 where all are straight."""
        mesh, element = self.mesh, self.element
        if not self.curved[cells].any():
            return bary @ mesh.points[mesh.cells[cells]], mesh.jacobians[cells, None]
        nodes = mesh.place(cells, element.nodes)
        slopes = np.tensordot(nodes - nodes[:, :1], element.slopes(bary), (1, 2))
        return element.values(bary) @ nodes, slopes.transpose(0, 2, 1, 3)

    def locate(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's cell and barycentric coordinates. A point outside gets the cell it misses least."""
        for points, cell, bary in self._located:  # ∇u is mostly wanted where u just was
            if np.array_equal(x, points):
                return cell, bary
        cell, bary = np.zeros(len(x), dtype=int), np.zeros((len(x), self.mesh.dim + 1))
        depth = np.full(len(x), -np.inf)
        for tried, count, slack in ((0, 1, 0), (1, 4, 1e-9), (4, 16, 1e-9), (16, 96, 1e-9), (96, 1024, 0.1)):
            ranks = list(range(tried + 1, min(count, len(self.mesh.cells)) + 1))
            lost = np.flatnonzero(depth < -slack)
            for batch in batches(lost, 4 * _BATCH // len(ranks)) if ranks else ():
                near = self._centres.query(x[batch], ranks)[1].ravel()
                found = self._barycentric(near, np.repeat(x[batch], len(ranks), 0))
                inside = found.min(1)
                best = inside.reshape(len(batch), -1).argmax(1) + np.arange(len(batch)) * len(ranks)
                better = inside[best] > depth[batch]
                best, batch = best[better], batch[better]
                cell[batch], bary[batch], depth[batch] = near[best], found[best], inside[best]
        self._located[:] = [(np.array(x), cell, bary)]
        return cell, bary

    @cached_property
    def _centres(self) -> KDTree:
        return KDTree(self.mesh.points[self.mesh.cells].mean(1), balanced_tree=False)

    def _barycentric(self, cells: np.ndarray, x: np.ndarray) -> np.ndarray:
        def step(jacobians: np.ndarray, miss: np.ndarray) -> np.ndarray:
            move = np.einsum("mij,mj->mi", inverse(jacobians), miss)
            return np.column_stack([-move.sum(1), move])

        bary = step(self.mesh.jacobians[cells], x - self.mesh.points[self.mesh.cells[cells, 0]])
        bary[:, 0] += 1
        bent = np.flatnonzero(self.curved[cells] & (bary.min(1) > -0.5))
        nodes = self.mesh.place(cells[bent], self.element.nodes) - x[bent, None]
        for _ in range(8):  # Newton's method
            if not bent.size:
                break
            miss = np.einsum("mn,mnd->md", self.element.values(bary[bent]), nodes)
            change = step((self.element.slopes(bary[bent]) @ nodes).transpose(0, 2, 1), miss)
            bary[bent] -= change
            going = (abs(change).max(1) > 1e-8) & (bary[bent].min(1) > -1)
            bent, nodes = bent[going], nodes[going]
        return bary


@dataclass(frozen=True, eq=False)
class Field:
    """A member of a space, given by its values at the nodes."""

    space: Space
    values: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        u, (cell, bary) = np.empty(len(x)), self.space.locate(x)
        for i in batches(np.arange(len(x)), _BATCH):
            u[i] = np.einsum("mn,mn->m", self.space.element.values(bary[i]), self.on(cell[i]))
        return u

    def grad(self, x: np.ndarray) -> np.ndarray:
        space, mesh = self.space, self.space.mesh
        grad, (cell, bary) = np.empty(x.shape), space.locate(x)
        for i in batches(np.arange(len(x)), _BATCH):
            slopes, jacobians = space.element.slopes(bary[i]), mesh.jacobians[cell[i]]
            bent = space.curved[cell[i]]
            nodes = mesh.place(cell[i][bent], space.element.nodes)
            jacobians[bent] = (slopes[bent] @ (nodes - nodes[:, :1])).transpose(0, 2, 1)
            local = self.on(cell[i])
            along = np.einsum("man,mn->ma", slopes, local - local[:, :1])
            grad[i] = np.einsum("ma,mad->md", along, inverse(jacobians))
        return grad

    def on(self, cells: np.ndarray | slice) -> np.ndarray:
        """The values (m, n) at these cells' nodes."""
        return self.values[self.space.dofs[cells]]

    def mean(self) -> float:
        space, total, measure = self.space, 0.0, 0.0
        bary, weights = simplex_rule(space.mesh.dim, 2 * space.degree)
        for cells in batches(np.argsort(space.curved), _BATCH):
            density = abs(determinant(space.geometry(cells, bary)[1])) * weights
            total += (self.on(cells) @ space.element.values(bary).T * density).sum()
            measure += density.sum()
        return total / measure


def batches(items: np.ndarray, size: int) -> list[np.ndarray]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def inverse(matrices: np.ndarray) -> np.ndarray:
    if matrices.shape[-1] != 2:
        return np.linalg.inv(matrices)
    adjugate = np.swapaxes(matrices[..., ::-1, ::-1], -1, -2) * [[1, -1], [-1, 1]]
    return adjugate / determinant(matrices)[..., None, None]
