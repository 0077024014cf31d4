"""A hand-written PINN: a tanh network, nested autograd and Adam. Make it your own method."""

from dataclasses import dataclass

import numpy as np
import torch

from pdeduel import Problem, Solution, Solutions, Unsupported


def gradient(values: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    return torch.autograd.grad(values.sum(), x, create_graph=True)[0]


@dataclass(frozen=True)
class MyPINN:
    """The fields are its settings: sweep one with `--set my_pinn.width=16,32`."""

    width: int = 24
    steps: int = 1000
    rate: float = 2e-2
    boundary_weight: float = 30.0

    def __call__(self, problem: Problem, seed: int) -> Solutions:
        if problem.periodic or problem.gauge or problem.domain.regions:
            raise Unsupported("it has no loss term for periodicity, a pin, a mean or materials")
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            net = torch.nn.Sequential(
                torch.nn.Linear(problem.dim, self.width),
                torch.nn.Tanh(),
                torch.nn.Linear(self.width, self.width),
                torch.nn.Tanh(),
                torch.nn.Linear(self.width, 1),
            ).double()
        middle, half = torch.tensor(problem.domain.bounds.mean(axis=1)), problem.domain.size / 2

        def u(x: torch.Tensor) -> torch.Tensor:
            return net((x - middle) / half)[:, 0]

        def predict(x: np.ndarray) -> np.ndarray:
            with torch.no_grad():
                return u(torch.tensor(x)).numpy()

        rng = np.random.default_rng(seed)
        inside = torch.tensor(problem.domain.sample(256, rng).x, requires_grad=True)
        edges = []
        for condition in problem.conditions:
            points = condition.boundary.sample(64, rng)
            x, normals = torch.tensor(points.x), torch.tensor(points.normals)
            data = problem.robin(condition, x, normals)  # every kind, as a u + b du/dn = g
            edges.append((condition.name, x.clone().requires_grad_(), normals, data))

        optimiser = torch.optim.Adam(net.parameters(), self.rate)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, self.steps)
        for step in range(1, self.steps + 1):
            values = u(inside)
            slope = gradient(values, inside)
            laplacian = sum(gradient(slope[:, axis], inside)[:, axis] for axis in range(problem.dim))
            losses = {"equation": problem.residual(inside.detach(), values, slope, laplacian).square().mean()}
            for name, x, normals, (a, b, g) in edges:
                values = u(x)
                misfit = a * values + b * (gradient(values, x) * normals).sum(1) - g
                losses[name] = self.boundary_weight * misfit.square().mean()
            optimiser.zero_grad()
            torch.stack(list(losses.values())).sum().backward()
            optimiser.step()
            schedule.step()
            if step % 100 == 0 or step == self.steps:
                # The harness scores each solution at once, with the clock stopped.
                yield Solution(
                    u=predict,
                    dofs=sum(weights.numel() for weights in net.parameters()),
                    step=step,
                    losses={name: loss.item() for name, loss in losses.items()},
                )
        return f"took its {self.steps} steps"


solver = MyPINN()
