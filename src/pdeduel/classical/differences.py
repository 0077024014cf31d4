"""Second-order finite differences on ever finer grids."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from pdeduel.classical.box_stencil import solve_on_box
from pdeduel.classical.ladder import Ladder, Rung, cells_across
from pdeduel.classical.lattice_stencil import solve_on_lattice
from pdeduel.pde import Koch, Lattice, Problem
from pdeduel.pde.meshing import grid_axes
from pdeduel.solver import Unsupported


@dataclass(frozen=True, kw_only=True)
class FiniteDifferences(Ladder):
    """Every condition on intervals, rectangles and boxes; Dirichlet data on any other plane domain."""

    max_unknowns: int = 600_000

    def _limit(self, problem: Problem) -> float:
        """Four times as many on a box, where a node is cheap and a finer grid takes very many more."""
        return super()._limit(problem) * (4 if problem.dim > 2 else 1)

    def rungs(self, problem: Problem) -> Iterator[Rung]:
        domain = problem.domain
        if lines := domain.grid_lines():
            return _box_rungs(problem, lines)
        if len(domain.interfaces.pieces):
            raise Unsupported("finite differences need materials to meet along the grid lines of a rectangle")
        if problem.periodic or any(condition.kind != "dirichlet" for condition in problem.conditions):
            raise Unsupported(
                "except on intervals, rectangles and boxes, finite differences need Dirichlet data"
            )
        return _lattice_rungs(problem)


def _box_rungs(problem: Problem, lines: list[np.ndarray]) -> Iterator[Rung]:
    dim, size = problem.dim, problem.domain.size
    for n in cells_across(dim):
        # In the plane each rung divides the first one's cells, so that the steps between interfaces halve.
        axes = grid_axes(lines, size / 4, n // 2) if dim < 3 else grid_axes(lines, size / n)
        axes = [axis if len(axis) > 2 else np.linspace(axis[0], axis[1], 3) for axis in axes]
        nodes = math.prod(float(len(axis)) for axis in axes)
        yield Rung(nodes, 400 + 100 * dim, partial(solve_on_box, problem, axes))


def _lattice_rungs(problem: Problem) -> Iterator[Rung]:
    domain = problem.domain
    # A thin domain gets a first lattice that is fine enough to have nodes inside it.
    thin = 2 ** math.ceil(math.log2(max(8, domain.size * domain.boundary.measure / domain.measure / 2)))
    first, rough = thin, []
    if isinstance(domain.outer, Koch):  # the lattices of its lower levels come before its own
        first, rough = 1, [3.0**-i for i in range(domain.outer.level - 2, 0, -1)]
    for divisions in itertools.chain(rough, (first * 2**i for i in itertools.count())):
        lattice = Lattice.over(domain, divisions)
        nodes = domain.measure / lattice.cell_area
        size = 750 + 20 * math.prod(lattice.shape) / nodes
        yield Rung(nodes, size, partial(solve_on_lattice, problem, lattice), rough=divisions < 1)
