"""Simplex meshes that know which of their facets lie on the boundary or on an interface."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from pdeduel.pde.boundary import Curves, as_complex, as_points
from pdeduel.pde.problem import Problem

FLATTEST_ARC = 5e-4  # radians


@dataclass(frozen=True, eq=False)
class Mesh:
    """`points` (n, d), `cells` (m, d + 1), and each cell's `material` (m,).

    `labels` (m, d + 1) describes the facet opposite each vertex: the index of its piece of
    `domain.boundary`; or that length plus the index of its piece of interface; or else −1.
    Triangles run anticlockwise, and are next bisected on the edge opposite their first vertex.
    """

    problem: Problem
    points: np.ndarray
    cells: np.ndarray
    material: np.ndarray
    labels: np.ndarray

    @property
    def dim(self) -> int:
        return self.points.shape[1]

    @cached_property
    def jacobians(self) -> np.ndarray:
        """∂x/∂ξ (m, d, d) of the straight cells."""
        corners = self.points[self.cells]
        return (corners[:, 1:] - corners[:, :1]).transpose(0, 2, 1)

    @cached_property
    def volumes(self) -> np.ndarray:
        """The measures of the straight cells."""
        return abs(determinant(self.jacobians)) / math.factorial(self.dim)

    def facets(self, pieces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The facets on the given pieces, as the cell and the local index of the opposite vertex."""
        cell, local = self._labelled
        here = np.isin(self.labels[cell, local], pieces)
        return cell[here], local[here]

    @cached_property
    def _labelled(self) -> tuple[np.ndarray, ...]:
        return np.nonzero(self.labels >= 0)

    @cached_property
    def sweeps(self) -> np.ndarray | None:
        """The angle (m, 3) through which each edge turns, or None if all are straight."""
        domain = self.problem.domain
        boundary, interfaces = domain.boundary, domain.interfaces.pieces
        if not (isinstance(boundary, Curves) and isinstance(interfaces, Curves)):
            return None
        if not (boundary.sweep.any() or interfaces.sweep.any()):
            return None
        curves = Curves.join([boundary, interfaces])
        cell, local = self.facets(np.flatnonzero(curves.sweep))
        center = curves.center[self.labels[cell, local]]
        start, end = (as_complex(self.points[self.cells[cell, (local + i) % 3]]) - center for i in (1, 2))
        sweeps = np.zeros(self.cells.shape)
        turn = np.angle(end / start)
        # An arc that hardly leaves its chord is taken as straight, or the slivers in a cusp would fold over.
        sweeps[cell, local] = np.where(abs(turn) > FLATTEST_ARC, turn, 0)
        return sweeps

    @cached_property
    def curved(self) -> np.ndarray:
        """Which cells have an edge on a circle."""
        return np.zeros(len(self.cells), dtype=bool) if self.sweeps is None else np.any(self.sweeps, axis=1)

    def place(self, cells: np.ndarray, bary: np.ndarray) -> np.ndarray:
        """Barycentric points (q, d + 1), or (m, q, d + 1), placed in the given cells: (m, q, d).

        A curved edge's departure from its chord is blended smoothly into the cell, so circles are exact
        and elements of any degree keep their order.
        """
        x = bary @ self.points[self.cells[cells]]
        if self.sweeps is not None:
            for edge in range(3):
                bent = np.flatnonzero(self.sweeps[cells, edge])
                a, b = (edge + 1) % 3, (edge + 2) % 3
                lam, ends = bary[bent] if bary.ndim == 3 else bary, self.points[self.cells[cells[bent]]]
                turn, chord = 1j * self.sweeps[cells[bent], edge, None], as_complex(ends[:, b] - ends[:, a])
                t = np.clip((1 + lam[..., b] - lam[..., a]) / 2, 1e-9, 1 - 1e-9)
                departure = (np.expm1(turn * t) / np.expm1(turn) - t) / (t * (1 - t))
                x[bent] += as_points(chord[:, None] * departure * lam[..., a] * lam[..., b])
        return x

    def densities(self, cells: np.ndarray, bary: np.ndarray) -> np.ndarray:
        """What a rule's weights are multiplied by at `place(cells, bary)`: a straight cell's measure."""
        density = np.repeat(self.volumes[cells, None], bary.shape[-2], 1)
        bent = np.flatnonzero(self.curved[cells])
        if bent.size:
            lam, steps = bary[bent] if bary.ndim == 3 else bary, 1e-4 * np.array([[-1, 1, 0], [-1, 0, 1]])
            slopes = [self.place(cells[bent], lam + s) - self.place(cells[bent], lam - s) for s in steps]
            density[bent] = determinant(np.stack(slopes, -1)) / 8e-8
        return density

    def subdivided(self) -> Mesh:
        """Every cell halved along each edge (1D and 2D)."""
        if self.dim == 1:
            return self.bisected(np.ones(len(self.cells), dtype=bool))[0]
        edges, count = self.edges
        points, middle = self._with_midpoints(np.ones(count, dtype=bool))
        nodes = np.column_stack([self.cells, middle[edges]])
        cells = nodes[:, [[0, 5, 4], [5, 1, 3], [4, 3, 2], [3, 4, 5]]].reshape(-1, 3)
        labels = _padded(self.labels)[:, [[3, 1, 2], [0, 3, 2], [0, 1, 3], [3, 3, 3]]].reshape(-1, 3)
        return Mesh(self.problem, points, cells, np.repeat(self.material, 4), labels)

    def refined(self, cell_limit: np.ndarray, vertex_limit: np.ndarray) -> Mesh:
        """Bisect until no cell's measure exceeds its ancestor's limit, nor that of any of its vertices."""
        mesh = self
        while True:
            vertex_limit = np.r_[vertex_limit, np.full(len(mesh.points) - len(vertex_limit), np.inf)]
            marked = mesh.volumes > np.minimum(cell_limit, vertex_limit[mesh.cells].min(1))
            if not marked.any():
                return mesh
            mesh, parent = mesh.bisected(marked)
            cell_limit = cell_limit[parent]

    def bisected(self, marked: np.ndarray) -> tuple[Mesh, np.ndarray]:
        """Newest-vertex bisection of the marked cells, and of others to conform. Also each cell's parent."""
        cells, labels, parent = self.cells, self.labels, np.arange(len(self.cells))
        if self.dim == 1:
            points = np.concatenate([self.points, self.points[cells[marked]].mean(1)])
            rounds, children, inherited = (
                [np.cumsum(marked) + len(self.points) - 1],
                [[0, 2], [2, 1]],
                [[2, 1], [0, 2]],
            )
            rounds[0][~marked] = -1
        else:
            edges, count = self.edges
            split = np.zeros(count, dtype=bool)
            while marked.any():
                split[edges[marked, 0]] = True
                for near, far in self._periodic_edges:
                    split[near] = split[far] = split[near] | split[far]
                marked = (split[edges[:, 1]] | split[edges[:, 2]]) & ~split[edges[:, 0]]
            points, middle = self._with_midpoints(split)
            middle = middle[edges]
            cut = middle[:, 0] >= 0
            # The two halves are cut again, if at all, on their parent's other two edges.
            rounds = [middle[:, 0], np.r_[middle[~cut, 0], middle[cut][:, [2, 1]].ravel()]]
            children, inherited = [[3, 0, 1], [3, 2, 0]], [[2, 0, 3], [1, 3, 0]]
        for new in rounds:
            cut, width = new >= 0, self.dim + 1
            halves = np.column_stack([cells[cut], new[cut]])[:, children].reshape(-1, width)
            cells = np.concatenate([cells[~cut], halves])
            labels = np.concatenate([labels[~cut], _padded(labels[cut])[:, inherited].reshape(-1, width)])
            parent = np.concatenate([parent[~cut], np.repeat(parent[cut], 2)])
        return Mesh(self.problem, points, cells, self.material[parent], labels), parent

    @cached_property
    def edges(self) -> tuple[np.ndarray, int]:
        """The number (m, 3) of each triangle's edge opposite each vertex, and how many edges there are."""
        keys = edge_keys(self.cells[:, [1, 2, 0]], self.cells[:, [2, 0, 1]])
        unique, numbers = np.unique(keys, return_inverse=True)
        return numbers.reshape(-1, 3), len(unique)

    def longest_edge_first(self) -> Mesh:
        """Each triangle turned so that its longest edge is bisected first."""
        z = as_complex(self.points)[self.cells]
        order = (abs(z[:, [1, 2, 0]] - z[:, [2, 0, 1]]).argmax(1)[:, None] + np.arange(3)) % 3
        cells, labels = (np.take_along_axis(table, order, 1) for table in (self.cells, self.labels))
        return replace(self, cells=cells, labels=labels)

    def _midpoints(self, cell: np.ndarray, local: np.ndarray) -> np.ndarray:
        start, end = (self.points[self.cells[cell, (local + i) % 3]] for i in (1, 2))
        if self.sweeps is None:
            return (start + end) / 2
        bulge = -0.5j * np.tan(self.sweeps[cell, local] / 4) * as_complex(end - start)
        return (start + end) / 2 + as_points(bulge)

    def _with_midpoints(self, split: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points with those of the split edges' middles, and each edge's new vertex or −1."""
        owner = np.empty(len(split), dtype=int)
        owner[self.edges[0].ravel()] = np.arange(self.cells.size)
        points = np.concatenate([self.points, self._midpoints(*np.divmod(owner[split], 3))])
        return points, np.where(split, np.cumsum(split) + len(self.points) - 1, -1)

    @cached_property
    def _periodic_edges(self) -> list[tuple[np.ndarray, np.ndarray]]:
        pairs = []
        for tie in self.problem.periodic:
            near, far = self.facets(tie.pieces), self.facets(tie.far_pieces)
            twin = KDTree(self._midpoints(*far)).query(self._midpoints(*near) + tie.shift)[1]
            pairs.append((self.edges[0][near], self.edges[0][far][twin]))
        return pairs


def edge_keys(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """One integer for each unordered pair of vertices."""
    return np.minimum(a, b).astype(np.int64) << 32 | np.maximum(a, b)


def determinant(matrices: np.ndarray) -> np.ndarray:
    if matrices.shape[-1] == 2:  # LAPACK takes far longer over matrices this small
        return matrices[..., 0, 0] * matrices[..., 1, 1] - matrices[..., 0, 1] * matrices[..., 1, 0]
    return np.linalg.det(matrices)


def _padded(labels: np.ndarray) -> np.ndarray:
    return np.column_stack([labels, np.full(len(labels), -1, dtype=labels.dtype)])
