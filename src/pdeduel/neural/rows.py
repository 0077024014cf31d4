"""The equation and every condition as rows: linear in u, ∇u and Δu at a few points each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pdeduel.pde import Boundary, Pin, Points, Problem, quadrature


@dataclass(frozen=True, eq=False)
class Rows:
    """The loss term Σᵢ weightᵢ (Σⱼ coefficientsⱼᵢ · jet(xⱼᵢ) − dataᵢ)², over m rows of p points each.

    `x` is (p, m, d), `material` (p, m), `coefficients` (p, m, d + 2), and `data` and `weight` (m,).
    """

    name: str
    x: np.ndarray
    material: np.ndarray
    coefficients: np.ndarray
    data: np.ndarray
    weight: np.ndarray

    def __len__(self) -> int:
        return len(self.data)

    def take(self, index: np.ndarray, factor: np.ndarray) -> Rows:
        """Some of the rows, their weights multiplied by `factor`."""
        x, material, coefficients = (array[:, index] for array in (self.x, self.material, self.coefficients))
        return Rows(self.name, x, material, coefficients, self.data[index], self.weight[index] * factor)

    def weighted(self, factor: np.ndarray | float) -> Rows:
        return replace(self, weight=self.weight * factor)

    def size(self, length: float) -> np.ndarray:
        """(m,): about how far each row moves when u changes by 1 over `length`."""
        c = abs(self.coefficients)
        return (c[..., 0] + np.linalg.norm(c[..., 1:-1], axis=2) / length + c[..., -1] / length**2).sum(0)


def equation_rows(problem: Problem, x: np.ndarray) -> Rows:
    material = problem.domain.material(x)
    drift = problem.b(x) - problem.k.grad(x, material)
    coefficients = np.column_stack([problem.c(x, material), drift, -problem.k(x, material)])
    return _mean_square("equation", [(x, material, coefficients)], problem.f(x, material))


def condition_rows(problem: Problem, n: int, rng: np.random.Generator) -> Iterator[Rows]:
    """Conditions, interfaces and gauge, on about `n` points. Short parts get more than their share."""
    domain, interfaces = problem.domain, problem.domain.interfaces
    parts = len(problem.conditions) + len(problem.periodic) + bool(len(interfaces.pieces))

    def sample(part: Boundary) -> Points:
        share = part.measure / (domain.boundary.measure + interfaces.pieces.measure)
        return part.sample(max(8, round(n * (share + 1 / parts) / 2)), rng)

    def behind(x: np.ndarray, normals: np.ndarray) -> np.ndarray:
        return domain.material(domain.inward(x, normals))

    for condition in problem.conditions:
        points = sample(condition.boundary)
        x, normals = points.x, points.normals
        a, b, g = problem.robin(condition, x, normals)
        yield _mean_square(condition.name, [(x, behind(x, normals), _robin(a, b, normals))], g)
    for tie in problem.periodic:
        points = sample(tie.boundary)
        ends = (points.x, points.normals), (points.x + tie.shift, -points.normals)
        sides = [(x, behind(x, normals)) for x, normals in ends]
        yield from _matching(problem, (f"{tie.name}.value", f"{tie.name}.slope"), sides, points.normals)
    if len(interfaces.pieces):
        points = sample(interfaces.pieces)
        sides = [(points.x, side[points.piece]) for side in (interfaces.behind, interfaces.ahead)]
        yield from _matching(problem, ("interface.value", "interface.flux"), sides, points.normals)
    if gauge := problem.gauge:
        if isinstance(gauge, Pin):
            points = Points(gauge.at[None], np.ones(1))
        else:
            points = quadrature(problem, 48 if domain.dim == 1 else 1024)
        x = points.x[:, None]
        coefficients = np.zeros((len(x), 1, domain.dim + 2))
        coefficients[:, 0, 0] = points.weights / points.weights.sum()
        inside = points.x
        if domain.regions and isinstance(gauge, Pin):  # it may lie on the boundary, where no material is
            near = inside + 100 * domain.tolerance * rng.normal(size=(256, domain.dim))
            inside = np.r_[near[domain.contains(near)], inside][:1]
        material = domain.material(inside)[:, None]
        yield Rows(gauge.name, x, material, coefficients, np.array([gauge.value]), np.ones(1))


def anchor_row(problem: Problem, value: float, rng: np.random.Generator) -> Rows:
    """u = `value` at a random point. A constant that nothing holds can grow until it costs digits."""
    x = problem.domain.sample(1, rng).x
    at_point = x, problem.domain.material(x), np.eye(1, problem.dim + 2)
    return _mean_square("anchor", [at_point], np.array([value]))


def _matching(
    problem: Problem, names: tuple[str, str], sides: list[tuple[np.ndarray, np.ndarray]], normals: np.ndarray
) -> Iterator[Rows]:
    """u, and then k ∂u/∂n, agree between two sides, each given as points and their materials."""
    zero = np.zeros(len(normals))
    signed = list(zip((1, -1), sides, strict=True))
    values = [(*side, _robin(zero + sign, zero, normals)) for sign, side in signed]
    fluxes = [(*side, _robin(zero, sign * problem.k(*side), normals)) for sign, side in signed]
    yield _mean_square(names[0], values, zero)
    yield _mean_square(names[1], fluxes, zero)


def _robin(a: np.ndarray, b: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """The coefficients of a u + b ∂u/∂n."""
    return np.column_stack([a, b[:, None] * normals, np.zeros(len(a))])


def _mean_square(name: str, points: Sequence[tuple[np.ndarray, ...]], data: np.ndarray) -> Rows:
    x, material, coefficients = map(np.stack, zip(*points, strict=True))
    return Rows(name, x, material, coefficients, data, np.full(len(data), 1 / len(data)))
