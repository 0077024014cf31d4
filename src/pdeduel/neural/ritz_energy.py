"""The energy that a symmetric, coercive problem's solution minimises, as a loss."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from torch import Tensor

from pdeduel.neural.model import Model
from pdeduel.neural.ritz_points import Rule, boundary_rule, interior_rule
from pdeduel.neural.trainer import Objective, Terms
from pdeduel.pde import Boundary, Pin, Points, Problem
from pdeduel.solver import Unsupported

SOFT = 30  # the penalty at the start: a stiff one would hold the network to its first guess


def require_energy(problem: Problem) -> None:
    if not problem.symmetric:
        raise Unsupported("convection makes the problem unsymmetric, so it has no energy to minimise")
    if not problem.coercive:
        raise Unsupported("with c < 0, or a/b < 0 in a Robin condition, the energy may have no minimum")


@dataclass(frozen=True)
class Energy:
    """∫ ½k|∇u|² + ½cu² − fu, plus ∫ ½αu² − qu where k ∂u/∂n + αu = q, on fresh points at every call.

    Dirichlet values, periodic pairs and the seams between materials add ½∫β(mismatch)², with
    β = `penalty` · (k/ℓ + √(kc)) and ℓ half the domain's width. It rises over the first `ramp` calls.
    Terms are counted from u = offset, in units of scale² ∫(k/ℓ² + c), so that units do not matter.
    """

    penalty: float = 1e4
    points: int = 1000
    boundary_points: int = 500
    ramp: int = 0
    rule: Callable[[Problem, int], Rule] = interior_rule

    def __call__(self, problem: Problem, model: Model, rng: np.random.Generator) -> Objective:
        require_energy(problem)
        return _Estimate(self, problem, model, rng)


class _Estimate:
    """Works on the network's own output v = (u − offset)/scale, which keeps its digits in float32."""

    def __init__(self, energy: Energy, problem: Problem, model: Model, rng: np.random.Generator) -> None:
        self.energy, self.problem, self.model, self.rng, self.calls = energy, problem, model, rng, count(1)
        domain = problem.domain

        def rule(part: Boundary) -> Rule:
            return boundary_rule(
                part, max(16, round(energy.boundary_points * part.measure / domain.boundary.measure))
            )

        self.inside = energy.rule(problem, energy.points)
        self.rims = [rule(condition.boundary) for condition in problem.conditions]
        self.seams = [(tie.name, rule(tie.boundary), tie.shift) for tie in problem.periodic]
        if model.heads:
            self.seams.append(("interfaces", rule(domain.interfaces.pieces), np.zeros(domain.dim)))
        self.length = np.ptp(domain.bounds, axis=1).min() / 2
        at = self.inside(rng)
        self.unit = at.weights @ (problem.k(at.x) / self.length**2 + problem.c(at.x))

    def __call__(self) -> Terms:
        rise, final = min(1, next(self.calls) / max(self.energy.ramp, 1)), self.energy.penalty
        terms: dict[str, Tensor] = {}
        for name, term in self._terms(final**rise * min(SOFT, final) ** (1 - rise)):
            terms[name] = terms[name] + term if name in terms else term
        return terms

    def _terms(self, penalty: float) -> Iterator[tuple[str, Tensor]]:
        problem, model, gauge = self.problem, self.model, self.problem.gauge
        at = self.inside(self.rng)
        rims = [rule(self.rng) for rule in self.rims]
        seams = [(name, rule(self.rng), shift) for name, rule, shift in self.seams]
        # The network runs once for all sides; they are then read back in this order.
        sides = [(rim.x, rim.normals) for rim in rims]
        for _, rim, shift in seams:
            sides += [(rim.x, rim.normals), (rim.x + shift, -rim.normals)]
        if isinstance(gauge, Pin):
            sides.append((gauge.at[None], np.zeros((1, problem.dim))))
        x, normals = map(np.concatenate, zip(*sides, strict=True))
        material = problem.domain.material(problem.domain.inward(x, normals))
        k, c = problem.k(x, material), problem.c(x, material)
        cuts = np.cumsum([len(side[0]) for side in sides[:-1]], dtype=int).tolist()
        values = model.raw(model.sites(x, 0, material))[0].tensor_split(cuts)
        sides_read = zip(
            values, np.split(penalty * (k / self.length + np.sqrt(abs(k * c))), cuts), strict=True
        )

        material = problem.domain.material(at.x)
        jet = model.raw(model.sites(at.x, 1, material))
        k, c, f = (field(at.x, material) for field in (problem.k, problem.c, problem.f))
        yield "energy", self._integral(at.weights * k / 2, jet[1:].square().sum(0))
        yield "energy", self._reaction(at, c, f, jet[0])
        for condition, rim in zip(problem.conditions, rims, strict=True):
            v, beta = next(sides_read)
            if condition.kind == "dirichlet":
                gap = v - model.tensor((condition.g(rim.x, rim.normals) - model.offset) / model.scale)
                yield condition.name, self._integral(rim.weights * beta / 2, gap.square())
            else:
                yield condition.name, self._reaction(rim, *problem.natural(condition, rim.x, rim.normals), v)
        for name, rim, _ in seams:
            (near, beta), (far, far_beta) = next(sides_read), next(sides_read)
            yield name, self._integral(rim.weights * np.minimum(beta, far_beta) / 2, (near - far).square())
        if problem.singular:  # the energy cannot see the constant, which would drift with the noise
            level = (
                values[-1][0]
                if isinstance(gauge, Pin)
                else jet[0] @ model.tensor(at.weights / at.weights.sum())
            )
            target = (gauge.value - model.offset) / model.scale if gauge else 0.0
            yield gauge.name if gauge else "anchor", (level - target) ** 2

    def _integral(self, weights: np.ndarray, values: Tensor) -> Tensor:
        return self.model.tensor(weights / self.unit) @ values

    def _reaction(self, at: Points, c: np.ndarray, f: np.ndarray, v: Tensor) -> Tensor:
        """∫ ½cu² − fu."""
        load = (f - c * self.model.offset) / self.model.scale
        return self._integral(at.weights * c / 2, v * v) - self._integral(at.weights * load, v)
