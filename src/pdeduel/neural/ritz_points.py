"""Random integration rules: of low variance, and unbiased, so that a network cannot hide between points."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from pdeduel.pde import Boundary, Points, Problem, triangulate
from pdeduel.pde.rules import sobol

Rule = Callable[[np.random.Generator], Points]


def interior_rule(problem: Problem, n: int, thin: bool = True) -> Rule:
    """About `n` points; without `thin`, the small cells along an intricate outline add to that.

    Each cell of a mesh gets one random point and its images under the cell's rotations. That is exact for
    linear functions, and follows holes and interfaces. Above 2D, Sobol points are shifted at random.
    """
    domain, dim = problem.domain, problem.dim
    if dim > 2:
        base, low, extent = sobol(dim, n // 2, 0), domain.bounds[:, 0], np.ptp(domain.bounds, axis=1)

        def shifted(rng: np.random.Generator) -> Points:
            t = abs(2 * ((base + rng.random(dim)) % 1) - 1)  # folded, so that the seam is no jump
            return Points(low + extent * np.r_[t, 1 - t], np.full(2 * len(t), domain.measure / (2 * len(t))))

        return shifted
    mesh = triangulate(problem, 2 * domain.measure / n if dim == 1 else np.sqrt(9 * domain.measure / n))
    turns = (np.arange(dim + 1)[:, None] + np.arange(dim + 1)) % (dim + 1)
    order = KDTree(mesh.points[mesh.cells].mean(1), leafsize=1).indices  # neighbours stay together
    chance = np.minimum(mesh.volumes * (0.7 * n / domain.measure) if thin else np.ones(len(order)), 1)
    ends = np.cumsum(np.r_[0, chance[order]])

    def stratified(rng: np.random.Generator) -> Points:
        cells = order[np.diff(np.floor(ends + rng.random())) > 0]
        bary = rng.dirichlet(np.ones(dim + 1), len(cells))[:, turns]
        weights = mesh.densities(cells, bary) / ((dim + 1) * chance[cells, None])
        return Points(mesh.place(cells, bary).reshape(-1, dim), weights.ravel())

    return stratified


def boundary_rule(boundary: Boundary, n: int) -> Rule:
    """About `n` points: mirrored pairs in equal stretches of each piece, if they suffice for that."""
    if boundary.dim == 1 or 2 * len(boundary) > n:
        return partial(boundary.sample, n)
    counts = np.ceil(n / 2 * boundary.sizes / boundary.measure).astype(int)
    piece = np.repeat(np.arange(len(boundary)), counts)
    stretch = np.arange(len(piece)) - (np.cumsum(counts) - counts)[piece]
    piece, stretch = np.tile(piece, 2), np.tile(stretch, 2)

    def paired(rng: np.random.Generator) -> Points:
        t = rng.random((len(piece) // 2, boundary.dim - 1))
        t = np.r_[t, 1 - t]
        t[:, 0] = (stretch + t[:, 0]) / counts[piece]
        x, normals = boundary.at(piece, t)
        return Points(x, (boundary.sizes / (2 * counts))[piece], normals, piece)

    return paired


def aligned_rule(problem: Problem, n: int, cells: int) -> Rule:
    """A mirrored pair in each cell of a grid over the bounding box; near an outline, `interior_rule(n)`.

    A pair integrates a multilinear function's gradient almost exactly, where stray points leave noise.
    """
    domain, shape = problem.domain, (cells,) * problem.dim
    low, side = domain.bounds[:, 0], np.ptp(domain.bounds, axis=1) / cells
    centres = low + side * (np.indices(shape).reshape(problem.dim, -1).T + 0.5)
    clear = domain.contains(centres)
    if not domain.is_box:
        clear[clear] = domain.boundary.nearest(centres[clear])[1] > 2 * side.max()
    centres, band = centres[clear], None if clear.all() else interior_rule(problem, n, thin=False)

    def aligned(rng: np.random.Generator) -> Points:
        away = (rng.random(centres.shape) - 0.5) * side
        x, weights = np.r_[centres + away, centres - away], np.full(2 * len(centres), side.prod() / 2)
        if band is None:
            return Points(x, weights)
        rest = band(rng)
        keep = ~clear[np.ravel_multi_index(tuple(((rest.x - low) / side).astype(int).T), shape, "clip")]
        return Points(np.r_[x, rest.x[keep]], np.r_[weights, rest.weights[keep]])

    return aligned
