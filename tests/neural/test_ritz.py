from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from stating import CENTRED, ELL, LINE, disc, on, problem

from pdeduel import Unsupported
from pdeduel.errors import BadInput
from pdeduel.neural import MLP, Adam, GridFeatures, GridRitz, LatticeRitz, Model, Ritz
from pdeduel.neural.ritz_energy import Energy
from pdeduel.neural.ritz_points import aligned_rule, boundary_rule, interior_rule
from pdeduel.pde import Lattice, read_problem

PROBLEMS = Path(__file__).parents[2] / "problems"
# Quartic elements on the level-5 snowflake.
PROBES = np.array([[0.25, 0], [0.5, 0], [0, 0.5], [0, 0.9], [0.3, 0.4], [0.75, 0.43]])
VALUES = np.array([0.1427804, 0.6372522, -0.4896861, -0.9765994, -0.1964408, 0.4834752])


def named(name, **parameters):
    return read_problem(PROBLEMS / f"{name}.toml", parameters)


def solved(solver, stated, seed=0):
    return list(solver(stated.blind(), seed))[-1]


def error(solver, stated):
    x = stated.domain.sample(1000, np.random.default_rng(1)).x
    exact = stated.answer.exact(x)
    return np.linalg.norm(solved(solver, stated).u(x) - exact) / np.linalg.norm(exact)


def linear(stated):
    """A model whose network is the first coordinate, mapped to [−1, 1]."""
    net = MLP(stated.dim, ())
    net.load_state_dict({"layers.0.weight": torch.eye(stated.dim)[:1], "layers.0.bias": torch.zeros(1)})
    return Model(net, stated.domain)


def test_rules_are_unbiased_and_beat_independent_points():
    stated, rng = problem(disc(0, 0, 1, holes=[disc(0, 0, 0.5)])), np.random.default_rng(0)
    for rule, exact in [
        (interior_rule(stated, 600), np.pi * (1 - 0.5**4) / 4),
        (aligned_rule(stated, 8000, 32), np.pi * (1 - 0.5**4) / 4),
        (boundary_rule(stated.domain.boundary, 100), np.pi * (1 + 0.5**3)),
    ]:
        sums = np.array([at.weights @ at.x[:, 0] ** 2 for at in (rule(rng) for _ in range(30))])
        assert 0 < sums.std() < 5e-3 * exact  # independent points give 4e-2 and 1e-1
        assert abs(sums.mean() - exact) < sums.std()


def test_thinning_keeps_the_count_and_the_area_of_a_rough_domain():
    stated, rng = named("koch", level=4), np.random.default_rng(0)
    rule = interior_rule(stated, 600)
    draws = [rule(rng) for _ in range(50)]
    assert len(draws[0].x) < 1500 < len(interior_rule(stated, 600, thin=False)(rng).x)
    assert stated.domain.covers(draws[0].x).all()
    assert np.mean([at.weights.sum() for at in draws]) == pytest.approx(stated.domain.measure, rel=2e-3)


def test_energy_terms_are_the_integrals():
    walls = on("left", dirichlet=1, name="d"), on("right", robin={"a": 3, "b": 2, "g": 4}, name="r")
    stated = problem(CENTRED, *walls, on(["top", "bottom"], flux="x", name="q"), k=2, c=3, f="5*x")
    terms = Energy(penalty=7, points=3000)(stated, linear(stated), np.random.default_rng(0))()
    beta, unit = 7 * (2 + np.sqrt(6)), 4 * (2 + 3)
    expected = {"energy": 4 + 2 - 20 / 3, "d": beta * 4, "r": 2 * (3 / 2 - 4), "q": -4 / 3}
    assert {name: term.item() * unit for name, term in terms.items()} == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("solver", [Ritz(optimiser=Adam(10)), GridRitz(steps=10)])
def test_training_does_not_depend_on_units(solver):
    def plate(length, k, level, size):
        walls = (
            on("left", dirichlet=level),
            on("right", robin={"a": 1 / length, "b": 1, "g": (level + size) / length}),
        )
        return problem({"interval": [length, 2 * length]}, *walls, k=k, f=k * size / length**2)

    x, solver = np.linspace(1, 2, 9)[:, None], replace(solver, dtype="float64")
    plain, other = solved(solver, plate(1, 1, 0, 1)), solved(solver, plate(1e-3, 400, 300, 1e-2))
    assert (other.u(x * 1e-3) - 300) * 100 == pytest.approx(plain.u(x), abs=1e-4)


