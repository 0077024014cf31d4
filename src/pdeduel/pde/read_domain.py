"""The tables of a problem file that describe shapes and points."""

from __future__ import annotations

import numpy as np

from pdeduel.errors import BadInput
from pdeduel.pde import schema
from pdeduel.pde.domain import Domain
from pdeduel.pde.expression import MAX_DIM
from pdeduel.pde.parser import Scope
from pdeduel.pde.schema import at
from pdeduel.pde.shapes import MAX_KOCH_LEVEL, MAX_VERTICES, Box, Disc, Koch, Polygon, Shape, show_point


def _shape(table: schema.ShapeTable, scope: Scope, place: str, dim: int | None = None) -> Shape:
    def numbers(rows: list[list[float | str]]) -> np.ndarray:
        values = np.array([[scope.number(value) for value in row] for row in rows])
        if abs(values).max() >= 1e30:
            raise BadInput("coordinates must lie below the limit of 1e30")
        return values

    shape: Shape
    with at(f"{place}.{table.kind}"):
        if table.polygon:
            shape = Polygon(numbers(table.polygon))
        elif table.disc:
            shape = Disc(numbers([table.disc.center])[0], numbers([[table.disc.radius]]).item())
        elif table.koch:
            with at("level"):
                level = scope.integer(table.koch.level, 0, MAX_KOCH_LEVEL)
            shape = Koch.at_level(level, numbers([[table.koch.radius]]).item())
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
        if extent.min() <= 1e-8 * abs(shape.bounds).max() or not 1e-30 < extent.min() <= extent.max() < 1e30:
            raise BadInput("sizes must lie between 1e-30 and 1e30, and above 1e-8 of the largest coordinate")
    return shape


def read_domain(spec: schema.ProblemTable) -> Domain:
    scope = Scope(0, spec.parameters)
    outer = _shape(spec.domain, scope, "domain")
    dim = len(outer.bounds)
    if (spec.domain.holes and dim != 2) or (spec.regions and dim > 2):
        raise BadInput(f"holes need a 2D domain, and regions a 1D or 2D one; this one is {dim}D")
    sides = len(outer.boundary)

    def inner(table: schema.ShapeTable, place: str) -> Shape:
        nonlocal sides
        shape = _shape(table, scope, place, dim)
        if (sides := sides + len(shape.boundary)) > MAX_VERTICES:
            raise BadInput(
                f"{place}: the shapes together have more vertices than the limit of {MAX_VERTICES:,}"
            )
        if np.ptp(shape.bounds, axis=1).min() < 1e-8 * np.ptp(outer.bounds, axis=1).max():
            raise BadInput(f"{place}: it is too small; the limit is 1e-8 of the domain's size")
        return shape

    holes = {}
    for i, table in enumerate(spec.domain.holes):
        name = table.name or f"hole{i}"
        if name in holes:
            raise BadInput(f'domain.holes[{i}].name: two holes are called "{name}"')
        holes[name] = inner(table, f"domain.holes[{i}]")
    regions = tuple(inner(table, f"regions[{i}]") for i, table in enumerate(spec.regions))
    with at("domain.holes"):
        return Domain(outer, holes, regions)


def read_point(table: schema.PointTable, scope: Scope, domain: Domain) -> np.ndarray:
    """The coordinates of a pin or probe, followed by its value."""
    row = np.array([scope.number(value) for value in (*table.at, table.value)])
    if len(table.at) != domain.dim:
        raise BadInput(f"`at` needs {domain.dim} coordinates, but has {len(table.at)}")
    if abs(row[:-1]).max() >= 1e30 or not domain.covers(row[None, :-1])[0]:
        raise BadInput(f"{show_point(row[:-1])} is outside the domain")
    return row
