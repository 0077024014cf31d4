"""Finite differences on a box in any dimension, under every kind of condition.

Each node balances the fluxes out of the box that reaches halfway to its neighbours. That is the usual
(2d + 1)-point stencil inside, and the second-order ghost-point rule on the boundary. Coefficients are taken
at the centres of the grid's cells, so they may jump along grid lines.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import sparse

from pdeduel.classical.constraints import averaged, dirichlet_values, gauge_shift, solve_constrained
from pdeduel.classical.linear import Solved, inverter
from pdeduel.classical.separable import Axis, separable_inverse
from pdeduel.classical.space import batches
from pdeduel.pde import Problem
from pdeduel.pde.problem import Coefficient


@dataclass(frozen=True, eq=False)
class GridField:
    """The multilinear interpolant of `values` at the nodes of a tensor grid, in C order."""

    axes: list[np.ndarray]
    values: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self._interpolate(x, slopes=False)[0]

    def grad(self, x: np.ndarray) -> np.ndarray:
        return self._interpolate(x, slopes=True)[1:].T

    def _interpolate(self, x: np.ndarray, slopes: bool) -> np.ndarray:
        dim, shape = len(self.axes), [len(axis) for axis in self.axes]
        offsets = np.ravel_multi_index(tuple(np.indices((2,) * dim)), shape).reshape(-1, 1)
        result = np.empty((1 + dim * slopes, len(x)))
        for batch in batches(np.arange(len(x)), 2**18 // 2**dim + 1):
            cell = [np.searchsorted(axis[1:-1], x[batch, i]) for i, axis in enumerate(self.axes)]
            channels = self.values[offsets + np.ravel_multi_index(cell, shape)][None]
            for i, axis in enumerate(self.axes):  # each pass halves the corners, and adds a derivative
                low, high = np.split(channels, 2, 1)
                slope = (high - low) / np.diff(axis)[cell[i]]
                channels = np.concatenate([low + slope * (x[batch, i] - axis[cell[i]]), slope[: int(slopes)]])
            result[:, batch] = channels[:, 0]
        return result


def solve_on_box(problem: Problem, axes: list[np.ndarray]) -> tuple[GridField, Solved]:
    dim, shape = problem.dim, tuple(len(axis) for axis in axes)
    number = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    x, volume = _cells(axes)
    volumes = _spread(volume, range(dim))

    def gathered(datum: Coefficient) -> np.ndarray:
        """The integral over each node's box: from the value at the node, where that is one finite number."""
        if datum.constant is not None:
            return volumes * datum.constant
        if not problem.domain.regions:
            values = datum(_grid(axes)).reshape(shape)
            if np.isfinite(values).all():
                return volumes * values
        return _spread(volume * datum(x).reshape(volume.shape), range(dim))

    centre, rhs = gathered(problem.c), gathered(problem.f)
    typical_c = centre.sum() / volumes.sum()
    conductance = volume * problem.k(x).reshape(volume.shape)
    bands: dict[int, np.ndarray] = {}
    for i, axis in enumerate(axes):
        others, width = [j for j in range(dim) if j != i], np.diff(axis).reshape(-1, *[1] * (dim - 1 - i))
        diffusion = _spread(conductance, others) / width**2
        forward = backward = diffusion
        if problem.velocity[i].constant != 0:
            drift = _spread(volume * problem.velocity[i](x).reshape(volume.shape), others) / (2 * width)
            forward, backward = diffusion - drift, diffusion + drift
        forward, backward = _padded(forward, i, (0, 1)), _padded(backward, i, (1, 0))
        centre += forward + backward
        stride = number.strides[i] // number.itemsize
        bands |= {stride: -forward.ravel()[:-stride], -stride: -backward.ravel()[stride:]}
    known, ties, ends = _apply_conditions(problem, axes, number, centre, rhs)
    matrix = sparse.diags_array([centre.ravel(), *bands.values()], offsets=[0, *bands], format="csr")
    shares = volumes.ravel() if problem.singular else None
    typical_k = conductance.sum() / volume.sum()
    lines = [Axis(axis, end / typical_k) for axis, end in zip(axes, ends, strict=True)]
    # With averaged coefficients it is only a preconditioner, which in the plane multigrid or factors beat.
    separable = problem.coercive and None not in (problem.k.constant, problem.c.constant)
    fast = dim > 2 or (dim == 2 and separable)
    invert = inverter(
        problem,
        nearly=(lambda _: separable_inverse(lines, typical_k, abs(typical_c), problem.singular))
        if fast
        else None,
    )
    solved = solve_constrained(matrix, rhs.ravel(), known, ties, shares, invert)
    field, values = GridField(axes, solved.values), solved.values
    values += gauge_shift(problem, field, lambda: float(np.average(values, weights=shares)))
    return field, solved


