"""Forward-propagated derivatives and the hand-written reverse pass, against autograd."""

import numpy as np
import pytest
import torch
from torch import nn

from pdeduel.neural import MLP, PINN, Collocation
from pdeduel.neural.least_squares import Damped, least_squares
from pdeduel.neural.model import chain_rule
from pdeduel.neural.trainer import seeded
from pdeduel.pde import define_problem

SQUARE = {"rectangle": [[0, 2], [1, 2]]}
BUSY = define_problem(
    "busy",
    domain={
        "polygon": [[0, 0], [2, 0], [2, 1], [1, 1], [1, 2], [0, 2]],
        "holes": [{"disc": {"center": [0.5, 0.5], "radius": 0.2}}],
    },
    regions=[{"disc": {"center": [0.5, 1.5], "radius": 0.3}, "k": 3}],
    conditions=[{"on": "outer", "dirichlet": "x"}, {"on": "holes", "flux": 1}],
)
FRAMED = define_problem("framed", domain=SQUARE, conditions=[{"on": "all", "dirichlet": "exp(x) * sin(y)"}])
TIED = define_problem(
    "tied",
    domain=SQUARE,
    conditions=[{"periodic": ["left", "right"]}, {"on": ["bottom", "top"], "dirichlet": 2}],
)


@pytest.mark.parametrize("activation", ["tanh", "sin"])
@pytest.mark.parametrize(("order", "channels"), [(0, 1), (1, 4), (2, 5)])
def test_the_jet_and_its_gradient_match_autograd(activation, order, channels):
    with seeded(0):
        net = MLP(2, (5, 4), 2, activation).double()
        h = torch.randn(channels, 7, 2, dtype=torch.float64, requires_grad=True)
    jets = net.jet(h, order), chain_rule(net, h, order)
    torch.testing.assert_close(*jets)
    torch.testing.assert_close(*(torch.autograd.grad(j.square().sum(), [h, *net.parameters()]) for j in jets))


@pytest.mark.parametrize(("problem", "hard"), [(BUSY, False), (FRAMED, True), (TIED, True)])
def test_gradient_and_laplacian_match_finite_differences(problem, hard):
    with seeded(0):
        solution = PINN(hidden=(6, 6), hard=hard).model(problem).solution(0, {})
    x, h = problem.domain.sample(20, np.random.default_rng(0)).x, 1e-4
    ahead, behind = (np.array([solution.u(x + s * h * e) for e in np.eye(2)]) for s in (1, -1))
    np.testing.assert_allclose(solution.grad(x).T, (ahead - behind) / (2 * h), atol=1e-6)
    second = (ahead + behind - 2 * solution.u(x)).sum(0) / h**2
    np.testing.assert_allclose(solution.laplacian(x), second, atol=1e-5)


@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize(("problem", "hard"), [(BUSY, False), (TIED, True)])
def test_the_jacobian_is_the_derivative_of_the_residuals(problem, hard, own):
    network = (lambda a, b: nn.Sequential(nn.Linear(a, 4), nn.SiLU(), nn.Linear(4, b))) if own else None
    with seeded(0):
        model = PINN(network=network, hidden=None if own else (4, 3), hard=hard).model(problem)
        residuals = Collocation(12, 8)(problem, model, np.random.default_rng(0)).residuals
        weights = model.flatten()
        move = 1e-6 * torch.randn_like(weights)
    expected = residuals.jacobian() @ move
    weights += move
    ahead = residuals.vector()
    weights -= 2 * move
    torch.testing.assert_close((ahead - residuals.vector()) / 2, expected, rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize("shape", [(30, 8), (8, 30)])
@pytest.mark.parametrize("damping", [1.0, 1e-20])
def test_damped_steps_match_the_singular_value_decomposition(shape, damping):
    rng = np.random.default_rng(0)
    jacobian, r = rng.normal(size=shape), rng.normal(size=shape[0])
    left, s, right = np.linalg.svd(jacobian, full_matrices=False)
    step = Damped(torch.tensor(jacobian)).solver(damping)(torch.tensor(r))
    np.testing.assert_allclose(step, -(r @ left * s / (s**2 + damping)) @ right, atol=1e-12)


def test_least_squares_survives_repeated_columns():
    matrix = torch.tensor(np.random.default_rng(0).normal(size=(20, 3))).repeat(1, 2)
    target = matrix.sum(1)
    torch.testing.assert_close(matrix @ least_squares(matrix, target), target, rtol=0, atol=1e-12)
