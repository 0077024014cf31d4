"""Optimisers that need only the gradient of the loss."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.optim.adam import adam

from pdeduel.neural.collocation import Sampled
from pdeduel.neural.model import Model
from pdeduel.neural.trainer import Objective, Steps, Terms, total


@dataclass(frozen=True)
class Adam:
    """With `decay`, the learning rate falls from `rate` to zero along half a cosine."""

    steps: int = 4000
    rate: float = 1e-3
    decay: bool = False
    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8

    def __call__(self, model: Model, objective: Objective) -> Steps:
        weights, differentiate = model.flatten(), _differentiator(model, objective)
        mean, square, count = (
            torch.zeros_like(weights),
            torch.zeros_like(weights),
            weights.new_zeros((), dtype=torch.float32),
        )
        for step in range(self.steps):
            rate = self.rate * ((1 + math.cos(math.pi * step / self.steps)) / 2 if self.decay else 1)
            terms, gradient = differentiate()
            # The functional form: on a small network the class's bookkeeping outweighs the update.
            adam(
                [weights], [gradient], [mean], [square], [], [count], fused=True, amsgrad=False,
                beta1=self.betas[0], beta2=self.betas[1], lr=rate, eps=self.eps,
                weight_decay=0, maximize=False,
            )  # fmt: skip
            yield terms
        return None


@dataclass(frozen=True)
class LBFGS:
    """L-BFGS with a backtracking line search, after `warm_steps` of Adam. It needs fixed points."""

    steps: int = 4000
    warm_steps: int = 200
    rate: float = 1e-3
    memory: int = 50

    def __call__(self, model: Model, objective: Objective) -> Steps:
        warm = min(self.warm_steps, self.steps // 2)
        yield from Adam(warm, self.rate)(model, objective)
        weights, differentiate = model.flatten(), _differentiator(model, objective)

        def visit(point: Tensor) -> tuple[Terms, float, Tensor]:
            weights.copy_(point)
            terms, gradient = differentiate()
            return terms, total(terms), gradient

        point = weights.clone()
        _, loss, gradient = visit(point)
        moves = changes = point.new_empty(0, len(point))
        for _ in range(warm, self.steps):
            move = -_inverse_hessian(moves, changes, gradient)
            for _ in range(30):
                terms, new_loss, new_gradient = visit(point + move)
                if new_loss < loss + 1e-4 * float(gradient @ move):
                    break
                move /= 2
            else:
                weights.copy_(point)
                return "stalled: the line search found no lower loss"
            change = new_gradient - gradient
            if move @ change > 1e-8 * move.norm() * change.norm():
                moves = torch.cat([moves, move[None]])[-self.memory :]
                changes = torch.cat([changes, change[None]])[-self.memory :]
            point, loss, gradient = point + move, new_loss, new_gradient
            yield terms
        return None


def _inverse_hessian(moves: Tensor, changes: Tensor, gradient: Tensor) -> Tensor:
    """The two-loop recursion, with each loop written as one triangular solve."""
    if not len(moves):
        return gradient * 1e-2 / gradient.norm().clamp(min=1e-30)
    products = moves @ changes.T
    first = torch.linalg.solve_triangular(products, (moves @ gradient)[:, None], upper=True)[:, 0]
    guess = (gradient - first @ changes) * (products[-1, -1] / changes[-1].square().sum())
    missing = products.diagonal() * first - changes @ guess
    return guess + torch.linalg.solve_triangular(products.T, missing[:, None], upper=False)[:, 0] @ moves


def _differentiator(model: Model, objective: Objective) -> Callable[[], tuple[Terms, Tensor]]:
    """A function that gives the terms, and the gradient of their sum as one vector."""
    weights = model.weights
    if isinstance(objective, Sampled) and (net := objective.residuals.mlp):
        return lambda: objective.residuals.gradient(net)

    def by_autograd() -> tuple[Terms, Tensor]:
        terms = _differentiate(model, objective)
        return terms, torch.cat(
            [(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in weights]
        )

    return by_autograd


def _differentiate(model: Model, objective: Objective) -> Terms:
    """The terms, with the gradient of their sum left in each weight's `grad`."""
    for weights in model.weights:
        weights.grad = None
    with torch.enable_grad():
        terms = objective()
        torch.stack(list(terms.values())).sum().backward()
    return terms
