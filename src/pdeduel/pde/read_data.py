"""The tables of a problem file that describe the equation and its conditions."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy

from pdeduel.errors import BadInput, listing
from pdeduel.pde import schema
from pdeduel.pde.conditions import Condition, Mean, Periodic, Pin
from pdeduel.pde.domain import Domain
from pdeduel.pde.expression import NORMAL, Expression
from pdeduel.pde.parser import Scope
from pdeduel.pde.read_domain import read_point
from pdeduel.pde.schema import at


class Data:
    """Reads data, deriving those that say "exact" from the exact solution."""

    def __init__(self, scope: Scope, exact: Expression | None) -> None:
        self.scope, self._exact = scope, exact

    def given(self, place: str, value: float | str) -> Expression:
        with at(place):
            if _derived(value):
                raise BadInput('only f and the g of a condition can be "exact"')
            return self.scope.expression(value)

    def exact(self, place: str) -> Expression:
        if self._exact is None:
            raise BadInput(f'{place}: "exact" needs the solution: add exact = "…" under [solution]')
        return self._exact

    def material(self, spec: schema.ProblemTable, region: int, b: tuple[Expression, ...]) -> list[Expression]:
        """k, c and f of a region, or of the background (−1)."""
        k, c, f = (
            (f"regions[{region}].{key}", getattr(spec.regions[region], key))
            if region >= 0 and getattr(spec.regions[region], key) is not None
            else (f"equation.{key}", getattr(spec.equation, key))
            for key in "kcf"
        )
        known = [self.given(*k), self.given(*c)]
        if not _derived(f[1]):
            return [*known, self.given(*f)]
        u, terms = self.exact(f[0]), []
        for i, slope in enumerate(u.gradient):
            drift = b[i].tree - known[0].gradient[i].tree
            terms += [drift * slope.tree, -known[0].tree * slope.derivative(i).tree]
        return [*known, Expression(sympy.Add(known[1].tree * u.tree, *terms), u.dim)]

    def condition(
        self, table: schema.ConditionTable, place: str
    ) -> tuple[Any, Expression, Expression, Expression]:
        """The kind of a boundary condition, and its a, b and g."""
        kind, place, dim = table.kind, f"{place}.{table.kind}", self.scope.dim
        one, zero = Expression.of(1, dim), Expression.of(0, dim)
        a, b = (one, zero) if kind == "dirichlet" else (zero, one)
        value = getattr(table, kind)
        if table.robin:
            a, b = self.given(f"{place}.a", table.robin.a), self.given(f"{place}.b", table.robin.b)
            value = table.robin.g
        if a.constant == b.constant == 0:
            raise BadInput(f"{place}: a and b are both zero, so it says nothing about u")
        if _derived(value):
            u = self.exact(place)
            slope = sympy.Add(*(n * part.tree for n, part in zip(NORMAL, u.gradient, strict=False)))
            g = Expression(a.tree * u.tree + b.tree * slope, dim)
            kind = "neumann" if kind == "flux" else kind  # k is a factor of both sides
        else:
            g = self.given(place, value)
        return (
            ("dirichlet", one, zero, Expression(g.tree / a.tree, dim)) if b.constant == 0 else (kind, a, b, g)
        )


def _derived(value: Any) -> bool:
    return isinstance(value, str) and value.strip() == "exact"


def read_conditions(tables: list[schema.ConditionTable], domain: Domain, data: Data) -> list[Any]:
    owner = np.full(len(domain.boundary), -1)

    def claim(parts: list[str], i: int, key: str) -> np.ndarray:
        with at(f"conditions[{i}].{key}"):
            pieces = np.unique(np.concatenate([domain.part(part) for part in parts]))
            if (taken := pieces[owner[pieces] >= 0]).size:
                raise BadInput(
                    f"{listing(domain.part_names(taken))} already has a condition, "
                    f"in conditions[{owner[taken[0]]}]; it takes one"
                )
        owner[pieces] = i
        return pieces

    found: list[Any] = []
    names = {"equation", "energy", "interface"}
    for i, table in enumerate(tables):
        place, placed = f"conditions[{i}]", table.kind not in ("periodic", "pin", "mean")
        if placed != (table.on is not None):
            cause = 'needs `on`, the boundary parts, such as on = "all"' if placed else "takes no `on`"
            raise BadInput(f"{place}: a {table.kind} condition {cause}")
        name = table.name or ("+".join(table.on) if table.on and len(table.on) <= 4 else table.kind)
        if name in names:
            if table.name:
                raise BadInput(f'{place}.name: "{name}" is taken; each loss term needs its own name')
            name = f"{name}{i}"
        names.add(name)
        if table.on:
            pieces, (kind, a, b, g) = claim(table.on, i, "on"), data.condition(table, place)
            found.append(Condition(name, kind, tuple(table.on), pieces, domain.boundary[pieces], a, b, g))
        elif table.periodic:
            near, far = (claim([part], i, "periodic") for part in table.periodic)
            with at(f"{place}.periodic"):
                shift, pair = _shift(domain, near, far), (table.periodic[0], table.periodic[1])
            found.append(Periodic(name, pair, near, far, domain.boundary[near], shift))
        else:
            with at(f"{place}.{table.kind}"):
                if any(isinstance(other, Pin | Mean) for other in found):
                    raise BadInput("an earlier pin or mean already fixes the constant; keep one")
                if table.pin:
                    row = read_point(table.pin, data.scope, domain)
                    found.append(Pin(name, row[:-1], float(row[-1])))
                else:
                    found.append(Mean(name, data.scope.number(table.mean or 0)))
    if (owner < 0).any():
        parts = listing(domain.part_names(np.flatnonzero(owner < 0)))
        raise BadInput(
            f"conditions: no condition on {parts}; every part needs one (insulated is neumann = 0)"
        )
    return found


def _shift(domain: Domain, near: np.ndarray, far: np.ndarray) -> np.ndarray:
    """The translation that takes one part of a periodic pair onto the other."""
    here, there = domain.boundary[near], domain.boundary[far]
    if not np.isclose(here.measure, there.measure, rtol=1e-8, atol=0):
        raise BadInput(
            f"the two parts do not match: their sizes are {here.measure:.9g} and {there.measure:.9g}"
        )
    ends = [
        part.at(np.arange(len(part)), np.full((len(part), domain.dim - 1), 0.5)) for part in (here, there)
    ]
    (x, normals), (y, facing) = ends
    if abs(normals - normals[0]).max() > 1e-8 or abs(facing + normals[0]).max() > 1e-8:
        raise BadInput("the two parts do not match: they must be straight, parallel and facing apart")
    return there.sizes @ y / there.measure - here.sizes @ x / here.measure
