"""Finite elements on ever finer uniform meshes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from pdeduel.classical.galerkin import galerkin
from pdeduel.classical.ladder import Ladder, Rung, cells_across
from pdeduel.classical.space import Space
from pdeduel.pde import Koch, Lattice, Mesh, Problem, lattice_mesh, triangulate
from pdeduel.pde.meshing import grid_axes
from pdeduel.solver import Unsupported


@dataclass(frozen=True)
class FiniteElements(Ladder):
    """Lagrange elements of one degree; scikit-fem's for degrees 1 and 2. The snowflake gets its lattice."""

    degree: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("degree", 1, 8)

    def rungs(self, problem: Problem) -> Iterator[Rung]:
        domain, dim = problem.domain, problem.dim
        if dim > 3:
            raise Unsupported(f"finite elements go up to three dimensions, and this problem has {dim}")
        if dim == 3:
            for n in cells_across(dim):
                axes = grid_axes(list(domain.bounds), domain.size / n)
                nodes: float = math.prod((len(axis) - 1) * self.degree + 1 for axis in axes)
                yield self._rung(dim, nodes, partial(triangulate, problem, domain.size / n))
        elif isinstance(domain.outer, Koch) and not (domain.holes or domain.regions):
            for i in itertools.count():
                nodes = domain.measure / Lattice.over(domain, 2**i).cell_area * self.degree**2
                yield self._rung(dim, nodes, partial(lattice_mesh, problem, 2**i))
        else:
            nodes = len(_halved(problem, 0).cells) * self.degree**dim / dim
            for i in itertools.count():
                yield self._rung(dim, nodes * 2 ** (dim * i), partial(_halved, problem, i))

    def _rung(self, dim: int, nodes: float, build: Callable[[], Mesh]) -> Rung:
        return Rung(nodes, bytes_per_node(dim, self.degree), lambda: galerkin(Space(build(), self.degree)))


def bytes_per_node(dim: int, degree: int) -> float:
    return (500, 1800 + 100 * degree, 3000 + 1500 * degree)[dim - 1]


def _halved(problem: Problem, times: int) -> Mesh:
    mesh = triangulate(problem, problem.domain.size / 4)
    for _ in range(times):
        mesh = mesh.subdivided()
    return mesh
