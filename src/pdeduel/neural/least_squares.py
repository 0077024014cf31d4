"""Dense least squares. SciPy's LAPACK does the factorising: it has routines for ridges that torch lacks."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from scipy.linalg import cho_solve, lapack, solve_triangular
from torch import Tensor


def least_squares(matrix: Tensor, target: Tensor) -> Tensor:
    """Minimise ‖matrix · x − target‖ by QR, with a ridge at round-off for columns that repeat each other."""
    norms = _array(torch.linalg.vector_norm(matrix, dim=0))
    ridge = np.where(norms > 0, norms * 2 * torch.finfo(matrix.dtype).eps * len(norms) ** 0.5, 1)
    both = np.empty((len(matrix), matrix.shape[1] + 1), order="F")
    both[:, :-1], both[:, -1] = matrix.cpu().numpy(), target.cpu().numpy()
    upper = _ridged(both, np.r_[ridge, 1], triangular=False)
    return target.new_tensor(solve_triangular(upper[:-1, :-1], upper[:-1, -1], check_finite=False))


class Damped:
    """Minimisers of ‖J v + r‖² + λ‖v‖², in the smaller of J's two spaces."""

    def __init__(self, jacobian: Tensor) -> None:
        self.jacobian, self.wide = jacobian, len(jacobian) < jacobian.shape[1]
        self.tall = jacobian.T if self.wide else jacobian
        # NumPy sees that the product is symmetric, and does half the work.
        tall = self.tall.numpy() if self.tall.is_cpu else self.tall
        self.gram = _array(torch.as_tensor(tall.T @ tall))
        self.size = float(self.gram.diagonal().max())

    def solver(self, damping: float) -> Callable[[Tensor], Tensor]:
        """r ↦ v. Cholesky serves until λ is lost in the round-off of JᵀJ, and QR after that."""
        failed = True
        if damping > 50 * torch.finfo(self.jacobian.dtype).eps * self.size:
            shifted = self.gram.copy().T
            np.fill_diagonal(shifted, self.gram.diagonal() + damping)
            upper, failed = lapack.dpotrf(shifted, overwrite_a=True, clean=False)
        if failed:
            upper = _ridged(self._upper.copy(order="F"), damping**0.5, triangular=True)

        def solve(b: Tensor) -> Tensor:
            return b.new_tensor(cho_solve((upper, False), _array(b), check_finite=False))

        return (lambda r: -solve(r) @ self.jacobian) if self.wide else (lambda r: -solve(r @ self.jacobian))

    @cached_property
    def _upper(self) -> np.ndarray:
        size = len(self.gram)
        return np.triu(lapack.dgeqrt(min(64, size), _array(self.tall))[0][:size])


def _ridged(matrix: np.ndarray, ridge: np.ndarray | float, triangular: bool) -> np.ndarray:
    """R of the QR factors of the matrix stacked on diag(ridge). The matrix is overwritten."""
    size = matrix.shape[1]
    diagonal = np.diag(np.full(size, ridge)).T
    return lapack.dtpqrt(size * triangular, min(64, size), diagonal, matrix, True, True)[0]


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.cpu().double().numpy()
