"""Whether a problem's exact solution solves it."""

import numpy as np

from pdeduel.errors import BadInput
from pdeduel.pde.conditions import Mean, Pin
from pdeduel.pde.expression import Expression
from pdeduel.pde.probing import imbalance, require_bounded, seams
from pdeduel.pde.problem import Problem
from pdeduel.pde.quadrature import quadrature
from pdeduel.pde.shapes import show_point

TOLERANCE = 1e-8


def check_exact(problem: Problem, u: Expression, x: np.ndarray) -> None:
    """Put u into the equation at the points `x`, into every condition, and across every kink."""
    domain = problem.domain
    require_bounded(domain, "it", u, [u], x)
    values, grad = u(x), u.grad(x)
    size = abs(values).max()
    slope = np.nanmedian(abs(grad)) + (np.ptp(values) + 1e-6 * size) / domain.size
    second = np.array([part.derivative(i)(x) for i, part in enumerate(u.gradient)])
    implied = problem.residual(x, values, grad, second.sum(0)) + problem.f(x)
    scale = problem.k(x) * (abs(second).sum(0) + slope / domain.size) + abs(problem.c(x)) * size
    _agree("the equation, for f", implied, problem.f(x), scale + abs(problem.b(x)).sum(1) * slope, x)
    _check_conditions(problem, u, size, slope)

    sides = list(seams(domain, [u, *problem.k.by_material], x))
    if len(domain.interfaces.pieces):
        seam = domain.interfaces.pieces.quadrature(256)
        sides.insert(0, (*(domain.inward(seam.x, s * seam.normals) for s in (1, -1)), seam.normals))
    for behind, ahead, normals in sides:
        _check_continuity(problem, u, behind, ahead, normals, size, np.abs(problem.k(x) * grad.T).mean())

    match problem.gauge:
        case Pin(at=point, value=value):
            _agree("the pin", u(point[None]), np.array([value]), size, point[None])
        case Mean(value=value):

            def excess(n: int) -> list[np.ndarray]:
                inside = quadrature(problem, n)
                share = inside.weights / inside.weights.sum()
                return [share * u(inside.x), -share * value]

            if sums := imbalance(excess, TOLERANCE):
                raise BadInput(f"does not satisfy the mean: it implies {sums[0]:.10g}, not {value:.10g}")


def _check_conditions(problem: Problem, u: Expression, size: float, slope: float) -> None:
    # Far from the origin, rounding a point's coordinates already moves u.
    size += 1e-15 / TOLERANCE * abs(problem.domain.bounds).max() * slope
    for condition in problem.conditions:
        wall = condition.boundary.quadrature(256)
        a, b, g = problem.robin(condition, wall.x, wall.normals)
        implied = a * u(wall.x) + (b * _slope(u, wall.x, wall.normals) if b.any() else 0)
        _agree(f'the condition "{condition.name}"', implied, g, abs(a) * size + abs(b) * slope, wall.x)
    for tie in problem.periodic:
        wall, what = tie.boundary.quadrature(256), f'the periodic condition "{tie.name}"'
        x, far, normals = wall.x, wall.x + tie.shift, wall.normals
        k, far_k = problem.k_behind(x, normals), problem.k_behind(far, -normals)
        _agree(f"{what}, for the value", u(x), u(far), size, x)
        fluxes = k * _slope(u, x, normals), far_k * _slope(u, far, normals)
        _agree(f"{what}, for the flux", *fluxes, slope * (k + far_k), x)


def _check_continuity(
    problem: Problem,
    u: Expression,
    behind: np.ndarray,
    ahead: np.ndarray,
    normals: np.ndarray,
    size: float,
    typical_flux: float,
) -> None:
    """A jump in u or in its flux passes every pointwise test, but hides a source."""

    def flux(y: np.ndarray) -> np.ndarray:
        return problem.k(y) * _slope(u, y, normals)

    step = ahead - behind
    for what, function, scale in (("u", u, size), ("the flux k ∂u/∂n", flux, typical_flux)):
        here, there = function(behind), function(ahead)
        # The sides are a hair apart, so allow for what changes over a hair on each.
        drift = abs(here - function(behind - step)) + abs(there - function(ahead + step))
        what = f"continuity of {what} across an interface, kink or branch cut"
        _agree(what, here, there, 100 * scale + 4 * drift / TOLERANCE, (behind + ahead) / 2)


def _slope(u: Expression, x: np.ndarray, normals: np.ndarray) -> np.ndarray:
    return (u.grad(x) * normals).sum(1)


def _agree(
    what: str, implied: np.ndarray, given: np.ndarray, scale: np.ndarray | float, x: np.ndarray
) -> None:
    excess = np.nan_to_num(abs(implied - given) - TOLERANCE * (scale + abs(given)))
    if excess[i := np.argmax(excess)] > 0:
        raise BadInput(
            f"does not satisfy {what}: at {show_point(x[i])} it implies {implied[i] + 0:.10g}, "
            f"not {given[i] + 0:.10g}"
        )
