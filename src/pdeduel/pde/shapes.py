"""The shapes that domains, holes and regions are made of."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from pdeduel.errors import BadInput
from pdeduel.pde.boundary import Boundary, Curves, Faces, as_complex, as_points

MAX_VERTICES = 250_000
MAX_KOCH_LEVEL = 8


@dataclass(frozen=True, eq=False)
class Box:
    """An interval, a rectangle or a box. `bounds` is (d, 2); `sides` names both ends of each axis."""

    bounds: np.ndarray
    sides: tuple[str, ...]

    def __post_init__(self) -> None:
        for low, high in self.bounds:
            if low >= high:
                raise BadInput(f"[{low:g}, {high:g}] is empty; give each axis its range, as [low, high]")

    @property
    def measure(self) -> float:
        return float(np.ptp(self.bounds, axis=1).prod())

    @property
    def parts(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.sides)}

    @cached_property
    def boundary(self) -> Boundary:
        dim = len(self.bounds)
        if dim == 2:
            a, b, c, d = (complex(self.bounds[0, i], self.bounds[1, j]) for j in (0, 1) for i in (0, 1))
            return Curves.straight(np.array([c, b, a, d]), np.array([a, d, b, c]))
        normals = np.kron(np.eye(dim), [[-1.0], [1.0]]) + 0.0
        low, high = self.bounds[:, 0], self.bounds[:, 1]
        return Faces(np.where(normals > 0, high, low), np.where(normals < 0, low, high), normals)

    def contains(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(((x >= self.bounds[:, 0]) & (x <= self.bounds[:, 1])).all(1))

    def __str__(self) -> str:
        ranges = [f"[{low:g}, {high:g}]" for low, high in self.bounds]
        return (
            f"{ranges[0]}^{len(ranges)}" if len(ranges) > 3 and len(set(ranges)) == 1 else " × ".join(ranges)
        )


@dataclass(frozen=True, eq=False)
class Disc:
    center: np.ndarray
    radius: float

    def __post_init__(self) -> None:
        if self.radius <= 0:
            raise BadInput(f"the radius must be positive, not {self.radius:g}")

    @cached_property
    def bounds(self) -> np.ndarray:
        return self.center[:, None] + [-self.radius, self.radius]

    @property
    def measure(self) -> float:
        return np.pi * self.radius**2

    @property
    def parts(self) -> dict[str, int]:
        return {}

    @cached_property
    def boundary(self) -> Curves:
        center = np.full(4, as_complex(self.center))
        start = center + self.radius * np.array([1, 1j, -1, -1j])
        return Curves(start, np.roll(start, -1), center, np.full(4, np.pi / 2))

    def contains(self, x: np.ndarray) -> np.ndarray:
        return (x[:, 0] - self.center[0]) ** 2 + (x[:, 1] - self.center[1]) ** 2 <= self.radius**2

    def __str__(self) -> str:
        return f"the disc of radius {self.radius:g} about {show_point(self.center)}"


@dataclass(frozen=True, eq=False)
class Polygon:
    """Vertices (m, 2) as typed: either way round, closed or not. Edge i leaves vertex i."""

    vertices: np.ndarray

    def __post_init__(self) -> None:
        if len(self._edges) < 3:
            raise BadInput("a polygon needs at least three different vertices")
        if not self._geometry.is_valid:
            reason = shapely.is_valid_reason(self._geometry)
            place = reason.partition("[")[2].rstrip("]").replace(" ", ", ")
            raise BadInput(f"the polygon crosses or touches itself at ({place}); list its vertices in order")

    @cached_property
    def _edges(self) -> np.ndarray:
        """The edges that have a length: a repeated vertex leaves none, even if round-off moved it."""
        lengths = abs(as_complex(np.roll(self.vertices, -1, 0) - self.vertices))
        return np.flatnonzero(lengths > 1e-12 * lengths.max(initial=0))

    @cached_property
    def _geometry(self) -> shapely.Polygon:
        return shapely.Polygon(self.vertices[self._edges])

    @cached_property
    def bounds(self) -> np.ndarray:
        return np.reshape(self._geometry.bounds, (2, 2)).T

    @property
    def measure(self) -> float:
        return self._geometry.area

    @property
    def parts(self) -> dict[str, int]:
        return {f"edge{typed}": i for i, typed in enumerate(self._edges)}

    @cached_property
    def boundary(self) -> Curves:
        z = as_complex(self.vertices[self._edges])
        edges = Curves.straight(z, np.roll(z, -1))
        return edges if self._geometry.exterior.is_ccw else edges.reversed()

    def contains(self, x: np.ndarray) -> np.ndarray:
        shapely.prepare(self._geometry)
        return shapely.intersects_xy(self._geometry, x[:, 0], x[:, 1])

    def __str__(self) -> str:
        if len(self._edges) > 8:
            return f"a polygon with {len(self._edges):,} sides"
        return "the polygon " + ", ".join(map(show_point, self.vertices[self._edges]))


@dataclass(frozen=True, eq=False)
class Koch(Polygon):
    """The Koch snowflake about the origin, with a tip at (0, radius)."""

    level: int
    radius: float

    @classmethod
    def at_level(cls, level: int, radius: float = 1.0) -> Koch:
        if radius <= 0:
            raise BadInput(f"the radius must be positive, not {radius:g}")
        z = radius * np.array([1j, complex(-(3**0.5), -1) / 2, complex(3**0.5, -1) / 2])
        for _ in range(level):
            third = (np.roll(z, -1) - z) / 3
            z = (z[:, None] + third[:, None] * [0, 1, 1 + np.exp(-1j * np.pi / 3), 2]).ravel()
        return cls(as_points(z), level, radius)

    def __post_init__(self) -> None:
        """Valid by construction."""

    @property
    def spacing(self) -> float:
        """The length of a side, and the spacing of the triangular lattice that the vertices lie on."""
        return self.radius * 3**0.5 / 3**self.level

    @property
    def parts(self) -> dict[str, int]:
        return {}

    def __str__(self) -> str:
        sides = len(self.vertices)
        return f"the level-{self.level} Koch snowflake of circumradius {self.radius:g} ({sides:,} sides)"


Shape = Box | Disc | Polygon


def topmost(shapes: Sequence[Shape], x: np.ndarray) -> np.ndarray:
    """For each point, the number (from 1) of the last shape that holds it, or 0."""
    index = np.zeros(len(x), dtype=int)
    if len(shapes) <= 8:
        for i, shape in enumerate(shapes):
            index[shape.contains(x)] = i + 1
        return index
    # With the points sorted along an axis, each shape looks only at its own strip.
    order = np.argsort(x[:, 0])
    x, along = x[order], x[order, 0]
    for i, shape in enumerate(shapes):
        strip = slice(along.searchsorted(shape.bounds[0, 0]), along.searchsorted(shape.bounds[0, 1], "right"))
        if strip.start < strip.stop:
            index[order[strip][shape.contains(x[strip])]] = i + 1
    return index


def show_point(x: np.ndarray) -> str:
    return "(" + ", ".join(f"{value + 0:.6g}" for value in x) + ")"