@pytest.mark.parametrize("name", ["pinned", "mean", "periodic"])
def test_gauges_and_periodicity(name):
    assert error(Ritz(steps=250), named(f"poisson_1d_{name}")) < 1e-2


def test_own_network_and_optimiser():
    def network(inputs, outputs):
        return torch.nn.Linear(inputs, outputs)

    solver = Ritz(network=network, optimiser=Adam(200, 0.1, decay=True))
    assert error(solver, problem(LINE, exact="1 + 2*x")) < 1e-3


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_grid_gradient_is_that_of_its_values(dim):
    rng = np.random.default_rng(dim)
    net = GridFeatures(dim, 8, extra=2, near=np.zeros((1, dim)), reach=3)
    model = Model(net, problem({"box": [[0, 3]] * dim}).domain)
    for weights in model.weights:
        weights.data = model.tensor(rng.normal(size=weights.shape))
    solution, x = model.solution(0, {}), rng.uniform(1, 2, (20, dim))
    slopes = [(solution.u(x + step) - solution.u(x - step)) / 2e-7 for step in 1e-7 * np.eye(dim)]
    assert solution.grad(x) == pytest.approx(np.transpose(slopes), abs=1e-5)
    assert solution.laplacian is None and GridRitz.family == "hybrid"


def test_fine_levels_exist_only_near_their_points():
    net = GridFeatures(2, 8, extra=1, near=np.array([[0.5, -0.5]]), reach=1)
    (values,) = net.patches.parameters()
    values.data += 1
    assert len(values) == 9
    assert net(torch.tensor([[0.5, -0.5], [-0.5, 0.5]]))[:, 0].tolist() == pytest.approx([0.5, 0])


def test_lattice_loss_is_the_two_sums():
    stated = named("koch", level=3)
    lattice = Lattice.over(stated.domain)
    rim = lattice.points(lattice.on_boundary[0])
    misfit = np.sum((rim[:, 0] / np.sin(np.pi / 3) - stated.conditions[0].g(rim)) ** 2)
    for unit, length in [("spacing", np.sqrt(3) / 27), ("circumradius", 1)]:
        terms = LatticeRitz(unit).loss(stated, linear(stated), np.random.default_rng(0))()
        assert terms["energy"].item() == pytest.approx(469 * (length / np.sin(np.pi / 3)) ** 2)
        assert terms["boundary"].item() == pytest.approx(misfit)


@pytest.mark.parametrize("solver", [Ritz(), GridRitz(), LatticeRitz()])
@pytest.mark.parametrize("equation", [{"b": [1, 0]}, {"c": -30}])
def test_no_energy_no_attempt(solver, equation):
    with pytest.raises(Unsupported, match=r"energy|Laplace"):
        solved(solver, problem(**equation))


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: LatticeRitz(unit="spacings"), 'did you mean "spacing"'),
        (lambda: LatticeRitz(batch=0), "batch"),
        (lambda: Ritz(steps=2.5), "steps"),
        (lambda: Ritz(hidden=(8, 0)), "hidden"),
        (lambda: Ritz(penalty=-1), "penalty"),
        (lambda: GridRitz(cells=100), "power of two"),
        (lambda: GridRitz(cells=2**14), "at most"),
    ],
)
def test_bad_settings_are_named(make, said):
    with pytest.raises(BadInput, match=said):
        solved(make(), problem(ELL))


@pytest.mark.slow
@pytest.mark.parametrize(("solver", "allowed"), [(LatticeRitz(), 3e-2), (Ritz(), 1e-2), (GridRitz(), 1.6e-3)])
def test_snowflake(solver, allowed):
    assert np.linalg.norm(solved(solver, named("koch")).u(PROBES) - VALUES) < allowed * np.linalg.norm(VALUES)


@pytest.mark.slow
def test_lattice_loss_collapses_in_circumradii():
    assert abs(solved(LatticeRitz("circumradius", steps=1000), named("koch")).u(PROBES)).max() < 0.05


@pytest.mark.slow
def test_twenty_dimensions():
    assert error(Ritz(), named("poisson_nd", dim=20)) < 3e-3
