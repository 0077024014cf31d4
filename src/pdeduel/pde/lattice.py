"""Regular lattices laid over plane domains: triangular on the snowflake, square elsewhere."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdeduel.pde.boundary import Curves, as_points
from pdeduel.pde.domain import Domain
from pdeduel.pde.shapes import Koch

_SNAP = 1e-7  # in spacings: a node this near the boundary is on it


@dataclass(frozen=True, eq=False)
class Crossings:
    """Where the lattice lines of one direction meet the boundary.

    Each crossing lies `fraction` of a step beyond `node`, at the point `x` of boundary piece `piece`.
    """

    node: np.ndarray
    fraction: np.ndarray
    x: np.ndarray
    piece: np.ndarray


@dataclass(frozen=True, eq=False)
class Lattice:
    """Node i·shape[1] + j lies at origin + i·axes[0] + j·axes[1], as complex numbers.

    A node's neighbours lie one of `steps` away, forwards or backwards.
    """

    domain: Domain
    origin: complex
    axes: tuple[complex, complex]
    shape: tuple[int, int]
    steps: tuple[tuple[int, int], ...]

    @classmethod
    def over(cls, domain: Domain, divisions: float = 1) -> Lattice:
        """The snowflake's own lattice with each spacing divided; or a square one, so many cells across."""
        if isinstance(domain.outer, Koch):
            h, origin = domain.outer.spacing / divisions, 1j * domain.outer.radius
            axes, steps = (h + 0j, h * np.exp(1j * np.pi / 3)), ((1, 0), (0, 1), (1, -1))
            outline = domain.outer.vertices
        else:
            h, origin = domain.size / divisions, complex(*domain.bounds[:, 0])
            axes, steps, outline = (h + 0j, h * 1j), ((1, 0), (0, 1)), domain.bounds.T  # type: ignore[assignment]
        spots = cls(domain, origin, axes, (0, 0), steps).coordinates(outline)
        low, high = np.floor(spots.min(0)) - 2, np.ceil(spots.max(0)) + 2
        rows, columns = (high - low + 1).astype(int).tolist()
        return cls(domain, origin + low @ np.array(axes), axes, (rows, columns), steps)

    @property
    def spacing(self) -> float:
        return abs(self.axes[0])

    @property
    def cell_area(self) -> float:
        """The area that falls to each node."""
        return (self.axes[1] * self.axes[0].conjugate()).imag

    def stride(self, step: tuple[int, int]) -> int:
        return step[0] * self.shape[1] + step[1]

    def points(self, nodes: np.ndarray) -> np.ndarray:
        i, j = np.divmod(nodes, self.shape[1])
        return as_points(self.origin + i * self.axes[0] + j * self.axes[1])

    def coordinates(self, x: np.ndarray) -> np.ndarray:
        """The fractional indices (n, 2) of points."""
        return (x - [self.origin.real, self.origin.imag]) @ np.linalg.inv(as_points(np.array(self.axes)))

    @cached_property
    def interior(self) -> np.ndarray:
        """The nodes strictly inside the domain, ascending."""
        # Crossing the boundary flips inside and outside. A line that is moved a hair misses every vertex.
        cuts = self._cross((0, 1), moved=_SNAP / 2)
        flips = np.zeros(self.shape[0] * self.shape[1], dtype=np.uint8)
        np.add.at(flips, cuts.node + 1, 1)
        inside = (np.cumsum(flips, dtype=np.uint8) & 1).astype(bool)
        inside[self.on_boundary[0]] = False
        return np.flatnonzero(inside)

    @cached_property
    def on_boundary(self) -> tuple[np.ndarray, np.ndarray]:
        """The nodes that lie on the boundary, ascending, and the piece that each lies on."""
        hits = [(cuts.node[cuts.fraction == 0], cuts.piece[cuts.fraction == 0]) for cuts in self.crossings]
        nodes, pieces = map(np.concatenate, zip(*hits, strict=True))
        nodes, first = np.unique(nodes, return_index=True)
        return nodes, pieces[first]

    @cached_property
    def crossings(self) -> list[Crossings]:
        """One set for each of `steps`."""
        return [self._cross(step) for step in self.steps]

    def _cross(self, step: tuple[int, int], moved: float = 0.0) -> Crossings:
        curves = self.domain.boundary
        assert isinstance(curves, Curves)
        side = (0, 1) if step[1] == 0 else (1, 0)  # from one line to the next
        along, across = (i * self.axes[0] + j * self.axes[1] for i, j in (step, side))
        gap = (across / along).imag

        def line_of(z: np.ndarray) -> np.ndarray:
            return ((z - self.origin) / along).imag / gap - moved

        # Cut arcs where they run along the lines, so that every part meets each line at most once.
        arcs = np.tile(np.flatnonzero(curves.sweep), 2)
        turning = curves.center[arcs] + np.repeat([1j, -1j], len(arcs) // 2) * along
        parts, parent = curves.split(arcs, curves.parameter(arcs, turning), self.domain.tolerance)
        first, last = line_of(parts.start), line_of(parts.end)
        slack = 0.0 if moved else _SNAP
        low = np.ceil(np.minimum(first, last) - slack).astype(int)
        count = np.floor(np.maximum(first, last) + slack).astype(int) - low + 1
        if not moved:
            count[abs(last - first) < _SNAP] = 0  # the other directions find what lies along this one
        part = np.repeat(np.arange(len(parts)), count)
        line = low[part] + np.arange(len(part)) - np.repeat(np.cumsum(count) - count, count)
        z = parts.position(part, np.clip((line - first[part]) / (last - first)[part], 0, 1))
        if arcs.size:
            center, radius = parts.center[part], abs(parts.start - parts.center)[part] / abs(along)
            height = (line - line_of(center)) * gap
            sign = np.sign(((parts.position(part, np.full(len(part), 0.5)) - center) / along).real)
            on_arc = center + along * (sign * np.sqrt(np.maximum(radius**2 - height**2, 0)) + 1j * height)
            z = np.where(parts.sweep[part] == 0, z, on_arc)
        distance = ((z - self.origin - line * across) / along).real
        whole = np.floor(distance + _SNAP).astype(int)
        fraction = np.where(distance - whole < _SNAP, 0, distance - whole)
        return Crossings(
            line * self.stride(side) + whole * self.stride(step), fraction, as_points(z), parent[part]
        )
