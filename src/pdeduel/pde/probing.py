"""Searches for what random points miss: poles, zeros, kinks and jumps."""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, islice

import numpy as np
import sympy

from pdeduel.errors import BadInput
from pdeduel.pde.domain import Domain
from pdeduel.pde.expression import Expression
from pdeduel.pde.shapes import show_point

Function = Callable[[np.ndarray], np.ndarray]

_MOST_SWITCHES = 100


def interior_points(domain: Domain) -> np.ndarray:
    """Random points, and some beside every interface, so that the smallest material is seen."""
    x = domain.sample(4000, np.random.default_rng(0)).x
    if len(domain.interfaces.pieces):
        seam = domain.interfaces.pieces.quadrature(64)
        x = np.concatenate([x, domain.inward(seam.x, seam.normals), domain.inward(seam.x, -seam.normals)])
    return x


def well_inside(domain: Domain, x: np.ndarray) -> np.ndarray:
    return domain.contains(x) & (domain.boundary.nearest(x)[1] > 1e-6 * np.ptp(domain.bounds, axis=1).min())


def require_finite(what: str, values: np.ndarray, x: np.ndarray, cure: str = "") -> None:
    if not np.isfinite(values).all():
        raise BadInput(f"{what} is not finite at {show_point(x[np.argmin(np.isfinite(values))])}{cure}")


def climb(
    height: Function, start: np.ndarray, inside: Function, reach: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Go uphill in ever shorter steps. Returns the top, and whether the height grows there without bound."""
    rng, best, heights = np.random.default_rng(0), start, []
    for step in range(4, 44):
        near = best + reach / 2**step * rng.normal(size=(48, len(best)))
        near = np.concatenate([best[None], near[inside(near)]])
        values = np.nan_to_num(height(near), nan=-np.inf, posinf=np.inf)
        best = near[np.argmax(values)]
        heights.append(values.max())
    rising = heights[-1] > 1.3 * heights[-15] and heights[-1] > 3 * heights[0]
    return best, bool(rising or heights[-1] == np.inf)


def summit(domain: Domain, height: Function, x: np.ndarray) -> tuple[np.ndarray, bool]:
    """`climb` from the highest of the points `x`."""
    return climb(height, x[np.argmax(height(x))], domain.contains, np.ptp(domain.bounds, axis=1))


def near_text(domain: Domain, point: np.ndarray) -> str:
    """A point that a search found, without the digits that are noise."""
    return show_point(point.round(9 - int(np.log10(domain.size))))


def may_have_poles(expressions: Iterable[Expression]) -> bool:
    return any(
        tree.has(sympy.log, sympy.tan, sympy.cot, sympy.atanh)
        or any(not power.exp.is_positive for power in tree.atoms(sympy.Pow))
        for tree in {expression.tree for expression in expressions}
    )


def require_bounded(
    domain: Domain, what: str, function: Function, parts: Iterable[Expression], x: np.ndarray
) -> np.ndarray | None:
    """Refuse a pole inside the domain. One on the boundary may be legal, and is returned."""
    require_finite(what, function(x), x)
    if not may_have_poles(parts):
        return None
    top, unbounded = summit(domain, lambda y: abs(function(y)), x)
    if unbounded and well_inside(domain, top[None])[0]:
        raise BadInput(f"{what} is not finite near {near_text(domain, top)}, which is inside the domain")
    return top if unbounded else None


def _switches(tree: sympy.Expr) -> Iterator[tuple[sympy.Expr, Function]]:
    """Functions s, each with a label: the formula that is in force can change only where label(s) does."""
    for node in sympy.ordered(tree.atoms(sympy.Function, sympy.Min, sympy.Max, sympy.Rel)):
        if isinstance(node, sympy.Abs | sympy.sign | sympy.Heaviside | sympy.atan2):
            yield node.args[0], np.sign
        elif isinstance(node, sympy.floor | sympy.ceiling):
            yield node.args[0], np.floor
        elif isinstance(node, sympy.Min | sympy.Max | sympy.Rel):
            yield from ((a - b, np.sign) for a, b in combinations(node.args, 2))


def seams(domain: Domain, parts: Iterable[Expression], x: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """Pairs of points a hair apart, on the two sides of a change of formula, and the unit normals there."""
    found = dict.fromkeys(switch for part in dict.fromkeys(parts) for switch in _switches(part.tree))
    for tree, label in islice(found, _MOST_SWITCHES):
        level = Expression(tree, domain.dim)
        differ = np.flatnonzero(np.diff(label(level(x))))[:64]
        a, b, side = x[differ], x[differ + 1], label(level(x[differ]))
        for _ in range(45 if len(a) else 0):
            middle = (a + b) / 2
            same = (label(level(middle)) == side)[:, None]
            a, b = np.where(same, middle, a), np.where(same, b, middle)
        normals = level.grad(a)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        keep = np.isfinite(normals).all(1) & np.isfinite(a).all(1)
        keep[keep] = well_inside(domain, a[keep]) if keep.any() else False
        if keep.any():
            a, normals = a[keep], normals[keep]
            yield domain.inward(a, normals), domain.inward(a, -normals), normals


def imbalance(terms: Callable[[int], list[np.ndarray]], tolerance: float) -> list[float] | None:
    """The integrals of the weighted values `terms(n)`, unless they cancel within the quadrature's error."""
    sums = []
    for n in (4_000, 30_000, 200_000):
        values = terms(n)
        sums.append([float(value.sum()) for value in values])
        if abs(sum(sums[-1])) <= tolerance * sum(abs(value).sum() for value in values):
            return None
    return sums[-1] if abs(sum(sums[-1])) > 3 * np.ptp(np.sum(sums, 1)) else None
