"""Conditions built into the network on boxes, so that they hold exactly whatever the weights."""

from __future__ import annotations

from functools import partial

import numpy as np
import sympy

from pdeduel.neural.model import JetFunction, coordinates
from pdeduel.pde import Expression, Problem

Face = tuple[int, int, Expression]
"""The axis, which end of it, and the Dirichlet value there."""

_SMOOTH = (
    sympy.sin,
    sympy.cos,
    sympy.tan,
    sympy.exp,
    sympy.log,
    sympy.sinh,
    sympy.cosh,
    sympy.tanh,
    sympy.atan,
)


def periodic_coordinates(problem: Problem) -> JetFunction | None:
    """Coordinates in which each periodic axis is a cosine and a sine, if a smooth u is periodic."""
    domain = problem.domain
    axes = [int(abs(tie.shift).argmax()) for tie in problem.periodic]
    if not (axes and domain.is_box and problem.k.constant is not None):
        return None

    def jet(x: np.ndarray) -> np.ndarray:
        plain = coordinates(domain, x)
        angle = np.pi * plain[:, :, axes]
        wave = np.exp(1j * angle[0])
        waves = np.concatenate([[wave], 1j * wave * angle[1:-1], [-wave * (angle[1:-1] ** 2).sum(0)]])
        return np.concatenate([np.delete(plain, axes, 2), waves.real, waves.imag], 2)

    return jet


def dirichlet_frame(problem: Problem) -> JetFunction | None:
    """G, which has the Dirichlet values, and D, which vanishes there; if those values are smooth."""
    domain, faces = problem.domain, []
    conditions = [condition for condition in problem.conditions if condition.kind == "dirichlet"]
    if not (conditions and domain.is_box):
        return None
    for condition in conditions:
        tree = condition.g.tree
        roots = any(not (power.exp.is_Integer or power.base.is_number) for power in tree.atoms(sympy.Pow))
        if roots or not all(
            isinstance(call, _SMOOTH) for call in tree.atoms(sympy.Function, sympy.Min, sympy.Max)
        ):
            return None
        for normal in np.unique(condition.boundary.quadrature(1).normals.round(), axis=0):
            faces.append((int(abs(normal).argmax()), int(normal.sum() > 0), condition.g))
    values = {g.constant for *_, g in faces}
    uniform = len(values) == 1 and None not in values
    if not uniform and (domain.dim > 3 or problem.periodic):
        return None
    frame = partial(_frame, domain.bounds, faces, values.pop() if uniform else None)
    spots = [condition.boundary.sample(64, np.random.default_rng(0)).x for condition in conditions]
    wanted = np.concatenate([condition.g(x) for condition, x in zip(conditions, spots, strict=True)])
    jet = frame(np.concatenate(spots))
    continuous = abs(jet[0, :, 0] - wanted).max() <= 1e-12 * max(
        abs(wanted).max(), abs(jet[1:-1, :, 0]).max() * domain.size, 1e-3
    )
    return frame if continuous and np.isfinite(jet).all() else None


def _frame(bounds: np.ndarray, faces: list[Face], value: float | None, x: np.ndarray) -> np.ndarray:
    one = np.zeros((2 * len(bounds) + 1, len(x)))
    one[0] = 1
    factor = one
    for axis, end, _ in faces:
        factor = 2 * _ramp(factor, bounds, axis, 1 - end, x)
    parts = np.stack([_lift(bounds, faces, x) if value is None else value * one, factor], 2)
    return np.concatenate([parts[: len(bounds) + 1], parts[len(bounds) + 1 :].sum(0, keepdims=True)])


def _lift(bounds: np.ndarray, faces: list[Face], x: np.ndarray) -> np.ndarray:
    """Transfinite interpolation, a face at a time: value, d first and d second derivatives.

    The data are evaluated only on their own faces, and differentiated only along them.
    """
    dim = len(bounds)
    if not faces:
        return np.zeros((2 * dim + 1, len(x)))
    *rest, (axis, end, g) = faces
    foot = x.copy()
    foot[:, axis] = bounds[axis, end]
    parts = [g, *g.gradient, *(slope.gradient[i] for i, slope in enumerate(g.gradient))]
    gap = np.array([part(foot) for part in parts]) - _lift(bounds, rest, foot)
    gap[[1 + axis, 1 + dim + axis]] = 0
    return _lift(bounds, rest, x) + _ramp(gap, bounds, axis, end, x)


def _ramp(parts: np.ndarray, bounds: np.ndarray, axis: int, end: int, x: np.ndarray) -> np.ndarray:
    """Multiply by the linear function that is 1 at this end of the axis and 0 at the other."""
    slope = 1 / (bounds[axis, end] - bounds[axis, 1 - end])
    product = parts * slope * (x[:, axis] - bounds[axis, 1 - end])
    product[1 + axis] += slope * parts[0]
    product[1 + len(bounds) + axis] += 2 * slope * parts[1 + axis]
    return product
