"""Pieces of boundary or interface, held as arrays so that thirty thousand cost little more than four."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import shapely

from pdeduel.pde.rules import cube_rule


@dataclass(frozen=True, eq=False)
class Points:
    """Points `x` (n, d), with `weights` (n,) that sum to the measure of the set that they cover.

    On a boundary they also have unit `normals` (n, d), which point out of the domain, and the index (n,)
    of the `piece` that each lies on.
    """

    x: np.ndarray
    weights: np.ndarray
    normals: np.ndarray = None  # type: ignore[assignment]
    piece: np.ndarray = None  # type: ignore[assignment]

    def mean(self, values: np.ndarray) -> float:
        return float(self.weights @ values / self.weights.sum())


@dataclass(frozen=True, eq=False)
class Boundary(ABC):
    """Smooth pieces, each the image of a unit cube of dimension d − 1. Index it to take some of them."""

    @property
    @abstractmethod
    def dim(self) -> int: ...

    @property
    @abstractmethod
    def sizes(self) -> np.ndarray:
        """The length or area of each piece; 1 for an end of an interval."""

    @abstractmethod
    def at(self, piece: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points and normals (n, d) at parameters `t` (n, d − 1) of the given pieces."""

    @abstractmethod
    def nearest(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The piece nearest to each point, and the distance to it."""

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, index: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[index] for field in fields(self)))

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @property
    def measure(self) -> float:
        return float(self.sizes.sum())

    def sample(self, n: int, rng: np.random.Generator) -> Points:
        """`n` random points, one in each of `n` stretches of equal size. In 1D, the ends themselves."""
        if self.dim == 1:
            return self.quadrature(n)
        ends = np.cumsum(self.sizes)
        along = (np.arange(n) + rng.random(n)) * (ends[-1] / n)
        piece = np.minimum(np.searchsorted(ends, along), len(ends) - 1)
        t = np.column_stack([1 - (ends[piece] - along) / self.sizes[piece], rng.random((n, self.dim - 2))])
        x, normals = self.at(piece, t)
        return Points(x, np.full(n, ends[-1] / n), normals, piece)

    def quadrature(self, n: int) -> Points:
        """A Gauss rule of about `n` points, with at least two along each piece."""
        wanted = 2 ** np.ceil(np.log2(np.maximum(n * self.sizes / self.measure, 2))).astype(int)
        blocks = []
        for count in np.unique(wanted):
            t, weights = cube_rule(self.dim - 1, int(count))
            group = np.flatnonzero(wanted == count)
            piece = np.repeat(group, len(t))
            x, normals = self.at(piece, np.tile(t, (len(group), 1)))
            blocks.append((x, np.tile(weights, len(group)) * self.sizes[piece], normals, piece))
        return Points(*(np.concatenate(column) for column in zip(*blocks, strict=True)))


@dataclass(frozen=True, eq=False)
class Faces(Boundary):
    """Axis-parallel faces, from corner `low` to corner `high` (m, d), with their `normals` (m, d)."""

    low: np.ndarray
    high: np.ndarray
    normals: np.ndarray

    @property
    def dim(self) -> int:
        return self.low.shape[1]

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.where(self.normals == 0, self.high - self.low, 1.0).prod(1)

    def at(self, piece: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        normals = self.normals[piece]
        unit = np.zeros_like(normals)
        unit[normals == 0] = t.ravel()
        return self.low[piece] + unit * (self.high - self.low)[piece], normals

    def nearest(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        corners = zip(self.low, self.high, strict=True)
        gaps = np.array([np.linalg.norm(x - np.clip(x, low, high), axis=1) for low, high in corners])
        return gaps.argmin(0), gaps.min(0)


def as_complex(x: np.ndarray) -> np.ndarray:
    return x[..., 0] + 1j * x[..., 1]


def as_points(z: np.ndarray) -> np.ndarray:
    return np.stack([z.real, z.imag], -1)


@dataclass(frozen=True, eq=False)
class Curves(Boundary):
    """Segments and circular arcs in the plane, as complex numbers, with the domain on their left.

    An arc turns about `center` by the angle `sweep`, at most a quarter turn; a segment has no sweep.
    """

    start: np.ndarray
    end: np.ndarray
    center: np.ndarray
    sweep: np.ndarray

    @classmethod
    def straight(cls, start: np.ndarray, end: np.ndarray) -> Curves:
        return cls(start, end, np.zeros_like(start), np.zeros(len(start)))

    @property
    def dim(self) -> int:
        return 2

    @cached_property
    def sizes(self) -> np.ndarray:
        return abs(self.end - self.start) / np.sinc(self.sweep / (2 * np.pi))

    @property
    def sagitta(self) -> np.ndarray:
        """How far each piece strays from its chord."""
        return abs(self.end - self.start) / 2 * abs(np.tan(self.sweep / 4))

    @cached_property
    def chords(self) -> shapely.STRtree:
        lines = shapely.linestrings(as_points(np.column_stack([self.start, self.end])))
        return shapely.STRtree(np.asarray(lines))

    def reversed(self) -> Curves:
        return Curves(self.end, self.start, self.center, -self.sweep)

    def position(self, piece: np.ndarray, t: np.ndarray) -> np.ndarray:
        start, sweep = self.start[piece], self.sweep[piece]
        line = start + t * (self.end[piece] - start)
        if not sweep.any():
            return line
        return np.where(sweep == 0, line, start + (start - self.center[piece]) * np.expm1(1j * t * sweep))

    def parameter(self, piece: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Where each piece comes nearest to its point of `z`, from 0 to 1."""
        start, center, sweep = self.start[piece], self.center[piece], self.sweep[piece]
        with np.errstate(all="ignore"):
            turned = 0.5 + np.angle((z - center) / (start - center) * np.exp(-0.5j * sweep)) / sweep
        return np.clip(np.where(sweep == 0, ((z - start) / (self.end[piece] - start)).real, turned), 0, 1)

    def distance(self, piece: np.ndarray, z: np.ndarray) -> np.ndarray:
        return abs(z - self.position(piece, self.parameter(piece, z)))

    def at(self, piece: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tangent = (self.end - self.start)[piece] * np.exp(1j * (t[:, 0] - 0.5) * self.sweep[piece])
        return as_points(self.position(piece, t[:, 0])), as_points(-1j * tangent / abs(tangent))

    def nearest(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._by_kind:
            (a, near_a), (b, near_b) = (part.nearest(x) for _, part in self._by_kind)
            (first, _), (second, _) = self._by_kind
            return np.where(near_a <= near_b, first[a], second[b]), np.minimum(near_a, near_b)
        z, spots = as_complex(x), shapely.points(x)
        point, piece = self.chords.query_nearest(spots, all_matches=False)
        if self.sweep.any():  # the nearest chord need not belong to the nearest arc
            reach = 1.001 * (self.distance(piece, z) + self.sagitta.max())
            point, piece = self.chords.query(spots, "dwithin", reach)
        gap = self.distance(piece, z[point])
        order = np.lexsort((gap, point))
        best = order[np.searchsorted(point[order], np.arange(len(x)))]
        return piece[best], gap[best]

    @cached_property
    def _by_kind(self) -> list[tuple[np.ndarray, Curves]]:
        """The segments and the arcs, if there are both: one large arc must not widen every search."""
        groups = np.flatnonzero(self.sweep == 0), np.flatnonzero(self.sweep)
        return [(group, self[group]) for group in groups] if all(map(len, groups)) else []

    def split(self, piece: np.ndarray, t: np.ndarray, tolerance: float) -> tuple[Curves, np.ndarray]:
        """Cut the given pieces at parameters `t`. Returns the parts, and the piece that each came from."""
        room = tolerance / self.sizes[piece]
        inner = (room < t) & (t < 1 - room)
        piece, t = np.r_[np.arange(len(self)), piece[inner]], np.r_[np.zeros(len(self)), t[inner]]
        order = np.lexsort((t, piece))
        piece, t = piece[order], t[order]
        apart = (t == 0) | (np.diff(t, prepend=0) * self.sizes[piece] > tolerance)
        piece, t = piece[apart], t[apart]
        last = np.roll(t, -1) == 0
        start = self.position(piece, t)
        end = np.where(last, self.end[piece], np.roll(start, -1))
        share = np.where(last, 1, np.roll(t, -1)) - t
        return Curves(start, end, self.center[piece], self.sweep[piece] * share), piece

    def crossings(self, other: Curves, tolerance: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where pieces meet or touch `other`: the index of each, and the point. Overlaps give their ends."""
        reach = self.sagitta + other.sagitta.max() + tolerance
        i, j = other.chords.query(self.chords.geometries, "dwithin", reach)
        a, b = self[i], other[j]
        with np.errstate(all="ignore"):
            da, db = np.sign(a.end - a.start), np.sign(b.end - b.start)
            ra, rb, apart = abs(a.start - a.center), abs(b.start - b.center), b.center - a.center
            # Two circles meet on their radical line, so every pair with an arc is a line and a circle.
            radical = a.center + apart * (0.5 + (ra**2 - rb**2) / (2 * abs(apart) ** 2))
            cases = [a.sweep == 0, b.sweep == 0]
            base = np.select(cases, [a.start, b.start], radical)
            along = np.select(cases, [da, db], 1j * np.sign(apart))
            center, radius = np.where(cases[0], b.center, a.center), np.where(cases[0], rb, ra)
            foot = base + along * ((center - base) / along).real
            half = np.sqrt(np.maximum(radius**2 - abs(foot - center) ** 2, 0))
            half[half**2 < radius * tolerance] = 0
            lines = a.start + da * ((b.start - a.start) / db).imag / (da / db).imag
            lines[abs((da / db).imag) < 1e-9] = np.nan
            straight = cases[0] & cases[1]
            meet = [np.where(straight, lines, foot + side * half * along) for side in (1, -1)]
            z = np.concatenate([a.start, a.end, b.start, b.end, *meet])
            i, j = np.tile(i, 6), np.tile(j, 6)
            real = (self.distance(i, z) <= tolerance) & (other.distance(j, z) <= tolerance)
        return i[real], j[real], z[real]
