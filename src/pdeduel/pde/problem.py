"""The statement that every solver gets: −∇·(k∇u) + b·∇u + c u = f, with its conditions."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from pdeduel.pde.conditions import Condition, Mean, Periodic, Pin
from pdeduel.pde.domain import Domain
from pdeduel.pde.expression import Expression, array_module, to_numpy


@dataclass(frozen=True, eq=False)
class Coefficient:
    """One expression for each material. Pass `material` (n,) for points that may lie on an interface."""

    domain: Domain
    by_material: tuple[Expression, ...]

    def __call__(self, x: Any, material: np.ndarray | None = None) -> Any:
        """Values (n,) at points (n, d), an array or a tensor."""
        values = self._evaluate(x, material)
        if isinstance(values, np.ndarray) and (lost := np.isnan(values)).any():
            # 0/0 at a single point, as in sin(r)/r: take the value beside it, towards the domain's middle.
            x, (low, high) = np.asarray(x)[lost], self.domain.bounds.T
            beside = x + 1e-6 * (low + 0.6180339 * (high - low) - x)
            values[lost] = self._evaluate(beside, None if material is None else material[lost])
        return values

    @cached_property
    def _distinct(self) -> tuple[list[Expression], np.ndarray]:
        """The different expressions, and which of them each material has."""
        index = {expression: i for i, expression in enumerate(dict.fromkeys(self.by_material))}
        return list(index), np.array([index[expression] for expression in self.by_material])

    def _evaluate(self, x: Any, material: np.ndarray | None) -> Any:
        expressions, choice = self._distinct
        if len(expressions) == 1:
            return expressions[0](x)
        if material is None:
            material = self.domain.material(to_numpy(x))
        values = array_module(x).zeros_like(x[:, 0] * 1.0)
        choice = choice[material]
        for index in np.unique(choice):
            here = np.flatnonzero(choice == index)
            values[here] = expressions[index](x[here])
        return values

    def grad(self, x: Any, material: np.ndarray | None = None) -> Any:
        """The gradient (n, d) within each material."""
        return array_module(x).stack([axis(x, material) for axis in self._gradient], 1)

    @cached_property
    def _gradient(self) -> list[Coefficient]:
        axes = zip(*(expression.gradient for expression in self.by_material), strict=True)
        return [Coefficient(self.domain, axis) for axis in axes]

    @property
    def constant(self) -> float | None:
        """The value, if it is the same everywhere."""
        values = {expression.constant for expression in self.by_material}
        return values.pop() if len(values) == 1 else None


@dataclass(frozen=True, eq=False)
class Answer:
    """What is known of the solution. `data` and `probes` have rows of coordinates followed by u."""

    exact: Expression | None = None
    data: np.ndarray | None = None
    probes: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Problem:
    """A steady, linear, scalar boundary value problem.

    `conditions` and `periodic` cover the boundary between them; `gauge` fixes the free constant, if any.
    `fingerprint` changes with the mathematics, and not with titles, names or comments.
    """

    domain: Domain
    k: Coefficient
    velocity: tuple[Expression, ...]
    c: Coefficient
    f: Coefficient
    conditions: tuple[Condition, ...]
    periodic: tuple[Periodic, ...] = ()
    gauge: Pin | Mean | None = None
    name: str = ""
    title: str = ""
    source: str = ""
    description: str = ""
    parameters: dict[str, float | str] = field(default_factory=dict)
    fingerprint: str = ""
    answer: Answer = field(default_factory=Answer)

    def __repr__(self) -> str:
        return f"Problem({self.name!r}, on {self.domain})"

    def blind(self) -> Problem:
        """The problem as a solver sees it: without its name, its words or its answer."""
        words: dict[str, Any] = dict.fromkeys(("name", "title", "source", "description", "fingerprint"), "")
        return replace(self, **words, parameters={}, answer=Answer())

    @property
    def dim(self) -> int:
        return self.domain.dim

    def b(self, x: Any) -> Any:
        """The velocity (n, d) at points (n, d)."""
        return array_module(x).stack([component(x) for component in self.velocity], 1)

    @property
    def symmetric(self) -> bool:
        """Whether there is no convection."""
        return all(component.constant == 0 for component in self.velocity)

    @property
    def coercive(self) -> bool:
        """Whether u minimises an energy: no convection, c ≥ 0, and a/b ≥ 0 in Robin conditions (sampled)."""
        if not self.symmetric:
            return False
        c, rng = self.c.constant, np.random.default_rng(0)
        if (self.c(self.domain.sample(4096, rng).x).min() if c is None else c) < 0:
            return False
        spots = [
            (robin, robin.boundary.sample(512, rng).x) for robin in self.conditions if robin.kind == "robin"
        ]
        return all((robin.a(x) * robin.b(x) >= 0).all() for robin, x in spots)

    @property
    def singular(self) -> bool:
        """Whether the equation and the boundary leave a constant free."""
        return self.c.constant == 0 and all(condition.a.constant == 0 for condition in self.conditions)

    @property
    def floating(self) -> bool:
        """Whether u is defined only up to a constant: singular, and with no pin or mean."""
        return self.singular and self.gauge is None

    def robin(self, condition: Condition, x: Any, normals: Any) -> tuple[Any, Any, Any]:
        """a, b and g (n,) of a u + b ∂u/∂n = g, at points of a condition of any kind."""
        b = condition.b(x) * self.k_behind(x, normals) if condition.kind == "flux" else condition.b(x)
        return condition.a(x), b, condition.g(x, normals)

    def k_behind(self, x: Any, normals: Any) -> Any:
        """k at points of a boundary or interface, on the side that the normals leave."""
        if not self.domain.regions:
            return self.k(x)
        return self.k(x, self.domain.material(self.domain.inward(to_numpy(x), to_numpy(normals))))

    def natural(self, condition: Condition, x: Any, normals: Any) -> tuple[Any, Any]:
        """α and q (n,) of k ∂u/∂n + α u = q: a condition other than Dirichlet's, as weak forms take it."""
        a, b, g = self.robin(condition, x, normals)
        scale = self.k_behind(x, normals) / b
        return a * scale, g * scale

    def residual(self, x: Any, u: Any, grad: Any, laplacian: Any) -> Any:
        """−∇·(k∇u) + b·∇u + c u − f at points inside materials, from u (n,), ∇u (n, d) and Δu (n,)."""
        drift = ((self.b(x) - self.k.grad(x)) * grad).sum(1)
        return -self.k(x) * laplacian + drift + self.c(x) * u - self.f(x)

    def dirichlet(self, x: np.ndarray, pieces: np.ndarray) -> np.ndarray:
        """The Dirichlet value at points of the given pieces of `domain.boundary`; NaN where there is none."""
        values = np.full(len(x), np.nan)
        for condition in self.conditions:
            if condition.kind == "dirichlet":
                here = np.isin(pieces, condition.pieces)
                values[here] = condition.g(x[here])
        return values
