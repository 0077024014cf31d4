"""SOAP (Vyas et al., arXiv:2409.11321): a second-order optimiser that tolerates a noisy loss."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from pdeduel.neural.model import Model
from pdeduel.neural.optimisers import _differentiate
from pdeduel.neural.trainer import Objective, Steps


@dataclass(frozen=True)
class Soap:
    """Adam on each weight matrix, in the eigenvectors of the running means of GGᵀ and GᵀG, G its gradient.

    The eigenvectors are renewed every `period` steps. The rate rises to `rate`, and then falls to zero.
    """

    steps: int = 2000
    rate: float = 1e-2
    betas: tuple[float, float] = (0.9, 0.97)
    period: int = 10

    def __call__(self, model: Model, objective: Objective) -> Steps:
        states = [_State(weights, self.betas) for weights in model.weights]
        for step in range(1, self.steps + 1):
            terms = _differentiate(model, objective)
            done = (step - 1) / self.steps
            rate = self.rate * min(1, step / 20) * (1 - done) * 0.1**done
            rate *= (1 - self.betas[1] ** step) ** 0.5 / (1 - self.betas[0] ** step)
            for state in states:
                state.advance(rate, renew=step < self.period or step % self.period == 0)
            yield terms
        return None


class _State:
    def __init__(self, weights: Tensor, betas: tuple[float, float]) -> None:
        self.weights, self.betas = weights, betas
        self.matrix = weights.detach().view(len(weights) if weights.ndim else 1, -1)
        self.mean, self.square = torch.zeros_like(self.matrix), torch.zeros_like(self.matrix)
        self.moments = [self.matrix.new_zeros(n, n) for n in self.matrix.shape]
        self.left, self.right = (torch.eye(n).to(self.matrix) for n in self.matrix.shape)

    def advance(self, rate: float, renew: bool) -> None:
        if self.weights.grad is None:
            return
        gradient, (first, second) = self.weights.grad.view_as(self.matrix), self.betas
        for moment, g in zip(self.moments, (gradient, gradient.T), strict=True):
            moment.addmm_(g, g.T, beta=second, alpha=1 - second)
        if renew:
            left, right = (torch.linalg.eigh(m.double())[1].to(m.dtype) for m in self.moments)
            # Variances carry over to the new axes by the squared cosines between old and new.
            self.square = (left.T @ self.left).square() @ self.square @ (self.right.T @ right).square()
            self.left, self.right = left, right
        self.mean.lerp_(gradient, 1 - first)
        turned, mean = self.left.T @ torch.stack([gradient, self.mean]) @ self.right
        self.square.lerp_(turned * turned, 1 - second)
        self.matrix.addmm_(
            self.left, (mean / (self.square.sqrt() + 1e-12)).clamp_(-3, 3) @ self.right.T, alpha=-rate
        )
