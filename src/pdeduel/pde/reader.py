"""From a problem file, or the same tables written in Python, to a `Problem`."""

from __future__ import annotations

import hashlib
import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import sympy

from pdeduel.errors import BadInput, unknown
from pdeduel.pde import schema
from pdeduel.pde.conditions import Condition, Mean, Periodic, Pin
from pdeduel.pde.datafile import read_text, read_values
from pdeduel.pde.domain import Domain
from pdeduel.pde.parser import Scope
from pdeduel.pde.problem import Answer, Coefficient, Problem
from pdeduel.pde.read_data import Data, read_conditions
from pdeduel.pde.read_domain import read_domain, read_point
from pdeduel.pde.schema import at
from pdeduel.pde.shapes import show_point

MAX_PROBLEM_BYTES = 20_000_000


def read_problem(path: Path, parameters: Mapping[str, float | str] | None = None) -> Problem:
    """Read a TOML problem file, with some of its `[parameters]` replaced."""
    with at(path.name):
        text = read_text(path, MAX_PROBLEM_BYTES)
        try:
            tables = tomllib.loads(text)
        except ValueError as error:
            raise BadInput(f"not valid TOML: {error}; text and expressions go in straight quotes") from None
        except RecursionError:
            raise BadInput("its brackets are nested too deeply") from None
        spec = schema.validate(tables)
        if parameters:
            for key in parameters.keys() - spec.parameters.keys():
                raise BadInput(unknown("parameter", key, spec.parameters))
            spec = schema.validate(tables | {"parameters": spec.parameters | _as_toml(parameters)})
        return _build(path.stem, spec, path.parent)


def define_problem(name: str, **tables: Any) -> Problem:
    """A problem written in Python: the keywords are a problem file's tables, as dicts and lists."""
    with at(name):
        return _build(name, schema.validate(_as_toml(tables)), Path())


def _as_toml(value: Any) -> Any:
    """Python's values as the few types that a TOML file has."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Mapping):
        return {key: _as_toml(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_as_toml(entry) for entry in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, str | Path | sympy.Expr):
        return str(value)
    raise BadInput(f"cannot use a {type(value).__name__}; give numbers, lists, and expressions as strings")


def _build(name: str, spec: schema.ProblemTable, folder: Path) -> Problem:
    domain = read_domain(spec)
    scope = Scope(domain.dim, spec.parameters)
    for key, value in spec.parameters.items():
        with at(f"parameters.{key}"):
            scope.expression(value)
    answer = _answer(spec.solution, scope, domain, folder)
    data = Data(scope, answer.exact)
    b = spec.equation.b
    if b is None or b == [0]:
        b = [0] * domain.dim
    if len(b) != domain.dim:
        raise BadInput(f"equation.b: needs one entry for each of the {domain.dim} axes, but has {len(b)}")
    velocity = tuple(data.given(f"equation.b[{i}]", entry) for i, entry in enumerate(b))
    materials = [data.material(spec, i, velocity) for i in range(-1, len(spec.regions))]
    k, c, f = (Coefficient(domain, column) for column in zip(*materials, strict=True))
    found = read_conditions(spec.conditions, domain, data)
    return Problem(
        domain, k, velocity, c, f,
        conditions=tuple(one for one in found if isinstance(one, Condition)),
        periodic=tuple(one for one in found if isinstance(one, Periodic)),
        gauge=next((one for one in found if isinstance(one, Pin | Mean)), None),
        name=name, title=spec.title or name, source=spec.source, description=spec.description,
        parameters=spec.parameters, fingerprint=_fingerprint(spec, answer), answer=answer,
    )  # fmt: skip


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
            probes.append(read_point(probe, scope, domain))
    return Answer(exact, data, np.array(probes) if probes else None)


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
