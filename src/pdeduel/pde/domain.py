"""A shape, less its holes, divided into materials."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from pdeduel.errors import BadInput, unknown
from pdeduel.pde.boundary import Boundary, Curves, Faces, Points, as_points
from pdeduel.pde.sampling import proposals
from pdeduel.pde.shapes import Box, Shape, show_point, topmost


@dataclass(frozen=True, eq=False)
class Interfaces:
    """Where materials meet. The normals of `pieces` point from material `behind` into material `ahead`."""

    pieces: Boundary
    behind: np.ndarray
    ahead: np.ndarray


@dataclass(frozen=True, eq=False)
class Domain:
    """Material 0 is the background, and material i + 1 fills `regions[i]`, over any earlier region."""

    outer: Shape
    holes: Mapping[str, Shape] = field(default_factory=dict)
    regions: tuple[Shape, ...] = ()

    def __post_init__(self) -> None:
        if self.holes:
            self._check_holes()

    @property
    def dim(self) -> int:
        return len(self.bounds)

    @cached_property
    def bounds(self) -> np.ndarray:
        """The bounding box, (d, 2)."""
        return self.outer.bounds

    @cached_property
    def size(self) -> float:
        """The longest side of the bounding box."""
        return float(np.ptp(self.bounds, axis=1).max())

    @cached_property
    def tolerance(self) -> float:
        """Points closer than this are one point."""
        return 1e-10 * self.size + 1e-14 * float(abs(self.bounds).max())

    @cached_property
    def measure(self) -> float:
        return self.outer.measure - sum(hole.measure for hole in self.holes.values())

    @property
    def is_box(self) -> bool:
        """Whether this is an interval, a rectangle or a box, without holes."""
        return isinstance(self.outer, Box) and not self.holes

    @property
    def boundary(self) -> Boundary:
        """Every piece of the boundary, cut wherever an interface meets it."""
        return self._outline[0]

    @property
    def interfaces(self) -> Interfaces:
        return self._outline[2]

    def part(self, name: str) -> np.ndarray:
        """The indices in `boundary` of a named part."""
        if name not in self._parts:
            raise BadInput(unknown("boundary part", name, self._parts))
        return np.arange(*np.searchsorted(self._outline[1], self._parts[name]))

    def part_names(self, pieces: np.ndarray) -> list[str]:
        """The most particular name of each of these pieces, without repeats."""
        names = np.empty(len(self._uncut), dtype=object)
        for name, (first, stop) in self._parts.items():
            if name not in ("all", "holes"):
                names[first:stop] = name
        return list(dict.fromkeys(names[self._outline[1][pieces]]))

    def contains(self, x: np.ndarray) -> np.ndarray:
        """Which points lie inside. On the boundary itself round-off decides; `covers` includes it."""
        inside = self.outer.contains(x)
        return inside & (topmost(list(self.holes.values()), x) == 0) if self.holes else inside

    def covers(self, x: np.ndarray, slack: float = 1e-7) -> np.ndarray:
        """Which points lie inside, or within `slack` times the domain's size of the boundary."""
        inside = self.contains(x)
        if not inside.all():
            inside[~inside] = self.boundary.nearest(x[~inside])[1] <= slack * self.size + self.tolerance
        return inside

    def material(self, x: np.ndarray) -> np.ndarray:
        return topmost(self.regions, x)

    def inward(self, x: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """Points a hair behind a boundary or interface, where the material is not in doubt."""
        return x - 10 * self.tolerance * normals

    def sample(self, n: int, rng: np.random.Generator) -> Points:
        """`n` independent, uniformly random points."""
        propose, measure = self._proposals
        found = np.empty((0, self.dim))
        while len(found) < n:
            x = propose(min(int((n - len(found)) * 1.05 * measure / self.measure) + 8, 2**22), rng)
            found = np.concatenate([found, x[self.contains(x)]])
        return Points(found[:n], np.full(n, self.measure / max(n, 1)))

    @cached_property
    def _proposals(self) -> tuple[Callable[[int, np.random.Generator], np.ndarray], float]:
        return proposals(self.outer, list(self.holes.values()), self.measure)

    def grid_lines(self) -> list[np.ndarray] | None:
        """For a box whose interfaces all run along the axes: each axis's ends and interface positions."""
        if not self.is_box:
            return None
        pieces = self.interfaces.pieces
        x, normals = pieces.at(np.arange(len(pieces)), np.full((len(pieces), self.dim - 1), 0.123))
        across = abs(normals) > 1 - 1e-12
        if not across.any(1).all():
            return None
        lines = [np.sort(np.r_[ends, x[across[:, i], i]]) for i, ends in enumerate(self.bounds)]
        return [line[np.diff(line, prepend=-np.inf) > self.tolerance] for line in lines]

    @cached_property
    def _uncut(self) -> Boundary:
        if not self.holes:
            return self.outer.boundary
        return Curves.join([_curves(self.outer), *(_curves(hole).reversed() for hole in self.holes.values())])

    @cached_property
    def _parts(self) -> dict[str, tuple[int, int]]:
        """Each name's range of uncut pieces, general names before particular ones."""
        first, total = len(self.outer.boundary), len(self._uncut)
        parts = {"all": (0, total), "outer": (0, first)} | ({"holes": (first, total)} if self.holes else {})
        parts |= {name: (i, i + 1) for name, i in self.outer.parts.items()}
        for name, hole in self.holes.items():
            if name in parts:
                raise BadInput(f'"{name}" already names a boundary part; give the hole another name')
            parts[name] = (first, first + len(hole.boundary))
            parts |= {f"{name}.{side}": (first + i, first + i + 1) for side, i in hole.parts.items()}
            first += len(hole.boundary)
        return parts

    def _check_holes(self) -> None:
        names = ["the outer boundary", *(f'hole "{name}"' for name in self.holes)]
        shapes = [self.outer, *self.holes.values()]
        owner = np.repeat(np.arange(len(shapes)), [len(shape.boundary) for shape in shapes])
        assert isinstance(self._uncut, Curves) and self._parts
        rims = self._uncut[owner > 0]
        i, j, z = rims.crossings(self._uncut, self.tolerance)
        for a, b, point in zip(owner[owner > 0][i], owner[j], as_points(z), strict=True):
            if a != b:
                raise BadInput(
                    f"{names[a]} overlaps or touches {names[b]} at {show_point(point)}; "
                    "holes must lie inside the domain and apart (draw a notch as part of a polygon)"
                )
        spots = as_points(self._uncut.start[np.searchsorted(owner, np.arange(1, len(shapes)))])
        for b, shape in enumerate(shapes):
            for a in np.flatnonzero(shape.contains(spots) == (b > 0)) + 1:
                if a != b:
                    raise BadInput(f"{names[a]} lies {f'inside {names[b]}' if b else 'outside the domain'}")

    @cached_property
    def _outline(self) -> tuple[Boundary, np.ndarray, Interfaces]:
        """The cut boundary, the uncut piece that each part of it came from, and the interfaces."""
        boundary, parent = self._uncut, np.arange(len(self._uncut))
        if not self.regions:
            return boundary, parent, Interfaces(boundary[:0], parent[:0], parent[:0])
        if isinstance(boundary, Curves):
            rims = Curves.join([_curves(region) for region in self.regions])
            every = Curves.join([boundary, rims])
            i, j, z = rims.crossings(every, self.tolerance)
            j, z = np.r_[j, i + len(boundary)], np.r_[z, z]
            cut, parent = every.split(j, every.parameter(j, z), self.tolerance)
            outside = parent < len(boundary)
            return cut[outside], parent[outside], self._separating(cut[~outside])
        ends = np.unique([region.bounds for region in self.regions])[:, None]
        return boundary, parent, self._separating(Faces(ends, ends, np.ones_like(ends)))

    def _separating(self, pieces: Boundary) -> Interfaces:
        """Those pieces that have different materials on their two sides, each once."""
        x, normals = pieces.at(np.arange(len(pieces)), np.full((len(pieces), self.dim - 1), 0.5))
        sides = self.inward(x, normals), self.inward(x, -normals)
        behind, ahead = map(self.material, sides)
        keep = self.contains(sides[0]) & self.contains(sides[1]) & (behind != ahead)
        keep &= merge_points(x, self.tolerance) == np.arange(len(x))
        return Interfaces(pieces[keep], behind[keep], ahead[keep])

    def __str__(self) -> str:
        holes = [str(hole) for hole in self.holes.values()]
        if not holes:
            return str(self.outer)
        return f"{self.outer}, less " + ("; ".join(holes) if len(holes) <= 4 else f"{len(holes)} holes")


def _curves(shape: Shape) -> Curves:
    assert isinstance(shape.boundary, Curves)
    return shape.boundary


def merge_points(x: np.ndarray, tolerance: float) -> np.ndarray:
    """For each point, the lowest index of a point within `tolerance` of it."""
    first = np.arange(len(x))
    pairs = KDTree(x).query_pairs(tolerance, output_type="ndarray")
    np.minimum.at(first, pairs[:, 1], pairs[:, 0])
    return first
