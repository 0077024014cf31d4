"""Optimisers that need only the gradient of the loss."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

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
        adam = torch.optim.Adam(model.weights, self.rate, self.betas, self.eps, fused=True)
        for step in range(self.steps):
            if self.decay:
                adam.param_groups[0]["lr"] = self.rate * (1 + math.cos(math.pi * step / self.steps)) / 2
            terms = _differentiate(model, objective)
            adam.step()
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
        weights = model.flatten()

        def visit(point: Tensor) -> tuple[Terms, float, Tensor]:
            weights.copy_(point)
            terms = _differentiate(model, objective)
            gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in model.weights]
            return terms, total(terms), parameters_to_vector(gradients)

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


def _differentiate(model: Model, objective: Objective) -> Terms:
    for weights in model.weights:
        weights.grad = None
    with torch.enable_grad():
        terms = objective()
        torch.stack(list(terms.values())).sum().backward()
    return terms
