"""Sparse linear solves, with the method fitted to the matrix."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from pdeduel.classical import multigrid
from pdeduel.pde import Problem
from pdeduel.solver import Function

Inverter = Callable[[sparse.csr_array], Function]
"""From a matrix A to the function b ↦ A⁻¹b."""

_TOLERANCE = 1e-10
_ALWAYS_FACTORED = 1_500  # unknowns
_QUADRATIC_FACTORED = 15_000
_FACTORED_AT_NEED = 60_000


@dataclass(frozen=True, eq=False)
class Solved:
    """The `values`, how many were `unknowns`, and ‖Ax − b‖/‖b‖."""

    values: np.ndarray
    unknowns: int
    residual: float


def inverter(problem: Problem, degree: int = 1, nearly: Inverter | None = None) -> Inverter:
    """Factors stay sparse in the plane, where only multigrid on a definite, low-order stencil beats them.

    `nearly` is a preconditioner, where the caller has a better one.
    """
    definite = problem.coercive
    if nearly is None and problem.dim <= 2:
        if problem.dim == 1 or degree > 2 or not definite:
            return partial(_factored, definite=definite)
        if degree == 2:
            return partial(
                _iterated, definite=True, precondition=multigrid.lumped, beyond=_QUADRATIC_FACTORED
            )
        nearly = multigrid.algebraic
    return partial(_iterated, definite=definite, precondition=nearly or _jacobi)


def relative(miss: np.ndarray, rhs: np.ndarray) -> float:
    """‖Ax − b‖/‖b‖, which must be finite."""
    residual = float(np.linalg.norm(miss) / (np.linalg.norm(rhs) or 1))
    if not np.isfinite(residual):
        raise FloatingPointError("the discrete solution is not finite: are the data finite everywhere?")
    return residual


def _factored(matrix: sparse.csr_array, definite: bool) -> Function:
    if not matrix.shape[0]:
        return np.copy
    # SuperLU's default padding of supernodes doubles the fill on graded meshes.
    splu = partial(linalg.splu, relax=1, panel_size=2)
    # Pivoting on the diagonal keeps the factors far sparser. It is safe only on a definite matrix.
    quick = splu(matrix.T, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    if definite:
        return quick.solve

    def solve(rhs: np.ndarray) -> np.ndarray:
        x = quick.solve(rhs, "T")
        x += quick.solve(rhs - matrix @ x, "T")
        stable = np.linalg.norm(rhs - matrix @ x) <= 1e-14 * np.linalg.norm(abs(matrix) @ abs(x))
        return x if stable else splu(matrix.tocsc()).solve(rhs)

    return solve


def _iterated(
    matrix: sparse.csr_array, definite: bool, precondition: Inverter, beyond: int = _ALWAYS_FACTORED
) -> Function:
    size = matrix.shape[0]
    if size <= beyond:
        return _factored(matrix, definite)
    preconditioner = linalg.LinearOperator(matrix.shape, precondition(matrix), dtype=float)

    def iterate(rhs: np.ndarray) -> np.ndarray:
        krylov, scale = linalg.cg if definite else linalg.bicgstab, np.linalg.norm(rhs) or 1
        x, failed = krylov(matrix, rhs / scale, rtol=_TOLERANCE, maxiter=5000, M=preconditioner)
        if failed and size > _FACTORED_AT_NEED:
            raise ArithmeticError(
                f"the iteration did not converge, and {size:,} unknowns are too many to factor"
            )
        return _factored(matrix, definite)(rhs) if failed else x * scale

    return iterate


def _jacobi(matrix: sparse.csr_array) -> Function:
    return partial(np.multiply, 1 / matrix.diagonal())
