"""Whether a problem is well posed."""

from __future__ import annotations

import numpy as np

from pdeduel.errors import BadInput, listing
from pdeduel.pde.conditions import Condition
from pdeduel.pde.corners import corners
from pdeduel.pde.exactness import TOLERANCE, check_exact
from pdeduel.pde.probing import (
    climb,
    imbalance,
    interior_points,
    may_have_poles,
    near_text,
    require_bounded,
    require_finite,
    seams,
    summit,
)
from pdeduel.pde.problem import Problem
from pdeduel.pde.quadrature import quadrature
from pdeduel.pde.schema import at
from pdeduel.pde.shapes import show_point

FLOATING = (
    "u is defined only up to a constant: the offset is reported apart, and the errors are of shape alone"
)


def check(problem: Problem) -> list[str]:
    """Raise `BadInput` at the first fault. Return notes on what is legal, but worth knowing."""
    with at(problem.name), np.errstate(all="ignore"):
        x = interior_points(problem.domain)
        notes = _check_coefficients(problem, x)
        for condition in problem.conditions:
            _check_boundary_data(problem, condition)
        _check_constant(problem, x)
        if problem.answer.exact is not None:
            with at("solution.exact"):
                check_exact(problem, problem.answer.exact, x)
        elif problem.dim > 3 and problem.answer.data is None:
            raise BadInput("above 3D no reference can be computed: give exact or data under [solution]")
        if problem.floating:
            notes.insert(0, FLOATING)
        found = corners(problem)
        if found.jump.any():
            places = listing(map(show_point, found.x[found.jump]), 4)
            notes.append(f"the Dirichlet values jump at {places}: legal, but the energy is infinite there")
        if problem.symmetric and not problem.coercive:
            notes.append(
                "c, or a/b of a Robin condition, is negative: at a resonance there is no unique solution"
            )
        if (place := hidden_interface(problem)) is not None:
            notes.append(
                f"k jumps at {show_point(place)}, inside one material: meshes do not follow the jump, and "
                "strong forms cannot see it; state the materials as [[regions]]"
            )
        return notes


def hidden_interface(problem: Problem) -> np.ndarray | None:
    """A point at which an expression for k jumps, away from the outlines of regions; None if it is smooth."""
    domain, k = problem.domain, problem.k
    if all(part.constant is not None for part in k.by_material):
        return None
    with np.errstate(all="ignore"):
        for behind, ahead, _ in seams(domain, k.by_material, interior_points(domain)):
            jumps = (abs(k(behind) / k(ahead) - 1) > 1e-3) & (
                domain.material(behind) == domain.material(ahead)
            )
            if jumps.any():
                return (behind + ahead)[np.argmax(jumps)] / 2
    return None


def _check_coefficients(problem: Problem, x: np.ndarray) -> list[str]:
    domain, notes = problem.domain, []
    if absent := set(range(len(domain.regions))) - set(domain.material(x) - 1):
        raise BadInput(f"regions[{min(absent)}] lies outside the domain, or under later regions")
    data = [(name, getattr(problem, name), getattr(problem, name).by_material) for name in "kcf"]
    for name, function, parts in data + [("b", part, [part]) for part in problem.velocity]:
        if (pole := require_bounded(domain, name, function, parts, x)) is not None:
            notes.append(
                f"{name} is unbounded towards {near_text(domain, pole)} on the boundary: "
                "a solution exists only if it grows slowly enough"
            )
    k = problem.k(x)
    lowest, least = x[np.argmin(k)], k.min()
    if least > 0 and any(part.constant is None for part in problem.k.by_material):
        lowest, vanishes = summit(domain, lambda y: 1 / np.maximum(problem.k(y), 0), x)
        least = 0 if vanishes else least
    if least <= 0:
        raise BadInput(f"k must be positive, but is {least + 0:.6g} at {near_text(domain, lowest)}")
    return notes