def _apply_conditions(
    problem: Problem, axes: list[np.ndarray], number: np.ndarray, centre: np.ndarray, rhs: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
    """Add the natural conditions to `centre` and `rhs`.

    Returns the Dirichlet values (or NaN), the periodic pairs, and the faces' mean |α| (d, 2), for `Axis`.
    """
    ends = np.full((problem.dim, 2), np.nan)
    domain, dim = problem.domain, problem.dim
    nodes, values, ties = [np.empty(0, dtype=int)], [np.empty(0)], []
    for i, end in np.ndindex(dim, 2):
        face = (*[slice(None)] * i, slice(-1, None) if end else slice(1))
        flat = [axis[face[-1]] if j == i else axis for j, axis in enumerate(axes)]
        piece = domain.boundary.nearest(np.array([[(axis[0] + axis[-1]) / 2 for axis in flat]]))[0][0]
        condition = next((condition for condition in problem.conditions if piece in condition.pieces), None)
        if condition is None:
            ties += [np.array([number.take(side, i).ravel() for side in (0, -1)])] * end
        elif condition.kind == "dirichlet":
            ends[i, end] = np.inf
            nodes.append(number[face].ravel())
            values.append(dirichlet_values(problem, _grid(flat), np.full(len(nodes[-1]), piece)))
        else:
            x, area = _cells(flat)
            normals = np.tile(np.eye(dim)[i] * (2 * end - 1), (len(x), 1))
            alpha, q = problem.natural(condition, x, normals)
            ends[i, end] = abs(alpha).mean()
            for target, datum in ((centre, alpha), (rhs, q)):
                target[face] += _spread(area * datum.reshape(area.shape), set(range(dim)) - {i})
    return averaged(np.concatenate(nodes), np.concatenate(values), number.size), ties, ends


def _grid(axes: list[np.ndarray]) -> np.ndarray:
    """All points (n, d), with each coordinate contiguous, as expressions read them."""
    return np.array(np.meshgrid(*axes, indexing="ij", copy=False)).reshape(len(axes), -1).T


def _cells(axes: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The cells' centres (n, d), and their measures as a grid. An axis of one point gives a face's cells."""
    middles = [(axis[1:] + axis[:-1]) / 2 if len(axis) > 1 else axis for axis in axes]
    widths = [np.diff(axis) if len(axis) > 1 else np.ones(1) for axis in axes]
    return _grid(middles), reduce(np.multiply.outer, widths)


def _spread(amounts: np.ndarray, along: Iterable[int]) -> np.ndarray:
    """Share each cell's amount equally between its two ends along each of these axes."""
    for i in along:
        amounts = (_padded(amounts, i, (0, 1)) + _padded(amounts, i, (1, 0))) / 2
    return amounts


def _padded(array: np.ndarray, axis: int, zeros: tuple[int, int]) -> np.ndarray:
    return np.pad(array, [zeros if i == axis else (0, 0) for i in range(array.ndim)])
