"""Finite elements on ever finer uniform meshes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pdeduel.classical.forms import SKFEM_ELEMENTS, CellForms, skfem_forms, tabulated_forms
from pdeduel.classical.galerkin import galerkin
from pdeduel.classical.ladder import Classical, refuse_oversized
from pdeduel.classical.space import Space
from pdeduel.pde import Koch, Mesh, Problem, lattice_mesh, triangulate
from pdeduel.solver import Solution, Solutions, Unsupported


@dataclass(frozen=True)
class FiniteElements(Classical):
    """Lagrange elements of one degree. Each rung halves the mesh size, and is meshed and solved afresh.

    The ladder ends before it would pass `max_unknowns`, though its first rung need only fit in `gigabytes`.
    """

    degree: int = 1
    max_unknowns: int = 200_000
    gigabytes: float = 4.0

    def __post_init__(self) -> None:
        self._require("degree", 1, 8)
        self._require("max_unknowns", 1, 10**8)
        self._require("gigabytes", 0, 10**4, whole=False)

    def __call__(self, problem: Problem, seed: int = 0) -> Solutions:
        refuse_dimension(problem)
        forms = skfem_forms if self.degree in SKFEM_ELEMENTS else tabulated_forms
        # In 1D round-off overtakes the error early; in 3D each unknown is coupled to many more.
        limit = self.max_unknowns / (50, 1, 2)[problem.dim - 1]
        expected = 0.0
        for rung, (growth, build) in enumerate(self._meshes(problem)):
            if expected * growth > limit:
                break
            space = Space(build(), self.degree)
            refuse_space(space, self.gigabytes)
            expected = int(space.dofs.max()) + 1
            yield _solution(space, forms, rung)
        return f"a finer mesh would pass {limit:,.0f} unknowns"

    def _meshes(self, problem: Problem) -> Iterator[tuple[float, Callable[[], Mesh]]]:
        """For each rung, about how many times larger it is than the last, and how to build its mesh."""
        domain = problem.domain

        def halved(times: int) -> Mesh:
            if isinstance(domain.outer, Koch) and not (domain.holes or domain.regions):
                nodes = domain.measure * (2**times * self.degree / domain.outer.spacing) ** 2 / 0.75**0.5
                refuse_oversized("the lattice", nodes, _bytes_each(2, self.degree), self.gigabytes)
                return lattice_mesh(problem, 2**times)
            mesh = triangulate(problem, domain.size / 4)
            for _ in range(times):
                mesh = mesh.subdivided()
            return mesh

        if problem.dim < 3:
            yield from ((2**problem.dim, lambda i=i: halved(i)) for i in itertools.count())  # type: ignore[misc]
        across = [round(2 ** (i / 2)) for i in range(1, 40)]
        for last, n in itertools.pairwise(across):
            growth = ((n * self.degree + 1) / (last * self.degree + 1)) ** 3
            yield growth, lambda n=n: triangulate(problem, domain.size / n)  # type: ignore[misc]


def _solution(space: Space, forms: Callable[[Space], CellForms], rung: int) -> Solution:
    field, solved = galerkin(space, forms(space))
    return Solution(field, solved.unknowns, rung, field.grad, residual=solved.residual, from_scratch=True)


def refuse_dimension(problem: Problem) -> None:
    if problem.dim > 3:
        raise Unsupported(f"finite elements go up to three dimensions, and this problem has {problem.dim}")


def refuse_space(space: Space, gigabytes: float) -> None:
    mesh = space.mesh
    unknowns = len(mesh.cells) * space.degree**mesh.dim / (1, 2, 6)[mesh.dim - 1]
    refuse_oversized("the mesh", unknowns, _bytes_each(mesh.dim, space.degree), gigabytes)


def _bytes_each(dim: int, degree: int) -> float:
    return (500, 1500, 4000)[dim - 1] + 100 * degree
