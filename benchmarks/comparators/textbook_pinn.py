"""The recipe of `pinn_adam` as tutorials write it: nested autograd, and one pass for each condition."""

import torch
from torch import nn

from pdeduel import Solution, Unsupported

STEPS, POINTS, WIDTH, RATE = 4000, 200, 32, 1e-3


def derivative(values, x):
    return torch.autograd.grad(values, x, torch.ones_like(values), create_graph=True)[0]


def solver(problem, seed):
    poisson = problem.k.constant == 1 and problem.c.constant == 0 and problem.symmetric
    if not (poisson and problem.dim == 1 and [one.kind for one in problem.conditions] == ["dirichlet"] * 2):
        raise Unsupported("the textbook loop takes −u″ = f with a Dirichlet condition at each end")
    low, high = problem.domain.bounds[0].tolist()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        net = nn.Sequential(
            nn.Linear(1, WIDTH), nn.Tanh(), nn.Linear(WIDTH, WIDTH), nn.Tanh(), nn.Linear(WIDTH, 1)
        )
        x = low + (high - low) * torch.rand(POINTS, 1)
    f = problem.f(x)[:, None]
    x.requires_grad_()
    spots = [torch.tensor(one.boundary.quadrature(1).x).float() for one in problem.conditions]
    ends = [(spot, one.g(spot)) for spot, one in zip(spots, problem.conditions, strict=True)]

    def model(x):
        return net(2 * (x - low) / (high - low) - 1)

    def u(x):
        with torch.no_grad():
            return model(torch.tensor(x).float())[:, 0].double().numpy()

    optimiser = torch.optim.Adam(net.parameters(), lr=RATE)
    for step in range(1, STEPS + 1):
        optimiser.zero_grad()
        loss = (derivative(derivative(model(x), x), x) + f).square().mean()
        for spot, value in ends:
            loss = loss + (model(spot) - value).square().mean()
        loss.backward()
        optimiser.step()
        if step % 100 == 0:
            yield Solution(u, sum(weight.numel() for weight in net.parameters()), step)
    return f"took {STEPS:,} steps"
