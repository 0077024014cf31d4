"""NGSolve: hp elements on Netgen meshes, refined geometrically into corners, with static condensation."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import sympy
import torch  # noqa: F401  NGSolve exports its BLAS to all that loads later, and torch then crashes in it

from pdeduel import Problem, Solution, Solutions, Unsupported, require
from pdeduel.pde import Curves, Expression
from pdeduel.pde.expression import X

ngs = require("ngsolve", "pip install ngsolve")
geom2d = require("netgen.geom2d", "pip install ngsolve")

FUNCTIONS = {
    name: getattr(ngs, name)
    for name in ("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "exp", "log", "sqrt")
}


with ngs.TaskManager():  # only here does NGSolve tell its thread count
    OWN_THREADS = ngs.GetNumThreads()


@contextmanager
def harness_threads() -> Iterator[None]:
    """NGSolve has a pool of its own, and its Cholesky starts it on every core unless it is told otherwise."""
    ngs.SetNumThreads(int(os.environ.get("PDEDUEL_THREADS") or 1))
    try:
        with ngs.TaskManager():
            yield
    finally:
        ngs.SetNumThreads(OWN_THREADS)


@dataclass(frozen=True)
class NGSolve:
    """A ladder of (degree, layers of corner refinement), each rung meshed and solved from the outline."""

    rungs: tuple[tuple[int, int], ...] = ((2, 1), (3, 1), (4, 2), (5, 4), (6, 5), (7, 5), (9, 8), (12, 12))
    factor: float = 0.35  # the ratio of one layer's size to the last's
    h: float = 0.5  # the longest edge, as a share of the domain's size; a fifth of that on a rough outline
    grading: float = 0.9  # how fast Netgen lets elements grow away from short edges
    max_dofs: int = 250_000  # stop after the first rung with more

    family: ClassVar[str] = "classical"
    seeded: ClassVar[bool] = False

    def __call__(self, problem: Problem, seed: int) -> Solutions:
        if problem.dim != 2 or problem.domain.regions:
            raise Unsupported("this adapter takes plane domains of one material")
        if problem.periodic or any(condition.kind != "dirichlet" for condition in problem.conditions):
            raise Unsupported("this adapter takes Dirichlet conditions only")
        for step, (degree, layers) in enumerate(self.rungs):
            with harness_threads():
                mesh = self.mesh(problem, degree, layers)
                u, dofs = solve(problem, mesh, degree)
            grad = partial(evaluate, problem, mesh, ngs.grad(u))
            values = partial(evaluate, problem, mesh, u)
            yield Solution(values, dofs, step, grad, from_scratch=True)
            if dofs > self.max_dofs:
                return f"passed {self.max_dofs:,} unknowns"
        return "solved every rung"

    def mesh(self, problem: Problem, degree: int, layers: int) -> Any:
        curves, geometry = problem.domain.boundary, geom2d.SplineGeometry()
        assert isinstance(curves, Curves)
        order = np.argsort(curves.start)
        following = order[np.searchsorted(curves.start[order], curves.end).clip(max=len(order) - 1)]
        stray = np.flatnonzero(curves.start[following] != curves.end)  # arcs meet only to round-off
        following[stray] = abs(curves.end[stray, None] - curves.start).argmin(1)
        chord, half = curves.end - curves.start, np.exp(0.5j * curves.sweep)
        turn = np.zeros(len(curves))
        turn[following] = np.angle(chord[following] / half[following] / (chord * half))
        # Where the outline has many corners, refining the mild ones costs more than it gains.
        rough = len(curves) > 64
        singular = turn < -1e-6 if rough else abs(turn) > 1e-6
        for z, refine in zip(curves.start.tolist(), singular.tolist(), strict=True):
            geometry.AppendPoint(z.real, z.imag, hpref=float(refine))
        for label, condition in enumerate(problem.conditions):
            for i in condition.pieces.tolist():
                spline = ["line", i, int(following[i])]
                if curves.sweep[i]:  # a rational quadratic through the tangents' crossing is the arc itself
                    z = curves.start[i] + chord[i] / half[i] / (2 * half[i].real)
                    spline = ["spline3", i, geometry.AppendPoint(z.real, z.imag), int(following[i])]
                geometry.Append(spline, bc=f"part{label}")
        longest = self.h * problem.domain.size / (5 if rough else 1)
        mesh = ngs.Mesh(geometry.GenerateMesh(maxh=longest, grading=self.grading))
        if layers and singular.any():
            mesh.RefineHP(layers, self.factor)
        if curves.sweep.any():
            mesh.Curve(degree)
        return mesh


def coefficient(expression: Expression) -> Any:
    try:
        return ngs.CF(sympy.lambdify(X[:2], expression.tree.evalf(17), [FUNCTIONS])(ngs.x, ngs.y))
    except (NameError, TypeError, NotImplementedError):
        raise Unsupported(f"this adapter knows only the functions {', '.join(FUNCTIONS)}") from None


def solve(problem: Problem, mesh: Any, degree: int) -> tuple[Any, int]:
    space = ngs.H1(mesh, order=degree, dirichlet=".*")
    (u, v), solution = space.TnT(), ngs.GridFunction(space)
    k, c, f = (datum.by_material[0] for datum in (problem.k, problem.c, problem.f))
    form = coefficient(k) * ngs.grad(u) * ngs.grad(v)
    if c.constant != 0:
        form += coefficient(c) * u * v
    if not problem.symmetric:
        form += ngs.CF(tuple(map(coefficient, problem.velocity))) * ngs.grad(u) * v
    a = ngs.BilinearForm(form * ngs.dx, symmetric=problem.symmetric, condense=True).Assemble()
    load = ngs.LinearForm(space)
    if f.constant != 0:
        load += coefficient(f) * v * ngs.dx(bonus_intorder=2)
    b = load.Assemble().vec
    data = {f"part{label}": coefficient(condition.g) for label, condition in enumerate(problem.conditions)}
    solution.Set(mesh.BoundaryCF(data), ngs.BND, dual=True)
    inverse = a.mat.Inverse(space.FreeDofs(True), inverse="sparsecholesky" if problem.coercive else "umfpack")
    b.data += a.harmonic_extension_trans * b
    solution.vec.data += inverse * (b - a.mat * solution.vec)
    solution.vec.data += a.harmonic_extension * solution.vec
    solution.vec.data += a.inner_solve * b
    return solution, space.FreeDofs().NumSet()


def evaluate(problem: Problem, mesh: Any, field: Any, x: np.ndarray) -> np.ndarray:
    """The field at points. Those that a curved mesh just misses are moved inward until it has them."""
    spots, curves = mesh(x[:, 0], x[:, 1]), problem.domain.boundary
    assert isinstance(curves, Curves)
    for depth in problem.domain.size * np.logspace(-12, -2, 21):
        lost = np.flatnonzero(spots["nr"] < 0)
        if not lost.size:
            break
        piece = curves.nearest(x[lost])[0]
        foot, normals = curves.at(
            piece, curves.parameter(piece, x[lost] @ [1, 1j]).clip(1e-9, 1 - 1e-9)[:, None]
        )
        spots[lost] = mesh(*(foot - depth * normals).T.copy())
    values = field(spots)
    return values[:, 0] if field.dim == 1 else values


solver = NGSolve()
