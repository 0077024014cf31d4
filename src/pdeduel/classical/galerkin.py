"""One finite-element solve on one mesh: conditions, static condensation, and the global system."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from pdeduel.classical.constraints import averaged, dirichlet_values, gauge_shift, solve_constrained
from pdeduel.classical.forms import CellForms, cell_forms
from pdeduel.classical.linear import Solved, inverter
from pdeduel.classical.space import Field, Space, inverse
from pdeduel.pde import Mesh
from pdeduel.pde.boundary import as_complex, as_points
from pdeduel.pde.rules import simplex_rule


def galerkin(space: Space) -> tuple[Field, Solved]:
    """Solve the mesh's problem in `space`."""
    problem, shared = space.mesh.problem, space.element.shared
    matrices, loads, recovery = _condensed(_with_natural_conditions(space, cell_forms(space)), shared)
    dofs = space.dofs[:, :shared]
    count = int(dofs.max()) + 1
    shares = np.repeat(space.mesh.volumes, shared) if problem.singular else None
    solved = solve_constrained(
        _assembled(matrices, dofs, count),
        np.bincount(dofs.ravel(), loads.ravel(), count),
        _known_values(space, count),
        _periodic_pairs(space),
        None if shares is None else np.bincount(dofs.ravel(), shares),
        inverter(problem, space.degree),
        polish=space.degree > 2 and problem.dim < 3 and problem.c.constant == 0,
    )
    values = solved.values
    if recovery is not None:
        inner = recovery[..., -1] - np.einsum("mij,mj->mi", recovery[..., :-1], values[dofs])
        values = np.r_[values, inner.ravel()]
    field = Field(space, values)
    values += gauge_shift(problem, field, field.mean)
    return field, Solved(values, solved.unknowns + len(values) - count, solved.residual)


def _condensed(forms: CellForms, shared: int) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The forms with each cell's inner nodes eliminated; and [R | r], where inner = r − R·outer."""
    matrices, loads = forms
    if shared == loads.shape[1]:
        return matrices, loads, None
    coupling = np.concatenate([matrices[:, shared:, :shared], loads[:, shared:, None]], 2)
    recovery = np.linalg.inv(matrices[:, shared:, shared:]) @ coupling
    update = matrices[:, :shared, shared:] @ recovery
    return matrices[:, :shared, :shared] - update[..., :-1], loads[:, :shared] - update[..., -1], recovery


def _assembled(matrices: np.ndarray, dofs: np.ndarray, count: int) -> sparse.csr_array:
    """Stack the cells' rows, and add up those of each node by a sparse product, which needs no sorting."""
    rows, size = dofs.size, dofs.shape[1]
    steps = np.arange(rows + 1, dtype=np.int32)
    stacked = sparse.csr_array(
        (matrices.ravel(), np.repeat(dofs, size, 0).ravel(), steps * size), (rows, count)
    )
    return sparse.csc_array((np.ones(rows), dofs.ravel(), steps), (count, rows)).tocsr() @ stacked


def _with_natural_conditions(space: Space, forms: CellForms) -> CellForms:
    """Add ∮ α u v and ∮ q v in place, where k ∂u/∂n + α u = q."""
    mesh, problem = space.mesh, space.mesh.problem
    on_facet, weights = simplex_rule(mesh.dim - 1, 2 * space.degree + 2)
    # The rule's points on the facet opposite each vertex, (d + 1, q, d + 1).
    bary = np.array([np.roll(np.insert(on_facet, 0, 0, 1), i, 1) for i in range(mesh.dim + 1)])
    for condition in problem.conditions:
        if condition.kind == "dirichlet":
            continue
        cell, local = mesh.facets(condition.pieces)
        x = mesh.place(cell, bary[local]).reshape(-1, mesh.dim)
        sizes, normals = _facet_frames(mesh, cell, local, on_facet[:, -1])
        alpha, q = (
            datum.reshape(len(cell), -1, 1) * np.outer(sizes, weights)[..., None]
            for datum in problem.natural(condition, x, normals.reshape(x.shape))
        )
        basis = np.array([space.element.values(points) for points in bary])[local]
        np.add.at(forms[0], cell, basis.transpose(0, 2, 1) @ (alpha * basis))
        np.add.at(forms[1], cell, (q * basis).sum(1))
    return forms


def _facet_frames(mesh: Mesh, cell: np.ndarray, local: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, ...]:
    """The true sizes (m,) of facets, and their outward normals (m, q, d) at fractions `t` along them."""
    slopes = inverse(mesh.jacobians[cell])
    inward = np.concatenate([-slopes.sum(1, keepdims=True), slopes], 1)[np.arange(len(cell)), local]
    steepness = np.linalg.norm(inward, axis=1)
    sizes = mesh.dim * mesh.volumes[cell] * steepness
    normals = np.repeat(-(inward / steepness[:, None])[:, None], len(t), 1)
    if mesh.sweeps is None:
        return sizes, normals
    sweep = mesh.sweeps[cell, local]
    turned = as_complex(normals) * np.exp(1j * np.outer(sweep, t - 0.5))
    return sizes / np.sinc(sweep / (2 * np.pi)), as_points(turned)


def _facet_nodes(space: Space, pieces: np.ndarray) -> tuple[np.ndarray, ...]:
    """The number, position and piece of each node of each facet on `pieces`."""
    mesh = space.mesh
    cell, local = mesh.facets(pieces)
    nodes = space.element.facet_nodes[local]
    x = mesh.place(cell, space.element.nodes[nodes]).reshape(-1, mesh.dim)
    return space.dofs[cell[:, None], nodes].ravel(), x, np.repeat(mesh.labels[cell, local], nodes.shape[1])


def _known_values(space: Space, count: int) -> np.ndarray:
    """NaN at free nodes. Where two values meet at a corner, it takes their mean."""
    problem = space.mesh.problem
    fixed = [condition.pieces for condition in problem.conditions if condition.kind == "dirichlet"]
    if not fixed:
        return np.full(count, np.nan)
    nodes, x, piece = _facet_nodes(space, np.concatenate(fixed))
    return averaged(nodes, dirichlet_values(problem, x, piece), count)


def _periodic_pairs(space: Space) -> list[np.ndarray]:
    pairs = []
    for tie in space.mesh.problem.periodic:
        (near, x, _), (far, y, _) = _facet_nodes(space, tie.pieces), _facet_nodes(space, tie.far_pieces)
        pairs.append(np.array([near, far[KDTree(y).query(x + tie.shift)[1]]]))
    return pairs
