"""Sparse linear solves, with the method fitted to the matrix, and the constraints that all methods share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pyamg import ruge_stuben_solver
from pyamg.relaxation.relaxation import gauss_seidel
from scipy import sparse
from scipy.sparse import linalg
from scipy.sparse.csgraph import connected_components

from pdeduel.pde import Mean, Pin, Problem
from pdeduel.solver import Function

Method = Literal["direct", "multigrid", "jacobi"]
_TOLERANCE = 1e-11
_ALWAYS_FACTORED = 3_000  # unknowns
_FACTORED_AT_NEED = 60_000


@dataclass(frozen=True, eq=False)
class Solved:
    """The `values`, how many were `unknowns`, and ‖Ax − b‖/‖b‖."""

    values: np.ndarray
    unknowns: int
    residual: float


def method_for(dim: int, degree: int, definite: bool) -> Method:
    """Factors stay sparse in the plane; multigrid beats them on definite, low-order stencils."""
    if definite and degree == 1 and dim in (2, 3):
        return "multigrid"
    return "direct" if dim <= 2 else "jacobi"


def solve(matrix: sparse.csr_array, rhs: np.ndarray, method: Method, definite: bool) -> Solved:
    """`definite` promises that the matrix is symmetric and positive definite."""
    return _checked(matrix, _inverse(matrix, method, definite)(rhs), rhs)


def solve_constrained(
    matrix: sparse.csr_array,
    rhs: np.ndarray,
    known: np.ndarray,
    ties: list[np.ndarray],
    volumes: np.ndarray | None,
    method: Method,
    definite: bool,
) -> Solved:
    """Solve for the values that are NaN in `known`, keeping each pair in `ties` (2, ·) equal.

    Pass each node's share of the domain as `volumes` if the matrix maps constants to zero.
    """
    group = np.arange(len(rhs))
    if ties:
        near, far = np.concatenate(ties, 1)
        count, group = connected_components(sparse.csr_array((near * 0 + 1, (near, far)), matrix.shape))
        merge = sparse.csr_array((np.ones(len(rhs)), (group, np.arange(len(rhs), dtype=group.dtype))))
        matrix, rhs = (merge @ matrix @ merge.T).tocsr(), merge @ rhs
        volumes = None if volumes is None else merge @ volumes
        known = averaged(group[~np.isnan(known)], known[~np.isnan(known)], count)
    free = np.isnan(known)
    values = np.where(free, 0, known)
    if volumes is None:
        solved = solve(matrix[free][:, free], (rhs - matrix @ values)[free], method, definite)
    else:
        solved = _solve_singular(matrix, rhs, volumes, method, definite)
    values[free] = solved.values
    return Solved(values[group], solved.unknowns, solved.residual)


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


def _solve_singular(
    matrix: sparse.csr_array, rhs: np.ndarray, volumes: np.ndarray, method: Method, definite: bool
) -> Solved:
    """Solve A x + λ·volumes = rhs with x₀ = 0: λ spreads the discrete imbalance of source and flux evenly."""
    inverse = _inverse(matrix[1:, 1:], method, definite)
    if definite:
        imbalance = rhs.sum() / volumes.sum()
        x = inverse((rhs - imbalance * volumes)[1:])
    else:
        x, response, row = inverse(rhs[1:]), inverse(volumes[1:]), matrix[:1, 1:].toarray()[0]
        imbalance = (rhs[0] - row @ x) / (volumes[0] - row @ response)
        x -= imbalance * response
    return _checked(matrix, np.r_[0, x], rhs - imbalance * volumes)


def _checked(matrix: sparse.csr_array, x: np.ndarray, rhs: np.ndarray) -> Solved:
    residual = float(np.linalg.norm(matrix @ x - rhs) / (np.linalg.norm(rhs) or 1))
    if not np.isfinite(residual):
        raise FloatingPointError("the discrete solution is not finite: are the data finite at every node?")
    return Solved(x, len(x), residual)


def _inverse(matrix: sparse.csr_array, method: Method, definite: bool) -> Function:
    size = matrix.shape[0]
    if method == "direct" or size <= _ALWAYS_FACTORED:
        return _factored(matrix, definite)
    diagonal = matrix.diagonal()
    guess = _multigrid(matrix) if method == "multigrid" else lambda r: r / diagonal
    preconditioner = linalg.LinearOperator(matrix.shape, guess, dtype=float)

    def iterate(rhs: np.ndarray) -> np.ndarray:
        krylov, scale = linalg.cg if definite else linalg.bicgstab, np.linalg.norm(rhs) or 1
        x, failed = krylov(matrix, rhs / scale, rtol=_TOLERANCE, maxiter=5000, M=preconditioner)
        if failed and size > _FACTORED_AT_NEED:
            raise ArithmeticError(f"the iteration did not converge, and {size:,} unknowns are too many to factor")
        return _factored(matrix, definite)(rhs) if failed else x * scale

    return iterate


def _factored(matrix: sparse.csr_array, definite: bool) -> Function:
    if not matrix.shape[0]:
        return np.copy
    if not definite:
        return linalg.splu(matrix.tocsc()).solve
    return linalg.splu(matrix.T, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve


def _multigrid(matrix: sparse.csr_array) -> Function:
    """One Ruge–Stüben V-cycle. Sweeping forwards going down and backwards coming up keeps it symmetric."""
    levels = ruge_stuben_solver(matrix, max_coarse=500, presmoother=None, postsmoother=None).levels
    coarsest = _factored(levels[-1].A, True)

    def cycle(rhs: np.ndarray) -> np.ndarray:
        trail = []
        for level in levels[:-1]:
            x = np.zeros_like(rhs)
            gauss_seidel(level.A, x, rhs, sweep="forward")
            trail.append((level, x, rhs))
            rhs = level.R @ (rhs - level.A @ x)
        correction = coarsest(rhs)
        for level, x, rhs in reversed(trail):
            x += level.P @ correction
            gauss_seidel(level.A, x, rhs, sweep="backward")
            correction = x
        return correction

    return cycle
