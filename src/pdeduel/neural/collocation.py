"""The strong-form loss: mean squares of the equation's and each condition's residual, at sampled points."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from scipy.spatial import KDTree

from pdeduel.errors import BadInput, unknown
from pdeduel.neural.features import singular_corners
from pdeduel.neural.model import Model
from pdeduel.neural.residuals import Residuals
from pdeduel.neural.rows import Rows, anchor_row, condition_rows, equation_rows
from pdeduel.neural.scales import scales
from pdeduel.neural.trainer import Terms
from pdeduel.pde import Problem, hidden_interface
from pdeduel.solver import Unsupported

POOL = 4  # fresh points looked at, for each one kept


@dataclass(frozen=True)
class Collocation:
    """One term for the equation and one for each condition, each times its entry in `weights` (default 1).

    When `scaled`, rows are made dimensionless, conditions count `boundary_weight` times, and the equation
    counts for less near corners where Δu is a difference of large numbers. Otherwise it is the textbook's.
    """

    points: int
    boundary_points: int
    weights: Mapping[str, float] = field(default_factory=dict)
    scaled: bool = True
    boundary_weight: float = 1000.0

    def __call__(self, problem: Problem, model: Model, rng: np.random.Generator) -> Sampled:
        if hidden_interface(problem) is not None:
            raise Unsupported("k jumps inside a material, where the flux must match; state it as [[regions]]")
        return Sampled(self, problem, model, rng)

    def resized(self, factor: float) -> Collocation:
        return replace(
            self, points=round(self.points * factor), boundary_points=round(self.boundary_points * factor)
        )


def points_for(weights: int, dim: int) -> tuple[int, int]:
    """How many points inside, and on the boundary, hold this many weights in check."""
    return 2 * weights + 64, round(weights * min(0.2 + 0.2 * dim, 1)) + 32


class Sampled:
    """The loss on its current points, which stay until `redraw`."""

    def __init__(self, loss: Collocation, problem: Problem, model: Model, rng: np.random.Generator) -> None:
        self.loss, self.problem, self.model, self.rng = loss, problem, model, rng
        if loss.scaled:
            self.length = scales(problem).length
            spots = singular_corners(problem).x
            self.corners = KDTree(spots) if len(spots) else None
            self.anchor = [anchor_row(problem, model.offset, rng)] if problem.floating else []
        self.residuals = Residuals(model, self._draw(1, _TorchStream()))

    def __call__(self) -> Terms:
        return self.residuals()

    def resize(self, points: int, boundary_points: int) -> None:
        """Go on with this many fresh points, and with whatever network the model now has."""
        self.loss = replace(self.loss, points=points, boundary_points=boundary_points)
        self.residuals = Residuals(self.model, self._draw(1, self.rng))

    def held_out(self) -> Residuals:
        """The same loss on as many fresh points, for judging and not for fitting."""
        return Residuals(self.model, self._draw(1, self.rng))

    @torch.no_grad()
    def redraw(self) -> float:
        """Return the loss on fresh points, and go on with some of those, favouring large residuals.

        Each kept row is weighted by the inverse of its chance, so the loss estimates the same integrals.
        """
        pool = Residuals(self.model, self._draw(POOL, self.rng))
        squares = pool.vector().double().square().cpu()
        kept = []
        for rows, part in zip(pool.terms, squares.split(pool.counts), strict=True):
            count = max(len(rows) // POOL, min(len(rows), 16))
            size = part.sqrt().numpy() + 1e-300
            share = (1 + size / size.mean()) / (2 * len(rows))
            marks = (np.arange(count) + self.rng.random()) / count
            index = np.searchsorted(np.cumsum(share)[:-1], marks)
            kept.append(rows.take(index, 1 / (count * share[index])) if len(rows) > count else rows)
        self.residuals = Residuals(self.model, kept)
        return float(squares.sum())

    def _draw(self, times: int, stream: Any) -> list[Rows]:
        loss, problem = self.loss, self.problem
        x = problem.domain.sample(times * loss.points, stream).x
        if loss.scaled and problem.dim == 2 and len(x) > 2:
            self._line_boundary(x[: len(x) // 3])
        equation = equation_rows(problem, x)
        conditions = list(condition_rows(problem, times * loss.boundary_points, self.rng))
        terms = [equation, *conditions]
        if loss.scaled:
            if self.corners:
                gap = self.corners.query(equation.x[0])[0]
                equation = equation.weighted(np.minimum(4 * gap / self.length, 1) ** 2)
            terms = [equation, *(rows.weighted(loss.boundary_weight) for rows in conditions), *self.anchor]
            terms = [rows.weighted((self.model.scale * rows.size(self.length)) ** -2) for rows in terms]
        weights = _by_term(loss.weights, [rows.name for rows in terms])
        return [rows.weighted(weights.get(rows.name, 1)) for rows in terms]

    def _line_boundary(self, x: np.ndarray) -> None:
        """Move these points close to the boundary, where a fit has least to hold it on the far side."""
        domain = self.problem.domain
        edge = domain.boundary.sample(len(x), self.rng)
        moved = edge.x - edge.normals * self.length * (1e-6 + 0.1 * self.rng.random((len(x), 1)) ** 2)
        np.copyto(x, moved, where=domain.contains(moved)[:, None])


def _by_term(weights: Mapping[str, float], names: list[str]) -> dict[str, float]:
    """A weight for "ends" serves "ends.value" and "ends.slope", unless they have their own."""
    if twice := [name for name in names if names.count(name) > 1]:
        raise BadInput(f'two loss terms are called "{twice[0]}"; give the condition another name')
    stems = {name: name.rpartition(".")[0] or name for name in names}
    for name, weight in weights.items():
        if name not in names and name not in stems.values():
            raise BadInput("weights: " + unknown("loss term", str(name), names))
        if not (isinstance(weight, int | float | np.number) and 0 <= weight < np.inf):
            raise BadInput(f'weights: "{name}" must be a number, zero or more, not {weight!r}')
    return {name: weights.get(name, weights.get(stem, 1)) for name, stem in stems.items()}


class _TorchStream:
    """The first points follow the weights in torch's stream, as they do in a hand-written PINN."""

    def random(self, shape: tuple[int, ...]) -> np.ndarray:
        return torch.rand(shape, dtype=torch.float32).double().numpy()
