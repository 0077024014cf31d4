"""DeepXDE on PyTorch: a PINN trained by Adam and then L-BFGS, in float64."""

import io
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from typing import Any, ClassVar
from unittest.mock import patch

import numpy as np
import torch

from pdeduel import Problem, Solution, Solutions, Unsupported, require
from pdeduel.pde import Condition, hidden_interface

# Without a back end named, DeepXDE picks one and writes its choice into the home directory.
with patch.dict(os.environ, DDE_BACKEND="pytorch"), redirect_stderr(io.StringIO()):
    device = torch.get_default_device()
    dde = require("deepxde", "pip install deepxde")
    torch.set_default_device(None if device.type == "cpu" else device)


@contextmanager
def borrowed_globals(seed: int) -> Iterator[None]:
    """DeepXDE keeps its precision and its randomness in global state. Lend that, and take it back."""
    dtype, precision, state = torch.get_default_dtype(), dde.config.default_float(), np.random.get_state()
    with torch.random.fork_rng(devices=[]), redirect_stdout(io.StringIO()):
        torch.default_generator.manual_seed(seed)
        np.random.seed(seed % 2**32)
        dde.config.set_default_float("float64")
        try:
            yield
        finally:
            dde.config.set_default_float(precision)
            torch.set_default_dtype(dtype)
            np.random.set_state(state)


class Robin(dde.icbc.PointSetBC):  # type: ignore[name-defined]
    """a u + b ∂u/∂n = g at the given points: every kind of condition."""

    def __init__(self, problem: Problem, condition: Condition, count: int, rng: np.random.Generator) -> None:
        spots = condition.boundary.sample(count, rng)
        a, b, g = problem.robin(condition, spots.x, spots.normals)
        super().__init__(spots.x, g[:, None])
        self.a, self.b = torch.tensor(a[:, None]), torch.tensor(b[:, None] * spots.normals)

    def error(self, points: Any, x: Any, u: Any, first: int, stop: int, aux_var: Any = None) -> torch.Tensor:
        slopes = torch.cat([dde.grad.jacobian(u, x, j=j) for j in range(x.shape[1])], 1)[first:stop]
        return self.a * u[first:stop] + (self.b * slopes).sum(1, keepdim=True) - self.values


class Pause(dde.callbacks.Callback):  # type: ignore[name-defined]
    """Return from `train` after one round of L-BFGS iterations. The optimiser keeps its history."""

    def on_epoch_end(self) -> None:
        self.model.stop_training = True


@dataclass(frozen=True)
class DeepXDE:
    hidden: tuple[int, ...] = (32, 32)
    points: int = 600  # a third as many in 1D
    boundary_points: int = 120
    boundary_weight: float = 100.0
    loss_scale: float = 1e6  # torch's L-BFGS stops learning curvature once the loss is tiny
    built_in: bool = True  # a constant value on a box's boundary goes into the network, in place of a penalty
    learning_rate: float = 1e-3
    adam_steps: int = 500
    lbfgs_rounds: int = 2  # of 1,000 iterations each

    family: ClassVar[str] = "neural"

    def warm_up(self, problem: Problem) -> None:
        """torch.optim imports much on first use."""
        torch.optim.Adam([torch.zeros(1, requires_grad=True)]).step()

    def __call__(self, problem: Problem, seed: int) -> Solutions:
        if dde.backend.backend_name != "pytorch":
            raise Unsupported("DeepXDE was already imported with another back end than pytorch")
        if (
            problem.periodic
            or problem.gauge
            or problem.domain.regions
            or hidden_interface(problem) is not None
        ):
            raise Unsupported("this adapter takes no periodic condition, pin, mean or second material")
        with borrowed_globals(seed):
            model, names = self.build(problem, np.random.default_rng(seed))
            weights = self.loss_scale * np.array([1.0] + [self.boundary_weight] * (len(names) - 1))
            model.compile("adam", lr=self.learning_rate, loss_weights=weights.tolist())
        dofs, done = sum(weight.numel() for weight in model.net.parameters()), 0

        def u(x: np.ndarray) -> np.ndarray:
            with torch.no_grad():
                return model.net(torch.tensor(x))[:, 0].numpy()

        def solution(step: int) -> Solution:
            terms = (model.train_state.loss_train / weights).tolist()
            return Solution(u, dofs, step, losses=dict(zip(names, terms, strict=True)))

        while done < self.adam_steps:
            chunk = min(250, self.adam_steps - done)
            with borrowed_globals(seed):
                model.train(iterations=chunk, verbose=0)
            done += chunk
            yield solution(done)
        with borrowed_globals(seed):
            model.compile("L-BFGS", loss_weights=weights.tolist())
        for _ in range(self.lbfgs_rounds):
            with borrowed_globals(seed):
                model.train(callbacks=[Pause()], verbose=0)
            step = self.adam_steps + model.opt.state_dict()["state"][0]["n_iter"]
            yield solution(step)
            if step <= done + 1:
                return "L-BFGS converged"
            done = step
        return f"took {done:,} steps"

    def build(self, problem: Problem, rng: np.random.Generator) -> tuple[Any, list[str]]:
        domain, dim = problem.domain, problem.dim
        low, high = domain.bounds.T
        middle, half = torch.tensor((low + high) / 2), torch.tensor((high - low) / 2)
        net = dde.nn.FNN([dim, *self.hidden, 1], "tanh", "Glorot uniform")
        net.apply_feature_transform(lambda x: (x - middle) / half)
        conditions = problem.conditions
        values = {each.g.constant if each.kind == "dirichlet" else None for each in conditions}
        if self.built_in and domain.is_box and len(values) == 1 and (value := values.pop()) is not None:
            conditions = ()
            net.apply_output_transform(
                lambda x, y: value + y * math.prod((1 - ((x - middle) / half) ** 2).split(1, 1))
            )

        def equation(x: torch.Tensor, u: torch.Tensor) -> torch.Tensor:
            laplacian = sum(dde.grad.hessian(u, x, i=i, j=i) for i in range(dim))
            if problem.symmetric and problem.k.constant is not None and problem.c.constant == 0:
                return -problem.k.constant * laplacian - problem.f(x.detach())[:, None]
            grad = torch.cat([dde.grad.jacobian(u, x, j=j) for j in range(dim)], 1)
            return problem.residual(x.detach(), u[:, 0], grad, laplacian[:, 0])[:, None]  # type: ignore[index]

        box = dde.geometry.Interval(low[0], high[0]) if dim == 1 else dde.geometry.Hypercube(low, high)
        wanted = self.points // 3 if dim == 1 else self.points
        x = box.random_points(round(wanted * (high - low).prod() / domain.measure), "Hammersley")
        share = self.boundary_points / domain.boundary.measure
        terms = [
            Robin(problem, each, max(8, round(share * each.boundary.measure)), rng) for each in conditions
        ]
        data = dde.data.PDE(box, equation, terms, anchors=x[domain.contains(x)])
        return dde.Model(data, net), ["equation", *(each.name for each in conditions)]


solver = DeepXDE()
