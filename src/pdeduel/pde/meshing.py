"""First meshes: constrained Delaunay in the plane, the snowflake's lattice, and boxes in 1D and 3D."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import pythoncdt as cdt

from pdeduel.pde.boundary import Curves, as_complex, as_points
from pdeduel.pde.domain import merge_points
from pdeduel.pde.lattice import Lattice
from pdeduel.pde.mesh import FLATTEST_ARC, Mesh, edge_keys
from pdeduel.pde.problem import Problem

MAX_MESH_VERTICES = 3_000_000
_LONGEST_ARC = np.pi / 6


def triangulate(problem: Problem, h: float | None = None, angle: float = 25.0) -> Mesh:
    """A mesh that follows holes and interfaces, with edges of about `h` at most, and no angle under `angle`°.

    The two sides of a periodic pair get matching vertices.
    """
    domain = problem.domain
    h = h or domain.size
    if domain.measure / h**domain.dim > MAX_MESH_VERTICES:
        raise ValueError(f"a mesh of size {h:g} is over the limit of {MAX_MESH_VERTICES:,} vertices")
    boundary, interfaces = domain.boundary, domain.interfaces.pieces
    if not (isinstance(boundary, Curves) and isinstance(interfaces, Curves)):
        return _box_mesh(problem, h)
    curves, label = _divided(Curves.join([boundary, interfaces]), h, domain.tolerance)
    tied = [piece for tie in problem.periodic for piece in (*tie.pieces, *tie.far_pieces)]
    spare = np.empty((0, 2))
    for final in (False, False, False, True):
        curves, label = _mirrored(problem, curves, label)
        inner = label >= len(boundary)
        points, cells, edges, origin = _delaunay(problem, curves, inner, spare, None if final else (h, angle))
        # The mesher cuts chords where it likes. Cuts on arcs and periodic sides must be made again, properly.
        cut = np.bincount(origin, minlength=len(curves)) > 1
        if not (cut & ((curves.sweep != 0) | np.isin(label, tied))).any():
            break
        chords, piece = Curves.straight(curves.start, curves.end), np.repeat(origin, 2)
        t = chords.parameter(piece, as_complex(points[edges.ravel()]))
        curves, parent = curves.split(piece, t, domain.tolerance)
        label, spare = label[parent], np.delete(points, edges.ravel(), 0)
        if len(spare):
            piece, gap = curves.nearest(spare)
            spare = spare[domain.contains(spare) & (gap > 0.3 * curves.sizes[piece])]
    return _labelled(problem, points, cells, edges, label[origin]).longest_edge_first()


def lattice_mesh(problem: Problem, divisions: int = 1) -> Mesh:
    """The snowflake's lattice as equilateral triangles, with each spacing divided into `divisions`."""
    lattice, curves = Lattice.over(problem.domain, divisions), problem.domain.boundary
    rim, width = lattice.on_boundary[0], lattice.shape[1]
    nodes = np.concatenate([rim, lattice.interior])
    number = np.full(lattice.shape[0] * width, -1, dtype=np.int32)
    number[nodes] = np.arange(len(nodes))
    base = np.flatnonzero(number >= 0)
    corners = ([0, width, 1], [0, width - 1, width])
    cells = np.concatenate([number[base[:, None] + offsets] for offsets in corners])
    points = lattice.points(nodes)
    lowest, highest = (pick(pick(cells[:, 0], cells[:, 1]), cells[:, 2]) for pick in (np.minimum, np.maximum))
    keep = lowest >= 0
    doubtful = np.flatnonzero(keep & (highest < len(rim)))
    keep[doubtful] = problem.domain.contains(points[cells[doubtful]].mean(1))
    piece = np.repeat(np.arange(len(curves)), divisions)
    t = np.tile(np.arange(divisions), len(curves))[:, None]
    ends = [
        np.rint(lattice.coordinates(curves.at(piece, (t + i) / divisions)[0])).astype(int) for i in (0, 1)
    ]
    edges = number[np.stack(ends, 1) @ [width, 1]]
    return _labelled(problem, points, cells[keep], edges, piece)


def _labelled(
    problem: Problem, points: np.ndarray, cells: np.ndarray, edges: np.ndarray, label: np.ndarray
) -> Mesh:
    """The mesh in which each of `edges`, a pair of vertices, carries its label."""
    marked = np.zeros(len(points), dtype=np.int8)
    marked[edges] = 1
    near = np.flatnonzero(marked[cells[:, 0]] + marked[cells[:, 1]] + marked[cells[:, 2]] >= 2)
    wanted, keys = edge_keys(cells[near][:, [1, 2, 0]], cells[near][:, [2, 0, 1]]), edge_keys(*edges.T)
    order = np.argsort(keys)
    found = order[np.minimum(np.searchsorted(keys[order], wanted), len(keys) - 1)]
    labels = np.full(cells.shape, -1, dtype=np.int32)
    labels[near] = np.where(keys[found] == wanted, label[found], -1)
    domain = problem.domain
    material = domain.material(points[cells].mean(1)) if domain.regions else np.zeros(len(cells), dtype=int)
    return Mesh(problem, points, cells, material, labels)


