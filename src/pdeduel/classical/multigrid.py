"""Multigrid preconditioners for definite systems in the plane: one V-cycle, on levels found in three ways."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from pyamg import ruge_stuben_solver
from pyamg.relaxation.relaxation import gauss_seidel
from scipy import sparse
from scipy.sparse.linalg import splu

from pdeduel.solver import Function

_COARSEST = 500  # unknowns

Level = tuple[sparse.csr_array, sparse.csr_array, sparse.csr_array]
"""A matrix, the restriction to the next level, and the interpolation from it."""


def algebraic(matrix: sparse.csr_array) -> Function:
    """Ruge–Stüben levels, which follow the matrix wherever its coefficients jump."""
    *levels, last = ruge_stuben_solver(matrix, interpolation="direct", max_coarse=_COARSEST).levels
    return _cycle([(level.A, level.R, level.P) for level in levels], last.A)


def lumped(matrix: sparse.csr_array) -> Function:
    """Positive couplings defeat Ruge–Stüben. Moved to the diagonal, they leave an equivalent M-matrix."""
    negative = matrix.minimum(0)
    return algebraic(negative + sparse.diags_array((matrix - negative).sum(1)))


def geometric(i: np.ndarray, j: np.ndarray, matrix: sparse.csr_array) -> Function:
    """For unknowns at the lattice nodes (i, j): each level keeps those whose indices are both even.

    Every other node lies midway between two such, and takes nothing from one that is outside the domain.
    """
    levels = []
    while len(i) > _COARSEST and (kept := np.flatnonzero((i | j) & 1 == 0)).size:
        number = np.full((i.max() // 2 + 2, j.max() // 2 + 2), -1, dtype=np.int32)
        number[i[kept] >> 1, j[kept] >> 1] = np.arange(len(kept))
        parents = np.column_stack([number[(i + 1) >> 1, j >> 1], number[i >> 1, (j + 1) >> 1]])
        weights = (parents >= 0) / 2
        starts = np.arange(0, parents.size + 1, 2, dtype=np.int32)
        up = sparse.csr_array((weights.ravel(), parents.clip(0).ravel(), starts), (len(i), len(kept)))
        up.eliminate_zeros()
        down = up.T.tocsr()
        levels.append((matrix, down, up))
        matrix, i, j = down @ matrix @ up, i[kept] >> 1, j[kept] >> 1
    return _cycle(levels, matrix)


def _cycle(levels: Sequence[Level], last: sparse.csr_array) -> Function:
    """Sweeping forwards going down and backwards coming up keeps the cycle symmetric."""
    coarsest = splu(last.tocsc()).solve

    def cycle(rhs: np.ndarray) -> np.ndarray:
        trail = []
        for matrix, down, up in levels:
            x = np.zeros_like(rhs)
            gauss_seidel(matrix, x, rhs, sweep="forward")
            trail.append((matrix, up, x, rhs))
            rhs = down @ (rhs - matrix @ x)
        correction = coarsest(rhs)
        for matrix, up, x, rhs in reversed(trail):
            x += up @ correction
            gauss_seidel(matrix, x, rhs, sweep="backward")
            correction = x
        return correction

    return cycle
