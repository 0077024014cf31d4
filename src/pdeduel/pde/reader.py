"""From a problem file, or the same tables written in Python, to a `Problem`."""

from __future__ import annotations

import hashlib
import json
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import sympy

from pdeduel.errors import BadInput, listing, unknown
from pdeduel.pde import schema
from pdeduel.pde.conditions import Condition, Mean, Periodic, Pin
from pdeduel.pde.datafile import read_text, read_values
from pdeduel.pde.domain import Domain
from pdeduel.pde.expression import MAX_DIM, NORMAL, Expression
from pdeduel.pde.parser import Scope
from pdeduel.pde.problem import Answer, Coefficient, Problem
from pdeduel.pde.shapes import MAX_KOCH_LEVEL, Box, Disc, Koch, Polygon, Shape, show_point


def read_problem(path: Path, parameters: Mapping[str, float | str] | None = None) -> Problem:
    """Read a TOML problem file, with some of its `[parameters]` replaced."""
    with at(path.name):
        try:
            tables = tomllib.loads(read_text(path))
        except tomllib.TOMLDecodeError as error:
            raise BadInput(f"not valid TOML: {error}; text and expressions go in straight quotes") from None
        except RecursionError:
            raise BadInput("its brackets are nested too deeply") from None
        spec = schema.validate(tables)
        for key, value in (parameters or {}).items():
            if key not in spec.parameters:
                raise BadInput(unknown("parameter", key, spec.parameters))
            spec.parameters[key] = value
        return _build(path.stem, spec, path.parent)


def define_problem(name: str, **tables: Any) -> Problem:
    """A problem written in Python: the keywords are a problem file's tables, as dicts and lists."""
    with at(name):
        plain = json.loads(json.dumps(tables, default=_plain))
        return _build(name, schema.validate(plain), Path())


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Path | sympy.Expr):
        return str(value)
    raise BadInput(f"cannot use a {type(value).__name__}; give numbers, lists, and expressions as strings")


@contextmanager
def at(place: str) -> Iterator[None]:
    """Prefix the place to any complaint raised inside."""
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{place}: {error}") from None


def _build(name: str, spec: schema.ProblemTable, folder: Path) -> Problem:
    domain = _domain(spec)
    scope = Scope(domain.dim, spec.parameters)
    for key, value in spec.parameters.items():
        with at(f"parameters.{key}"):
            scope.expression(value)
    answer = _answer(spec.solution, scope, domain, folder)
    data = _Data(scope, answer.exact)
    b = spec.equation.b
    if b is None or b == [0]:
        b = [0] * domain.dim
    if len(b) != domain.dim:
        raise BadInput(f"equation.b: needs one entry for each of the {domain.dim} axes, but has {len(b)}")
    velocity = tuple(data.given(f"equation.b[{i}]", entry) for i, entry in enumerate(b))
    materials = [data.material(spec, i, velocity) for i in range(-1, len(spec.regions))]
    k, c, f = (Coefficient(domain, column) for column in zip(*materials, strict=True))
    found = _conditions(spec.conditions, domain, data)
    return Problem(
        domain, k, velocity, c, f,
        conditions=tuple(one for one in found if isinstance(one, Condition)),
        periodic=tuple(one for one in found if isinstance(one, Periodic)),
        gauge=next((one for one in found if isinstance(one, Pin | Mean)), None),
        name=name, title=spec.title or name, source=spec.source, description=spec.description,
        parameters=spec.parameters, fingerprint=_fingerprint(spec, answer), answer=answer,
    )  # fmt: skip


def _shape(table: schema.ShapeTable, scope: Scope, place: str, dim: int | None = None) -> Shape:
    def numbers(rows: list[list[float | str]]) -> np.ndarray:
        return np.array([[scope.number(value) for value in row] for row in rows])

    shape: Shape
    with at(f"{place}.{table.kind}"):
        if table.polygon:
            shape = Polygon(numbers(table.polygon))
        elif table.disc:
            shape = Disc(numbers([table.disc.center])[0], scope.number(table.disc.radius))
        elif table.koch:
            with at("level"):
                level = scope.integer(table.koch.level, 0, MAX_KOCH_LEVEL)
            shape = Koch.at_level(level, scope.number(table.koch.radius))
        elif rows := table.rectangle or (table.interval and [table.interval]):
            shape = Box(numbers(rows), ("left", "right", "bottom", "top")[: 2 * len(rows)])
        else:
            rows = [table.cube.range] * scope.integer(table.cube.dim, 1, MAX_DIM) if table.cube else table.box
            assert rows
            sides = tuple(f"x{i + 1}_{end}" for i in range(len(rows)) for end in ("min", "max"))
            shape = Box(numbers(rows), sides)
        if dim and len(shape.bounds) != dim:
            raise BadInput(f"this shape is {len(shape.bounds)}D, but the domain is {dim}D")
        extent = np.ptp(shape.bounds, axis=1)
        if not (
            1e-30 < extent.min() and extent.max() < 1e30 and extent.min() > 1e-8 * abs(shape.bounds).max()
        ):
            raise BadInput("sizes must lie between 1e-30 and 1e30, and above 1e-8 of the largest coordinate")
    return shape


