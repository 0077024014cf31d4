"""Optimisers that need only the gradient of the loss."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch

from pdeduel.neural.model import Model
from pdeduel.neural.trainer import Objective, Steps, Terms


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


def _differentiate(model: Model, objective: Objective) -> Terms:
    for weights in model.weights:
        weights.grad = None
    with torch.enable_grad():
        terms = objective()
        torch.stack(list(terms.values())).sum().backward()
    return terms
