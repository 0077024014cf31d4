"""Levenberg–Marquardt with geodesic acceleration, kept honest on fresh points."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from pdeduel.errors import BadInput
from pdeduel.neural.collocation import Sampled
from pdeduel.neural.least_squares import Damped
from pdeduel.neural.model import Model
from pdeduel.neural.residuals import Residuals
from pdeduel.neural.trainer import Objective, Steps, total
from pdeduel.solver import Unsupported

MAX_JACOBIAN = 2**27  # numbers: 1 GiB in float64
ROUND_OFF = "converged: the loss on fresh points is at round-off"


def floor(model: Model) -> float:
    """A scaled loss that round-off alone could explain."""
    return torch.finfo(model.dtype).eps ** 1.58  # 2e-25 in float64, 1e-11 in float32


@dataclass(frozen=True)
class LevenbergMarquardt:
    """Every `redraw` steps the loss is taken on fresh points, and training moves to them.

    It ends with the weights that did best there. It has stalled when the later half of its steps, and at
    least `patience` of them, have not halved that loss.
    """

    steps: int = 500
    redraw: int = 8
    patience: int = 64

    @torch.no_grad()
    def __call__(self, model: Model, objective: Objective) -> Steps:
        if not isinstance(objective, Sampled):
            raise BadInput(
                'Levenberg–Marquardt needs a Collocation loss; use the optimiser "adam" or "lbfgs"'
            )
        weights, damping = model.flatten(), 1.0
        rows = len(objective.residuals.data)
        room = MAX_JACOBIAN / (rows * len(weights))
        if room < 1:
            raise Unsupported(
                f"a Jacobian of {rows:,} rows by {len(weights):,} weights is over the "
                f'limit of {MAX_JACOBIAN:,} numbers; use fewer, or the optimiser "adam" or "lbfgs"'
            )
        most = objective.loss.points * min(room, 2)
        best, record, reason = weights.clone(), [math.inf], None  # record[i]: the best loss up to step i
        for step in range(1, self.steps + 1):
            r, damping = _step(objective.residuals, weights, damping)
            terms, fresh = objective.residuals.named(r), math.inf
            if step % self.redraw == 0 or step == self.steps:
                fresh, loss = objective.redraw(), objective.loss
                if fresh > 4 * float(r @ r) and 1.2 * loss.points < most:  # it is learning its points
                    objective.loss = loss.resized(1.2)
            if fresh < record[-1]:
                best = weights.clone()
            record.append(min(record[-1], fresh))
            yield terms
            window = max(self.patience, step // 2)
            if record[-1] < floor(model):
                reason = ROUND_OFF
            elif step > window and record[-1] > record[-1 - window] / 2:
                reason = f"stalled: {window} steps did not halve the loss on fresh points"
            if reason:
                break
        weights.copy_(best)
        if objective.residuals.mlp:  # damping holds the last layer back from what QR can reach
            held_out = objective.held_out()
            before = total(held_out())
            objective.residuals.solve_last_layer()
            if not total(held_out()) < before:
                model.flatten().copy_(best)
        return reason


def _step(residuals: Residuals, weights: Tensor, damping: float) -> tuple[Tensor, float]:
    """Move the weights, if some damping lowers the loss. Returns the residuals and the next damping."""
    r, jacobian, start = residuals.vector(), residuals.jacobian(), weights.clone()
    system = Damped(jacobian)
    damping = max(damping, system.size * torch.finfo(r.dtype).eps ** 2, 1e-100)
    for attempt in range(10):
        solve = system.solver(damping)
        velocity = solve(r)
        weights.copy_(start + velocity / 10)
        curvature = 20 * (10 * (residuals.vector() - r) - jacobian @ velocity)
        weights.copy_(start + velocity + solve(curvature) / 2)
        moved = residuals.vector()
        if moved @ moved < r @ r:
            return moved, damping / (1.5 if attempt else 3)
        damping *= 3
    weights.copy_(start)
    return r, min(damping, system.size)