def _domain(spec: schema.ProblemTable) -> Domain:
    scope = Scope(0, spec.parameters)
    outer = _shape(spec.domain, scope, "domain")
    dim = len(outer.bounds)
    if (spec.domain.holes and dim != 2) or (spec.regions and dim > 2):
        raise BadInput(f"holes need a 2D domain, and regions a 1D or 2D one; this one is {dim}D")
    holes = {}
    for i, table in enumerate(spec.domain.holes):
        name = table.name or f"hole{i}"
        if name in holes:
            raise BadInput(f'domain.holes[{i}].name: two holes are called "{name}"')
        holes[name] = _shape(table, scope, f"domain.holes[{i}]", dim)
    regions = tuple(_shape(table, scope, f"regions[{i}]", dim) for i, table in enumerate(spec.regions))
    with at("domain.holes"):
        return Domain(outer, holes, regions)


def _point(table: schema.PointTable, scope: Scope, domain: Domain) -> np.ndarray:
    """The coordinates of a pin or probe, followed by its value."""
    row = np.array([scope.number(value) for value in (*table.at, table.value)])
    if len(table.at) != domain.dim:
        raise BadInput(f"`at` needs {domain.dim} coordinates, but has {len(table.at)}")
    if not domain.covers(row[None, :-1])[0]:
        raise BadInput(f"{show_point(row[:-1])} is outside the domain")
    return row


def _answer(table: schema.SolutionTable, scope: Scope, domain: Domain, folder: Path) -> Answer:
    if table.exact is not None and table.data is not None:
        raise BadInput("solution: give exact or data, not both")
    with at("solution.exact"):
        exact = None if table.exact is None else scope.expression(table.exact)
    with at("solution.data"):
        data = None if table.data is None else read_values(folder / table.data, domain.dim)
        if data is not None and (outside := ~domain.covers(data[:, :-1], slack=1e-3)).any():
            raise BadInput(
                f"{outside.sum():,} of its {len(data):,} points lie outside the domain, such as "
                f"{show_point(data[outside][0, :-1])}; check the units and the order of the columns"
            )
    probes = []
    for i, probe in enumerate(table.probes):
        with at(f"solution.probes[{i}]"):
            probes.append(_point(probe, scope, domain))
    return Answer(exact, data, np.array(probes) if probes else None)


class _Data:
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
        a, b, value = (
            (one, zero, table.dirichlet) if kind == "dirichlet" else (zero, one, getattr(table, kind))
        )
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


def _conditions(tables: list[schema.ConditionTable], domain: Domain, data: _Data) -> list[Any]:
    owner = np.full(len(domain.boundary), -1)

    def claim(names: list[str], i: int, key: str) -> np.ndarray:
        with at(f"conditions[{i}].{key}"):
            pieces = np.unique(np.concatenate([domain.part(name) for name in names]))
            if (taken := pieces[owner[pieces] >= 0]).size:
                parts = listing(domain.part_names(taken))
                raise BadInput(
                    f"{parts} already has a condition, in conditions[{owner[taken[0]]}]; it takes one"
                )
        owner[pieces] = i
        return pieces

    found: list[Any] = []
    for i, table in enumerate(tables):
        place, placed = f"conditions[{i}]", table.kind not in ("periodic", "pin", "mean")
        if placed != (table.on is not None):
            cause = 'needs `on`, the boundary parts, such as on = "all"' if placed else "takes no `on`"
            raise BadInput(f"{place}: a {table.kind} condition {cause}")
        name = table.name or ("+".join(table.on) if table.on and len(table.on) <= 4 else table.kind)
        if name in ("equation", "energy", "interface", *(other.name for other in found)):
            if table.name:
                raise BadInput(f'{place}.name: "{name}" is taken; each loss term needs its own name')
            name = f"{name}{i}"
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
                    row = _point(table.pin, data.scope, domain)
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


def _fingerprint(spec: schema.ProblemTable, answer: Answer) -> str:
    """A hash of what the file says, less its words, its layout and the order of its conditions."""

    def canonical(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: canonical(entry) for key, entry in value.items()}
        if isinstance(value, list):
            return [canonical(entry) for entry in value]
        try:
            return float(value)
        except ValueError:
            return "".join(value.replace("**", "^").split())

    unnamed = {"__all__": {"name"}}
    words: Any = {"title": True, "source": True, "description": True, "solution": {"probes", "data"}}
    words |= {"conditions": unnamed, "regions": unnamed}
    tables = canonical(spec.model_dump(exclude=words, exclude_none=True, warnings=False))
    tables["conditions"] = sorted(json.dumps(table, sort_keys=True) for table in tables["conditions"])
    digest = hashlib.sha256(json.dumps(tables, sort_keys=True).encode())
    digest.update(b"" if answer.data is None else answer.data.tobytes())
    return digest.hexdigest()[:12]
