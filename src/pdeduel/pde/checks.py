"""Whether a problem is well posed, and whether its exact solution solves it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import sympy

from pdeduel.errors import BadInput, listing
from pdeduel.pde.boundary import Points
from pdeduel.pde.conditions import Mean, Pin
from pdeduel.pde.corners import corners
from pdeduel.pde.expression import Expression
from pdeduel.pde.problem import Problem
from pdeduel.pde.quadrature import quadrature
from pdeduel.pde.reader import at
from pdeduel.pde.shapes import show_point

FLOATING = (
    "u is defined only up to a constant: the offset is reported apart, and the errors are of shape alone"
)
_TOLERANCE = 1e-8


def check(problem: Problem) -> list[str]:
    """Raise `BadInput` at the first fault. Return notes on what is legal, but worth knowing."""
    with at(problem.name), np.errstate(all="ignore"):
        x = _interior_points(problem)
        _check_coefficients(problem, x)
        _check_boundary_data(problem)
        if problem.gauge and not problem.singular:
            kind = type(problem.gauge).__name__.lower()
            raise BadInput(f"u is already determined by the conditions or by c, so remove the {kind}")
        if problem.singular:
            _check_balance(problem, x)
        if problem.answer.exact is not None:
            with at("solution.exact"):
                _check_exact(problem, problem.answer.exact, x)
        elif problem.dim > 3 and problem.answer.data is None:
            raise BadInput("above 3D no reference can be computed: give exact or data under [solution]")
        notes = [FLOATING] if problem.floating else []
        found = corners(problem)
        if found.jump.any():
            places = listing(map(show_point, found.x[found.jump]), 4)
            notes.append(f"the Dirichlet values jump at {places}: legal, but the energy is infinite there")
        if problem.symmetric and not problem.coercive:
            notes.append(
                "c, or a/b of a Robin condition, is negative: at a resonance there is no unique solution"
            )
        return notes


def _interior_points(problem: Problem) -> np.ndarray:
    """Random points, a few in every material, and the round ones at which people put singularities."""
    domain, rng = problem.domain, np.random.default_rng(0)
    chosen = [np.zeros((1, domain.dim)), domain.bounds.mean(1)[None]]
    chosen += [
        r.bounds[:, 0] + np.ptp(r.bounds, axis=1) * rng.random((32, domain.dim)) for r in domain.regions
    ]
    x = np.concatenate(chosen)
    x = x[domain.contains(x)]
    x = x[domain.boundary.nearest(x)[1] > 1e-6 * domain.size] if len(x) else x
    return np.concatenate([x, domain.sample(4000, rng).x])


def _finite(what: str, values: np.ndarray, x: np.ndarray) -> None:
    if not np.isfinite(values).all():
        raise BadInput(f"{what} is not finite at {show_point(x[np.argmin(np.isfinite(values))])}")


def _climb(problem: Problem, height: Callable, x: np.ndarray) -> tuple[np.ndarray, list[float]]:
    """Follow `height` uphill from its highest point of `x`, in ever shorter steps. Also the heights passed."""
    domain, rng = problem.domain, np.random.default_rng(0)
    best, heights = x[np.argmax(height(x))], []
    for step in range(4, 44):
        near = np.concatenate([best[None], best + domain.size / 2**step * rng.normal(size=(48, domain.dim))])
        near = near[domain.contains(near)]
        values = np.nan_to_num(height(near), nan=-np.inf, posinf=np.inf)
        best = near[np.argmax(values)]
        heights.append(values.max())
    return best, heights


def _check_bounded(
    problem: Problem, what: str, function: Callable, trees: list[sympy.Expr], x: np.ndarray
) -> None:
    """Sampling misses poles, so where an expression could have one, climb towards it."""
    _finite(what, function(x[2:]), x[2:])
    if any(
        t.has(sympy.log, sympy.tan) or any(not p.exp.is_positive for p in t.atoms(sympy.Pow)) for t in trees
    ):
        _finite(what, function(x), x)
        top, heights = _climb(problem, lambda y: abs(function(y)), x)
        rising = heights[-1] > 1.3 * heights[-15] or np.isinf(heights[-1])
        if rising and heights[-1] > 3 * heights[0] and not _on_boundary(problem, top):
            raise BadInput(
                f"{what} is not finite near {show_point(top.round(9))}, which is inside the domain"
            )


def _on_boundary(problem: Problem, point: np.ndarray) -> bool:
    return bool(problem.domain.boundary.nearest(point[None])[1][0] < 1e-6 * problem.domain.size)


def _check_coefficients(problem: Problem, x: np.ndarray) -> None:
    for name in "kcf":
        coefficient = getattr(problem, name)
        _check_bounded(problem, name, coefficient, [part.tree for part in coefficient.by_material], x)
    for component in problem.velocity:
        _check_bounded(problem, "b", component, [component.tree], x)
    lowest = x[np.argmin(problem.k(x))]
    if any(part.constant is None for part in problem.k.by_material):
        lowest = _climb(problem, lambda y: -problem.k(y), x)[0]
    if (k := problem.k(lowest[None])[0]) <= 0 or (
        k < 1e-11 * np.median(problem.k(x)) and not problem.domain.regions
    ):
        raise BadInput(f"k must be positive, but is {round(k, 11) + 0:.6g} at {show_point(lowest.round(9))}")
    domain = problem.domain
    present = {*domain.interfaces.behind, *domain.interfaces.ahead, *domain.material(x)}
    for i in range(len(domain.regions)):
        if i + 1 not in present:
            raise BadInput(f"regions[{i}] lies outside the domain, or under later regions")


def _check_boundary_data(problem: Problem) -> None:
    for condition in problem.conditions:
        part, what = condition.boundary, f'the condition "{condition.name}"'
        spots = part.quadrature(512)
        a, b, g = problem.robin(condition, spots.x, spots.normals)
        _finite(what, a + b + g, spots.x)
        if condition.kind == "dirichlet":
            for t in (0.0, 0.5, 1.0):
                x = part.at(np.arange(len(part)), np.full((len(part), problem.dim - 1), t))[0]
                _finite(what, condition.g(x), x)
        elif b.min() <= 0 <= b.max() and (problem.dim > 1 or not b.all()):
            place = show_point(spots.x[np.argmin(abs(b))])
            raise BadInput(f"b of {what} vanishes near {place}; give the part where b = 0 its own condition")


def _imbalance(terms: Callable[[int], list[np.ndarray]], tolerance: float) -> list[float] | None:
    """The integrals whose weighted values `terms(n)` gives, unless they cancel within the quadrature's error."""
    sums = []
    for n in (4_000, 30_000, 200_000):
        values = terms(n)
        sums.append([float(value.sum()) for value in values])
        if abs(sum(sums[-1])) <= tolerance * sum(abs(value).sum() for value in values):
            return None
    return sums[-1] if abs(sum(sums[-1])) > 3 * np.ptp(np.sum(sums, 1)) else None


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
        if max(abs(leak).max() for leak in leaks) > _TOLERANCE * speed:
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

    if sums := _imbalance(terms, _TOLERANCE):
        raise BadInput(
            f"no solution exists: source and flux do not balance. ∫f = {sums[0]:.9g} and ∮k ∂u/∂n = "
            f"{sums[1]:.9g} must add up to zero, but the imbalance is {sum(sums):.6g}"
        )