def _check_boundary_data(problem: Problem, condition: Condition) -> None:
    part, what = condition.boundary, f'the condition "{condition.name}"'
    spots = part.quadrature(512)
    a, b, g = problem.robin(condition, spots.x, spots.normals)
    require_finite(what, a + b + g, spots.x)
    if condition.kind != "dirichlet":
        if b.min() <= 0 <= b.max() and (problem.dim > 1 or not b.all()):
            place = show_point(spots.x[np.argmin(abs(b))])
            raise BadInput(f"b of {what} vanishes near {place}; give the part where b = 0 its own condition")
        return
    for share in (0.0, 0.5, 1.0):
        x = part.at(np.arange(len(part)), np.full((len(part), problem.dim - 1), share))[0]
        require_finite(
            what, condition.g(x), x, "; if it has a limit there, give it, as in where(r > 0, …, 0)"
        )
    if problem.dim == 2 and may_have_poles([condition.g]):
        piece, t = spots.piece[np.argmax(abs(g))], (np.arange(512)[:, None] + 0.5) / 512

        def along(t: np.ndarray) -> np.ndarray:
            return part.at(np.full(len(t), piece), t)[0]

        start = t[np.argmax(abs(condition.g(along(t))))]
        top, unbounded = climb(
            lambda t: abs(condition.g(along(t))), start, lambda t: abs(t[:, 0] - 0.5) < 0.5, np.ones(1)
        )
        if unbounded:
            raise BadInput(f"{what} is not finite near {near_text(problem.domain, along(top[None])[0])}")


def _check_constant(problem: Problem, x: np.ndarray) -> None:
    """A free constant needs balanced data, and only a free constant takes a pin or a mean."""
    if problem.singular:
        _check_balance(problem, x)
        return
    walls = (condition.a(condition.boundary.quadrature(512).x) for condition in problem.conditions)
    if not problem.c(x).any() and not any(a.any() for a in walls):
        raise BadInput(
            "c and every Robin a are zero wherever they apply, so nothing fixes u; write them as 0"
        )
    if problem.gauge:
        kind = type(problem.gauge).__name__.lower()
        raise BadInput(f"u is already determined by the conditions or by c, so remove the {kind}")


def _check_balance(problem: Problem, x: np.ndarray) -> None:
    """With a free constant, a solution exists only if ∫f + ∮k ∂u/∂n = 0."""
    if not problem.symmetric:
        if problem.answer.exact is not None:
            return
        speed = abs(problem.b(x)).max()
        divergence = sum(component.derivative(i)(x) for i, component in enumerate(problem.velocity))
        walls = [condition.boundary.quadrature(256) for condition in problem.conditions]
        leaks = [(problem.b(wall.x) * wall.normals).sum(1) for wall in walls] + [
            divergence * problem.domain.size
        ]
        for tie in problem.periodic:
            side = tie.boundary.quadrature(256).x
            leaks.append(problem.b(side) - problem.b(side + tie.shift))
        if max(abs(leak).max() for leak in leaks) > TOLERANCE * speed:
            raise BadInput(
                "u has a free constant, and b crosses the boundary or has a divergence, so a solution exists "
                "only for special data; set u on some part of the boundary, or give the exact solution"
            )

    def terms(n: int) -> list[np.ndarray]:
        inside, fluxes = quadrature(problem, n), [np.zeros(1)]
        for condition in problem.conditions:
            wall = condition.boundary.quadrature(n // 8)
            fluxes.append(wall.weights * problem.natural(condition, wall.x, wall.normals)[1])
        return [inside.weights * problem.f(inside.x), np.concatenate(fluxes)]

    if sums := imbalance(terms, TOLERANCE):
        raise BadInput(
            f"no solution exists: source and flux do not balance. ∫f = {sums[0]:.9g} and ∮k ∂u/∂n = "
            f"{sums[1]:.9g} must add up to zero, but the imbalance is {sum(sums):.6g}"
        )
