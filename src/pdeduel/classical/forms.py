"""Each cell's matrix ∫ k∇u·∇v + (b·∇u) v + c u v and load ∫ f v: by our own kernel, or by scikit-fem."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import skfem
from skfem.helpers import dot

from pdeduel.classical.lagrange import Lagrange
from pdeduel.classical.space import Space, batches, inverse
from pdeduel.pde.mesh import determinant
from pdeduel.pde.rules import simplex_rule

CellForms = tuple[np.ndarray, np.ndarray]
"""Matrices (m, n, n), with a row for each test function, and loads (m, n)."""

_SKFEM_ELEMENTS = {
    1: (skfem.ElementLineP1, skfem.ElementTriP1, skfem.ElementTetP1),
    2: (skfem.ElementLineP2, skfem.ElementTriP2, skfem.ElementTetP2),
}


def cell_forms(space: Space) -> CellForms:
    """By scikit-fem for degrees 1 and 2. Straight and curved cells go in separate batches."""
    count, size = space.dofs.shape
    kernel = _skfem if space.degree in _SKFEM_ELEMENTS else _tabulated
    matrices, loads = np.empty((count, size, size)), np.empty((count, size))
    for group in (~space.curved, space.curved):
        for cells in batches(np.flatnonzero(group), 2**18 // size**2 + 1):
            matrices[cells], loads[cells] = kernel(space, cells)
    return matrices, loads


def _tabulated(space: Space, cells: np.ndarray) -> CellForms:
    """Each term is one matrix product: the cells' coefficients times a table for the reference cell."""
    problem, element, dim = space.mesh.problem, space.element, space.mesh.dim
    bary, tables = _tables(element)
    x, jacobians = space.geometry(cells, bary)
    pullback, measure = inverse(jacobians), abs(determinant(jacobians)) / math.factorial(dim)
    points, material = x.reshape(-1, dim), np.repeat(space.mesh.material[cells], len(bary))

    def weighted(name: str) -> np.ndarray:
        coefficient = getattr(problem, name)
        if coefficient.constant is not None:
            return measure * coefficient.constant
        return measure * coefficient(points, material).reshape(len(cells), -1)

    def integral(name: str, factors: np.ndarray) -> np.ndarray:
        table = tables[name][factors.shape[1] == 1]
        return factors.reshape(len(cells), -1) @ table.reshape(-1, table.shape[-1])

    metric = sum(pullback[..., :, None, i] * pullback[..., None, :, i] for i in range(dim))
    matrices = integral("k", weighted("k")[..., None, None] * metric)
    if not problem.symmetric:
        drift = (pullback * problem.b(points).reshape(len(cells), -1, 1, dim)).sum(-1)
        matrices += integral("b", measure[..., None] * drift)
    if problem.c.constant != 0:
        matrices += integral("c", weighted("c"))
    return matrices.reshape(len(cells), len(element.nodes), -1), integral("f", weighted("f"))


@cache
def _tables(element: Lagrange) -> tuple[np.ndarray, dict[str, tuple[np.ndarray, np.ndarray]]]:
    """Quadrature points; and for each term its weighted products of basis functions there, and their sum."""
    bary, weights = simplex_rule(element.dim, 2 * element.degree + 2 * (element.dim < 3))
    values, slopes = element.values(bary), element.slopes(bary)
    products = {
        "k": np.einsum("q,qai,qbj->qabij", weights, slopes, slopes),
        "b": np.einsum("q,qi,qaj->qaij", weights, values, slopes),
        "c": np.einsum("q,qi,qj->qij", weights, values, values),
    }
    tables = {name: table.reshape(len(bary), -1, values.shape[1] ** 2) for name, table in products.items()}
    tables["f"] = weights[:, None] * values
    return bary, {name: (table, table.sum(0)) for name, table in tables.items()}


def _skfem(space: Space, cells: np.ndarray) -> CellForms:
    """scikit-fem's bases and forms, on a mesh of these cells alone, each with vertices of its own."""
    mesh, problem = space.mesh, space.mesh.problem
    element = _SKFEM_ELEMENTS[space.degree][mesh.dim - 1]()
    # Their local order of nodes, in terms of ours.
    ours = abs(element.doflocs[:, None] - space.element.nodes[:, 1:]).sum(2).argmin(1)
    kind = (skfem.MeshLine1, skfem.MeshTri1, skfem.MeshTet1)[mesh.dim - 1]
    corners, curved = mesh.points[mesh.cells[cells].T], space.curved[cells[0]]
    numbers = np.arange(corners[..., 0].size).reshape(-1, len(cells))
    theirs = kind(corners.reshape(-1, mesh.dim).T.copy(), numbers, sort_t=False, validate=False)
    if curved:
        theirs = skfem.MeshTri2.from_mesh(theirs)
        nodes = theirs.doflocs.copy()
        nodes[:, theirs.dofs.element_dofs] = mesh.place(cells, space.element.nodes[ours]).T
        theirs = replace(theirs, doflocs=nodes)
    terms = {name: getattr(problem, name) for name in "kcf"}
    plain = problem.symmetric and problem.c.constant == 0 and None not in (t.constant for t in terms.values())
    order = space.degree if plain and not curved else 2 * space.degree + 1
    bary, weights = simplex_rule(mesh.dim, order)
    rule = bary[:, 1:].T, weights / math.factorial(mesh.dim)
    basis = skfem.CellBasis(theirs, element, quadrature=rule, disable_doflocs=True)
    data: dict[str, Any] = {name: term.constant for name, term in terms.items()}
    if not plain:
        x = np.asarray(basis.global_coordinates()).reshape(mesh.dim, -1).T
        material = np.repeat(mesh.material[cells], len(bary))
        data = {name: term(x, material).reshape(basis.dx.shape) for name, term in terms.items()}
        data["b"] = problem.b(x).T.reshape(mesh.dim, *basis.dx.shape)

    def operator(u: Any, v: Any, _: Any) -> np.ndarray:
        diffusion = data["k"] * dot(u.grad, v.grad)
        return diffusion if plain else diffusion + (dot(data["b"], u.grad) + data["c"] * u) * v

    size, back = len(ours), np.argsort(ours)
    matrices = skfem.BilinearForm(operator).elemental(basis).data.reshape(size, size, -1)
    loads = skfem.LinearForm(lambda v, _: data["f"] * v).elemental(basis).data.reshape(size, -1)
    return matrices[back[:, None], back].T, loads[back].T