def _agree(
    what: str, implied: np.ndarray, given: np.ndarray, scale: np.ndarray | float, x: np.ndarray
) -> None:
    excess = abs(implied - given) - _TOLERANCE * (scale + abs(given))
    if np.nanmax(excess) > 0:
        i = np.nanargmax(excess)
        raise BadInput(
            f"does not satisfy {what}: at {show_point(x[i])} it implies {implied[i] + 0:.10g}, not {given[i] + 0:.10g}"
        )


def _check_exact(problem: Problem, u: Expression, x: np.ndarray) -> None:
    domain = problem.domain
    _check_bounded(problem, "it", u, [u.tree], x)
    size = abs(u(x)).max()
    slope = np.median(abs(u.grad(x[2:]))) + (np.ptp(u(x)) + 1e-6 * size) / domain.size
    second = np.array([part.derivative(i)(x) for i, part in enumerate(u.gradient)])
    implied = problem.residual(x, u(x), u.grad(x), second.sum(0)) + problem.f(x)
    scale = problem.k(x) * (abs(second).sum(0) + slope / domain.size) + abs(problem.c(x)) * size
    _agree("the equation, for f", implied, problem.f(x), scale + abs(problem.b(x)).sum(1) * slope, x)

    def flux(y: np.ndarray, normals: np.ndarray) -> np.ndarray:
        return problem.k_behind(y, normals) * (u.grad(y) * normals).sum(1)

    for condition in problem.conditions:
        wall = condition.boundary.quadrature(256)
        a, b, g = problem.robin(condition, wall.x, wall.normals)
        implied = a * u(wall.x) + (b * (u.grad(wall.x) * wall.normals).sum(1) if b.any() else 0)
        _agree(f'the condition "{condition.name}"', implied, g, abs(a) * size + abs(b) * slope, wall.x)
    for tie in problem.periodic:
        wall, what = tie.boundary.quadrature(256), f'the periodic condition "{tie.name}"'
        far, scale = wall.x + tie.shift, slope * problem.k(x).max()
        _agree(f"{what}, for the value", u(wall.x), u(far), size, wall.x)
        _agree(f"{what}, for the flux", flux(wall.x, wall.normals), -flux(far, -wall.normals), scale, wall.x)
    if len(domain.interfaces.pieces):
        seam = domain.interfaces.pieces.quadrature(256)
        behind, ahead = domain.inward(seam.x, seam.normals), domain.inward(seam.x, -seam.normals)
        loose = 1e3 * max(1, domain.tolerance / domain.size / 1e-10)  # the two sides are a hair apart
        _agree("continuity across the interface", u(behind), u(ahead), loose * size, seam.x)
        fluxes = flux(behind, seam.normals), -flux(ahead, -seam.normals)
        _agree("continuity of flux across the interface", *fluxes, loose * slope * problem.k(x).max(), seam.x)
    match problem.gauge:
        case Pin(at=point, value=value):
            _agree("the pin", u(point[None]), np.array([value]), size, point[None])
        case Mean(value=value):

            def excess(n: int) -> list[np.ndarray]:
                inside = quadrature(problem, n)
                share = inside.weights / inside.weights.sum()
                return [share * u(inside.x), -share * value]

            if sums := _imbalance(excess, _TOLERANCE):
                raise BadInput(f"does not satisfy the mean: it implies {sums[0]:.10g}, not {value:.10g}")
    if problem.dim <= 2 and u.tree.has(*_KINKED):
        _check_conservation(problem, u, flux)


_KINKED = (
    sympy.Abs,
    sympy.Piecewise,
    sympy.Min,
    sympy.Max,
    sympy.sign,
    sympy.floor,
    sympy.Heaviside,
    sympy.atan2,
)


def _check_conservation(problem: Problem, u: Expression, flux: Callable) -> None:
    """A kink or a branch cut passes every pointwise test, but hides a source that the divergence theorem finds."""

    def terms(n: int) -> list[np.ndarray]:
        inside: Points = quadrature(problem, n)
        wall, x = problem.domain.boundary.quadrature(n // 8), inside.x
        source = problem.f(x) - (problem.b(x) * u.grad(x)).sum(1) - problem.c(x) * u(x)
        return [inside.weights * source, wall.weights * flux(wall.x, wall.normals)]

    if sums := _imbalance(terms, 1e-2):
        raise BadInput(
            f"has a kink or jump inside the domain, which implies a further source of {-sum(sums):.3g}"
        )
