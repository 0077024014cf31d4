"""The fast Poisson solver: −kΔu + cu on a tensor grid, inverted through each axis's eigenvectors."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.linalg import eigh, eigh_tridiagonal

from pdeduel.solver import Function


@dataclass(frozen=True, eq=False)
class Axis:
    """Node positions, and α/k of the condition at each end: infinite for Dirichlet's, NaN if periodic."""

    nodes: np.ndarray
    ends: np.ndarray

    def modes(self) -> tuple[np.ndarray, np.ndarray]:
        """λ and V with A V = M V λ and VᵀM V = 1, for the stiffness A and lumped mass M of the free nodes."""
        width = np.diff(self.nodes)
        mass, diagonal = np.convolve(width, [0.5, 0.5]), np.convolve(1 / width, [1, 1])
        if np.isnan(self.ends).any():
            steps = np.roll(np.eye(len(width)), 1, 1) - np.eye(len(width))
            return eigh(steps.T / width @ steps, np.diag(width + np.roll(width, 1)) / 2)
        diagonal[[0, -1]] += self.ends
        free = np.isfinite(diagonal)
        root = np.sqrt(mass[free])
        beside = -1 / width[free[1:] & free[:-1]] / (root[1:] * root[:-1])
        values, vectors = eigh_tridiagonal(diagonal[free] / mass[free], beside)
        return values, vectors / root[:, None]


def separable_inverse(axes: list[Axis], k: float, c: float, pinned: bool) -> Function:
    """The inverse on the free nodes, in C order. `pinned` leaves out node 0, to fix a free constant."""
    values, vectors = zip(*(axis.modes() for axis in axes), strict=True)
    spectrum = (k * reduce(np.add.outer, values) + c).ravel()
    if pinned:
        spectrum[0] = np.inf

    def inverse(rhs: np.ndarray) -> np.ndarray:
        x = np.r_[-rhs.sum(), rhs] if pinned else rhs
        for modes in vectors:  # each product also moves its axis from first to last
            x = x.reshape(len(modes), -1).T @ modes
        x = x.ravel() / spectrum
        for modes in vectors:
            x = x.reshape(len(modes), -1).T @ modes.T
        return x.ravel()[1:] - x[0, 0] if pinned else x.ravel()

    return inverse
