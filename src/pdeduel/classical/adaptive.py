"""High-order elements on meshes that find corners, peaks and layers; and the reference that they give."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pdeduel.classical.elements import FiniteElements, bytes_per_node
from pdeduel.classical.galerkin import galerkin
from pdeduel.classical.ladder import Classical
from pdeduel.classical.marking import Indicator, graded
from pdeduel.classical.space import Space
from pdeduel.pde import Problem, triangulate
from pdeduel.pde.corners import corners
from pdeduel.solver import Solution, Solutions, Unsupported

_SMOOTH_ENOUGH = 400  # boundary pieces: on rougher outlines, grading pays better than a higher degree


@dataclass(frozen=True, kw_only=True)
class AdaptiveElements(Classical):
    """Solve, estimate each cell's error, and refine to about `growth` times the size; times add up.

    It ends at about `max_unknowns`, or when the estimated relative error in ∇u is under `tolerance`.
    In 3D the meshes are uniform.
    """

    degree: int = 4
    max_unknowns: int = 250_000
    tolerance: float = 1e-10
    growth: float = 3.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("degree", 2, 8)
        self._require("tolerance", 0, 1, whole=False)
        self._require("growth", 1.2, 100, whole=False)

    def __call__(self, problem: Problem, seed: int = 0) -> Solutions:
        if problem.dim >= 3:
            uniform = FiniteElements(self.degree, max_unknowns=self.max_unknowns, gigabytes=self.gigabytes)
            return (yield from uniform(problem))
        singular = corners(problem)
        # Beside the cells that an intricate outline takes, a finer interior costs nothing.
        across = max(4, len(problem.domain.boundary) ** 0.5 / 4)
        mesh = graded(triangulate(problem, problem.domain.size / across), singular)
        limit = self._limit(problem)
        step = 0
        while True:
            space = Space(mesh, self.degree)
            if refusal := self._refusal(int(space.dofs.max()) + 1, bytes_per_node(problem.dim, self.degree)):
                if not step:
                    raise Unsupported(f"the coarsest mesh {refusal}")
                return f"the next mesh {refusal}"
            field, solved = galerkin(space)
            yield Solution(field, solved.unknowns, step, field.grad, residual=solved.residual)
            room = limit / len(field.values)
            if room < min(self.growth, 1.6):
                return f"the mesh has reached its size, about {limit:,.0f} unknowns"
            indicator = Indicator.of(field, singular)
            # Coarse meshes can miss a narrow source altogether, so they are not believed.
            if indicator.relative < self.tolerance and step >= 2:
                return f"the estimated error is under {self.tolerance:g}"
            # Equal steps that end at the limit, so that the last is not a small one.
            steps = max(1, round(np.log(room) / np.log(self.growth)))
            mesh, cells = indicator.refined(room ** (1 / steps)), len(mesh.cells)
            if len(mesh.cells) == cells:
                return "the cells that hold the error are as small as round-off allows"
            step += 1


def reference(problem: Problem) -> Solutions:
    """Ever finer solutions, each valid for good, that end well beyond the default `AdaptiveElements`."""
    if problem.dim == 3:
        solver = AdaptiveElements(degree=6, max_unknowns=150_000)
    elif len(problem.domain.boundary) <= _SMOOTH_ENOUGH:
        solver = AdaptiveElements(degree=6, max_unknowns=400_000, tolerance=1e-12)
    else:
        solver = AdaptiveElements(max_unknowns=1_200_000, tolerance=1e-12, growth=2.5)
    # An intricate outline may leave room for one mesh only, and an uncertainty takes two solutions.
    # At a corner, a solution of just one degree less would be too close to bound the error.
    yield from AdaptiveElements(degree=solver.degree - 2, max_unknowns=1)(problem)
    return (yield from solver(problem))
