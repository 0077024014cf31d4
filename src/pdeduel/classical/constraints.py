"""What every method does to its matrix alike: Dirichlet values, periodic ties, and the free constant."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pdeduel.classical.linear import Inverter, Solved, relative
from pdeduel.pde import Mean, Pin, Problem
from pdeduel.solver import Function


def solve_constrained(
    matrix: sparse.csr_array,
    rhs: np.ndarray,
    known: np.ndarray,
    ties: list[np.ndarray],
    volumes: np.ndarray | None,
    invert: Inverter,
    polish: bool = False,
) -> Solved:
    """Solve for the values that are NaN in `known`, keeping each pair in `ties` (2, ·) equal.

    Pass each node's share of the domain as `volumes` if the matrix maps constants to zero. `polish`
    takes round-off out by a second solve, for an equation with no term c·u.
    """
    group = np.arange(len(rhs))
    if ties:
        near, far = np.concatenate(ties, 1)
        count, group = connected_components(sparse.csr_array((np.ones(len(near)), (near, far)), matrix.shape))
        merge = sparse.csr_array((np.ones(len(rhs)), (group, np.arange(len(rhs), dtype=group.dtype))))
        matrix, rhs = (merge @ matrix @ merge.T).tocsr(), merge @ rhs
        volumes = None if volumes is None else merge @ volumes
        known = averaged(group[~np.isnan(known)], known[~np.isnan(known)], count)
    free = np.isnan(known)
    values = np.where(free, 0, known)
    inverse = invert(matrix[free][:, free]) if volumes is None else _bordered(matrix, volumes, invert)
    load = (rhs - matrix @ values)[free]
    values[free] = inverse(load)
    if polish:
        values[free] += inverse((rhs - _by_differences(matrix, values))[free])
    miss = (rhs - matrix @ values)[free]
    if volumes is not None:
        miss -= volumes * (miss.sum() / volumes.sum())
    return Solved(values[group], len(load), relative(miss, load))


def _bordered(matrix: sparse.csr_array, volumes: np.ndarray, invert: Inverter) -> Function:
    """Solves A x + λ·volumes = b with x₀ = 0: λ spreads the discrete imbalance of source and flux evenly."""
    inverse, row = invert(matrix[1:, 1:]), matrix[:1, 1:].toarray()[0]
    response = inverse(volumes[1:])

    def solve(rhs: np.ndarray) -> np.ndarray:
        x = inverse(rhs[1:])
        return np.r_[0, x - response * (rhs[0] - row @ x) / (volumes[0] - row @ response)]

    return solve


def _by_differences(matrix: sparse.csr_array, x: np.ndarray) -> np.ndarray:
    """A x as Σⱼ aᵢⱼ (xⱼ − xᵢ), plus xᵢ times the row's sum where that is more than round-off.

    The plain product cancels large terms, and a fine mesh or a high contrast in k magnifies what is left.
    """
    sums = matrix @ np.ones(len(x))
    sums[abs(sums) < 1e-12 * abs(matrix.diagonal())] = 0
    differences = x[matrix.indices] - np.repeat(x, np.diff(matrix.indptr))
    return np.add.reduceat(matrix.data * differences, matrix.indptr[:-1]) + sums * x


def dirichlet_values(problem: Problem, x: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """The data at points of Dirichlet pieces. Where they have no value, as r·log(r) at 0, their limit."""
    values = problem.dirichlet(x, pieces)
    lost = ~np.isfinite(values)
    if lost.any():
        inner = problem.domain.boundary.at(pieces[lost], np.full((lost.sum(), problem.dim - 1), 0.382))[0]
        values[lost] = problem.dirichlet(x[lost] + 1e-10 * (inner - x[lost]), pieces[lost])
    if not np.isfinite(values).all():
        raise FloatingPointError(f"the Dirichlet data are not finite at {x[~np.isfinite(values)][0]}")
    return values


def averaged(nodes: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """The mean of the values given for each of `count` nodes; NaN where there are none."""
    with np.errstate(invalid="ignore"):
        return np.bincount(nodes, values, count) / np.bincount(nodes, minlength=count)


def gauge_shift(problem: Problem, u: Function, mean: Callable[[], float]) -> float:
    """The constant that brings u to its pin or its mean; a floating u gets a mean of zero."""
    if isinstance(problem.gauge, Pin):
        return problem.gauge.value - float(u(problem.gauge.at[None])[0])
    if isinstance(problem.gauge, Mean):
        return problem.gauge.value - mean()
    return -mean() if problem.singular else 0.0
