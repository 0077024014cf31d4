"""Uniform random points in a set that covers a domain closely, for the domain to pick its own from."""

from collections.abc import Callable
from functools import partial

import numpy as np
import shapely

from pdeduel.pde.boundary import as_complex
from pdeduel.pde.shapes import Disc, Polygon, Shape

_QUARTER = 256  # segments in a quarter circle


def proposals(
    outer: Shape, holes: list[Shape], measure: float
) -> tuple[Callable[[int, np.random.Generator], np.ndarray], float]:
    """A sampler and the measure of what it covers: the bounding box, or triangles if that is mostly empty."""
    box = float(np.ptp(outer.bounds, axis=1).prod())
    if measure > 0.05 * box:
        return partial(_in_box, outer.bounds), box
    cover = shapely.Polygon(
        _ring(outer, 1 / np.cos(np.pi / 4 / _QUARTER)), [_ring(hole, 1) for hole in holes]
    )
    corners = shapely.get_coordinates(shapely.constrained_delaunay_triangles(cover)).reshape(-1, 4, 2)[:, :3]
    u, v = as_complex(corners[:, 1:] - corners[:, :1]).T
    areas = abs((u.conj() * v).imag) / 2
    return partial(_in_triangles, corners, areas / areas.sum()), float(areas.sum())


def _ring(shape: Shape, swell: float) -> np.ndarray:
    if isinstance(shape, Polygon):
        return shape.vertices
    if isinstance(shape, Disc):
        circle = shapely.Point(shape.center).buffer(shape.radius * swell, _QUARTER)
        return shapely.get_coordinates(circle)
    return shapely.get_coordinates(shapely.box(*shape.bounds.T.ravel()))


def _in_box(bounds: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    return bounds[:, 0] + np.ptp(bounds, axis=1) * rng.random((n, len(bounds)))


def _in_triangles(corners: np.ndarray, shares: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    return np.einsum(
        "nc,ncd->nd", rng.dirichlet(np.ones(3), n), corners[rng.choice(len(shares), n, p=shares)]
    )