def _divided(curves: Curves, h: float, tolerance: float) -> tuple[Curves, np.ndarray]:
    """Short parts, whose chords keep clear of whatever their arcs keep clear of; and each one's piece."""
    count = np.ceil(np.maximum(curves.sizes / h, abs(curves.sweep) / _LONGEST_ARC) - 1e-6).astype(int)
    piece = np.repeat(np.arange(len(curves)), count)
    t = (np.arange(len(piece)) - np.repeat(np.cumsum(count) - count, count)) / count[piece]
    curves, label = curves.split(piece, t, tolerance)
    for _ in range(12 if curves.sweep.any() else 0):
        arcs = np.flatnonzero(curves.sweep)
        i, j = curves.chords.query(curves.chords.geometries[arcs], "dwithin", 3 * curves.sagitta[arcs])
        ends = np.column_stack([curves.start, curves.end])
        joined = (abs(ends[arcs[i], :, None] - ends[j, None, :]) <= 2 * tolerance).any((1, 2))
        crowded = np.unique(arcs[i[~joined]])
        if not crowded.size:
            break
        curves, parent = curves.split(crowded, np.full(len(crowded), 0.5), tolerance)
        label = label[parent]
    return curves, label


def _mirrored(problem: Problem, curves: Curves, label: np.ndarray) -> tuple[Curves, np.ndarray]:
    """Cut each side of a periodic pair wherever the other is cut."""
    for tie in problem.periodic:
        for here, there, sign in ((tie.pieces, tie.far_pieces, 1), (tie.far_pieces, tie.pieces, -1)):
            z = curves.start[np.isin(label, here)] + sign * as_complex(tie.shift)
            targets = np.flatnonzero(np.isin(label, there))
            piece = targets[curves[targets].nearest(as_points(z))[0]]
            curves, parent = curves.split(piece, curves.parameter(piece, z), 100 * problem.domain.tolerance)
            label = label[parent]
    return curves, label


def _delaunay(
    problem: Problem,
    curves: Curves,
    inner: np.ndarray,
    spare: np.ndarray,
    quality: tuple[float, float] | None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Triangulate the chords and the `spare` points, and refine to a (size, angle) if one is given.

    Returns points, triangles, the edges that lie along chords, and the chord of each.
    """
    domain = problem.domain
    ends = as_points(np.concatenate([curves.start, curves.end]))
    used, edges = np.unique(merge_points(ends, 2 * domain.tolerance), return_inverse=True)
    given, edges = np.concatenate([ends[used], spare]), edges.reshape(2, -1).T
    mesher: Any = cdt.Triangulation(
        cdt.VertexInsertionOrder.AUTO, cdt.IntersectingConstraintEdges.NOT_ALLOWED, 0.0
    )
    mesher.insert_vertices((given - domain.bounds[:, 0]) / domain.size)
    # Inside and outside alternate across edges, so an interface goes in twice.
    mesher.insert_edges(np.ascontiguousarray(np.concatenate([edges, edges[inner]]), dtype=np.uintc))
    outside = mesher.collect_outer_triangles_and_holes()
    if quality:
        # Where an arc touches another curve, refinement ends only at slivers flat enough to be straight.
        arcs = curves[curves.sweep != 0]
        radius = (arcs.sizes / abs(arcs.sweep)).min(initial=domain.size / 2)
        shortest = min(curves.sizes.min() / 16, radius * FLATTEST_ARC / 4) / domain.size
        goals = {
            "LARGEST_AREA": 0.6 * (quality[0] / domain.size) ** 2,
            "SMALLEST_ANGLE": np.radians(quality[1]),
        }
        for name, goal in goals.items():
            criterion = getattr(cdt.RefinementCriterion, name)
            mesher.refine_triangles(MAX_MESH_VERTICES, criterion, goal, outside, shortest)
    mesher.finalize_triangulation(outside)
    points = mesher.vertices_array().view(float).reshape(-1, 2) * domain.size + domain.bounds[:, 0]
    points[: len(given)] = given
    cells = mesher.triangles_array()["vertices"].astype(np.int64)
    origin = np.arange(len(edges))
    if parts := [(e.v1, e.v2, whole[0].v1, whole[0].v2) for e, whole in mesher.piece_to_originals_iter()]:
        table, keys = np.array(parts), edge_keys(*edges.T)
        order = np.argsort(keys)
        source = order[np.searchsorted(keys[order], edge_keys(table[:, 2], table[:, 3]))]
        edges = np.concatenate([np.delete(edges, source, 0), table[:, :2]])
        origin = np.concatenate([np.delete(origin, source), source])
    used, cells = np.unique(cells, return_inverse=True)
    return points[used], cells.reshape(-1, 3), np.searchsorted(used, edges), origin


def grid_axes(lines: list[np.ndarray], h: float, divisions: int = 1) -> list[np.ndarray]:
    """Coordinates along each axis that include `lines`: steps of at most `h`, each divided."""
    axes = []
    for line in lines:
        counts = np.ceil(np.diff(line) / h - 1e-9).astype(int) * divisions
        spans = [np.linspace(line[i], line[i + 1], n, endpoint=False) for i, n in enumerate(counts)]
        axes.append(np.concatenate([*spans, line[-1:]]))
    return axes


def _box_mesh(problem: Problem, h: float) -> Mesh:
    """A tensor grid with each cube cut into d! simplices, one for each order of the axes."""
    domain, lines = problem.domain, problem.domain.grid_lines()
    assert lines is not None
    axes = grid_axes(lines, h)
    points = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, domain.dim)
    number = np.arange(len(points)).reshape([len(axis) for axis in axes])
    strides = np.array(number.strides) // number.itemsize
    paths = np.array([np.r_[0, np.cumsum(order)] for order in itertools.permutations(strides)])
    cells = (number[(slice(-1),) * domain.dim].reshape(-1, 1, 1) + paths).reshape(-1, domain.dim + 1)
    labels = np.full(cells.shape, -1, dtype=np.int32)
    for face in range(2 * domain.dim):
        on = (points[:, face // 2] == domain.bounds.flat[face])[cells]
        labels[(on.sum(1, keepdims=True) == domain.dim) & ~on] = face
    return Mesh(problem, points, cells, domain.material(points[cells].mean(1)), labels)
