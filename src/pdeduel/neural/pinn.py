"""The strong-form solver: its settings, and the network, loss and optimiser that they choose."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import nn

from pdeduel.errors import BadInput
from pdeduel.neural.built_in import dirichlet_frame, periodic_coordinates
from pdeduel.neural.collocation import Collocation, points_for
from pdeduel.neural.features import features
from pdeduel.neural.growing import Growing
from pdeduel.neural.marquardt import LevenbergMarquardt
from pdeduel.neural.mlp import MLP
from pdeduel.neural.model import Model
from pdeduel.neural.optimisers import LBFGS, Adam
from pdeduel.neural.scales import Scales, scales
from pdeduel.neural.settings import check_settings, widths
from pdeduel.neural.trainer import Loss, Network, Objective, Optimiser, train
from pdeduel.pde import Problem
from pdeduel.solver import Solutions, Unsupported

OPTIMISERS = {"lm": LevenbergMarquardt, "adam": Adam, "lbfgs": LBFGS}


@dataclass(frozen=True)
class PINN:
    """A physics-informed network. What is left as None follows from the problem; docs/neural.md has each."""

    hidden: Sequence[int] | int | None = None
    activation: str = "tanh"
    steps: int | None = None
    rate: float = 1e-3
    points: int | None = None
    boundary_points: int | None = None
    weights: Mapping[str, float] = field(default_factory=dict)
    boundary_weight: float = 1000.0
    scaled: bool = True
    features: bool = True
    hard: bool = False
    dtype: str = "float64"
    device: str = "cpu"
    network: Network | nn.Module | None = None
    loss: Loss | None = None
    optimiser: Optimiser | str | None = None

    family: ClassVar[str] = "neural"
    seeded: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_settings(self, optimiser=OPTIMISERS)
        if not isinstance(self.weights, Mapping):
            raise BadInput('weights: give each loss term its own, as in {"inlet": 10}')
        if self.network is not None and self.hidden is not None:
            raise BadInput("hidden sizes the built-in network; leave it out when you pass your own")
        if self.loss is not None and self.weights:
            raise BadInput("weights belong to the built-in loss; leave them out when you pass your own")

    def __call__(self, problem: Problem, seed: int) -> Solutions:
        return train(problem, seed, lambda: self.model(problem), self.loss or self._loss, self._optimiser())

    def warm_up(self, problem: Problem) -> None:
        """torch loads much of itself, and a GPU its kernels, on the first step."""
        next(iter(self(problem, 0)))

    def model(self, problem: Problem) -> Model:
        """The untrained network, as a function on the domain."""
        base, frame = (periodic_coordinates(problem), dirichlet_frame(problem)) if self.hard else (None, None)
        if self.hard and not (base or frame):
            raise Unsupported("only periodic and smooth Dirichlet conditions on a box can be built in (hard)")
        ready = isinstance(self.network, nn.Module)
        inputs = features(problem, self.features and not ready, base)
        shape = sum(inputs.sizes), len(problem.domain.regions) + 1
        if self.network is None:
            net: nn.Module = MLP(shape[0], widths(self.hidden or (20, 20, 20)), shape[1], self.activation)
        else:
            net = copy.deepcopy(self.network) if isinstance(self.network, nn.Module) else self.network(*shape)
        size = scales(problem) if self.scaled else Scales(0, 1, 1)
        model = Model(
            net, problem.domain, self.dtype, self.device, size.offset, size.scale, inputs, shape[1] > 1, frame
        )
        if self.network is not None:
            _check_network(model, *shape)
        return model

    def _loss(self, problem: Problem, model: Model, rng: np.random.Generator) -> Objective:
        count = min(sum(p.numel() for p in model.weights), 150 if problem.dim == 1 else 1500)
        inside, outside = points_for(count, problem.dim)
        loss = Collocation(
            self.points or inside,
            self.boundary_points or outside,
            self.weights,
            self.scaled,
            self.boundary_weight,
        )
        return loss(problem, model, rng)

    def _optimiser(self) -> Optimiser:
        chosen: Any = self.optimiser
        if chosen is None:
            sizes = (self.hidden, self.network, self.points, self.boundary_points, self.loss)
            if self.scaled and all(size is None for size in sizes):
                chosen = Growing(series=self.features)
            else:
                chosen = "lm" if self.loss is None or isinstance(self.loss, Collocation) else "adam"
        if isinstance(chosen, str):
            chosen = LevenbergMarquardt() if chosen == "lm" else OPTIMISERS[chosen](rate=self.rate)
        if self.steps is None:
            return chosen
        if not is_dataclass(chosen) or isinstance(chosen, type):
            raise BadInput("steps can be set only for an optimiser that is a dataclass; set it there instead")
        return replace(chosen, steps=self.steps)  # type: ignore[return-value]


def _check_network(model: Model, inputs: int, outputs: int) -> None:
    """A user's network must fit the problem, and treat each point by itself, the same way every time."""
    wanted = f"network: it must map (n, {inputs}) to (n, {outputs}), with one output for each material"
    x = model.tensor(np.random.default_rng(0).uniform(-1, 1, (7, inputs)))
    try:
        with torch.no_grad():
            y, fewer = model.net(x), model.net(x[:3])
    except (RuntimeError, IndexError) as error:
        raise BadInput(f"{wanted} ({error})") from None
    if y.shape[:1] != (7,) or y.numel() != 7 * outputs:
        raise BadInput(f"{wanted}, but 7 points gave the shape {tuple(y.shape)}")
    if not torch.allclose(y[:3], fewer, rtol=1e-3, atol=1e-5):
        raise BadInput(
            "network: it must treat each point alone and alike; remove dropout and batch normalisation"
        )
    if not model.weights:
        raise BadInput("network: it has no weights to train")
