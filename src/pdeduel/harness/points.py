"""The points at which solutions are scored and drawn. No solver sees them."""

import numpy as np
from scipy.spatial import KDTree

from pdeduel.pde import Mesh, Points, Problem, triangulate
from pdeduel.pde.corners import corners
from pdeduel.pde.rules import sobol

SEED = 0x5C0BE
REPLICAS = 4
MAX_CELLS = 25_000
_GRID = 160


def scoring_points(problem: Problem, density: float = 1.0) -> Points:
    """`REPLICAS` independent quadratures, interleaved, whose spread gives the sampling error.

    Up to 2D each has random points in every cell of a mesh that is graded into corners and peaks:
    Gauss points would sit just where a finite element's error vanishes. Above, each is a Sobol sequence.
    """
    domain, rng = problem.domain, np.random.default_rng(SEED)
    if domain.dim > 2:
        unit = np.stack([sobol(domain.dim, int(8192 * density), SEED + i) for i in range(REPLICAS)], 1)
        x = domain.bounds[:, 0] + unit.reshape(-1, domain.dim) * np.ptp(domain.bounds, axis=1)
        return Points(x, np.full(len(x), domain.measure / len(x)))
    mesh = triangulate(problem, domain.measure / 1024 if domain.dim == 1 else np.sqrt(domain.measure) / 64)
    mesh = _into_corners(_into_peaks(mesh, len(mesh.cells) if domain.dim == 1 else 6000))
    each = REPLICAS * max(1, round(density))
    bary = rng.dirichlet(np.ones(domain.dim + 1), (min(len(mesh.cells), MAX_CELLS) * each, 1))
    chance = _chances(mesh.volumes)
    marks = np.arange(len(bary) // each)[:, None] + rng.uniform(1e-6, 1 - 1e-6, each)
    cells = np.searchsorted(np.cumsum(chance), marks.ravel())
    weights = mesh.densities(cells, bary).ravel() / (each * chance[cells])
    return Points(mesh.place(cells, bary).reshape(-1, domain.dim), weights)


def _chances(volumes: np.ndarray) -> np.ndarray:
    """Each cell's chance of a point: 1, unless there are too many, and then in proportion to its width."""
    if len(volumes) <= MAX_CELLS:
        return np.ones(len(volumes))
    from scipy.optimize import brentq

    widths = np.sqrt(volumes / volumes.max())
    factor = brentq(lambda factor: np.minimum(factor * widths, 1).sum() - MAX_CELLS, 0, 1 / widths.min())
    return np.minimum(factor * widths, 1)


def _into_peaks(mesh: Mesh, shares: int) -> Mesh:
    """Refine until no cell holds more than about one share of ∫|f|, or of ∫|∇u| where u is known."""
    problem = mesh.problem
    for _ in range(2):
        x = mesh.points[mesh.cells].mean(1)
        heights = [abs(problem.f(x, mesh.material))]
        if problem.answer.exact is not None:
            heights.append(abs(problem.answer.exact.grad(x)).sum(1))
        crowding = np.max([shares * height / (height @ mesh.volumes or 1.0) for height in heights], 0)
        limit = np.maximum(1.5 / np.maximum(np.nan_to_num(crowding), 1e-300), mesh.volumes / 32)
        mesh = mesh.refined(limit, np.full(len(mesh.points), np.inf))
    return mesh


def _into_corners(mesh: Mesh) -> Mesh:
    """Grade towards each corner: deeply where there are few, and not at all where there are thousands."""
    found = corners(mesh.problem)
    singular = found.x[found.exponent < 2.01]
    if not len(singular):
        return mesh
    smallest = np.full(len(mesh.points), np.inf)
    np.minimum.at(smallest, mesh.cells, mesh.volumes[:, None])
    limit, vertices = np.full(len(mesh.points), np.inf), KDTree(mesh.points).query(singular)[1]
    limit[vertices] = 1.01 * smallest[vertices] / 2.0 ** min(24, 1200 // len(singular))
    return mesh.refined(np.full(len(mesh.cells), np.inf), limit)


def plotting_points(problem: Problem) -> tuple[np.ndarray, list[int]]:
    """A line in 1D, else a grid over the first two axes; and its shape.

    The other axes are held at 0.4 of their range, since symmetric solutions often vanish at the centre.
    """
    bounds = problem.domain.bounds
    shape = [401] if problem.dim == 1 else [_GRID, _GRID]
    axes = [np.linspace(low, high, count) for (low, high), count in zip(bounds, shape, strict=False)]
    axes += [np.array([low + 0.4 * (high - low)]) for low, high in bounds[2:]]
    grids = np.meshgrid(*axes[:2], indexing="ij")
    rest = [np.full(grids[0].size, axis[0]) for axis in axes[2:]]
    return np.column_stack([*(grid.ravel() for grid in grids), *rest]), shape
