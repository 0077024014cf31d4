"""The PINN solvers against exact solutions and published figures, and what they say to bad settings."""

import re
import runpy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from pdeduel import BadInput, Unsupported
from pdeduel.neural import PINN, Collocation
from pdeduel.pde import define_problem, read_problem

ROOT = Path(__file__).parents[2]
KINDS = ["dirichlet", "neumann", "robin", "floating", "pinned", "mean", "periodic"]


def load(name, **parameters):
    return read_problem(ROOT / "problems" / f"{name}.toml", parameters)


def built_in(name):
    return runpy.run_path(str(ROOT / "solvers" / f"{name}.py"))["solver"]


@dataclass
class Outcome:
    solutions: list
    reason: str
    difference: np.ndarray
    error: float


def solve(solver, problem, seed=0):
    solutions, running = [], solver(problem.blind(), seed)
    while True:
        try:
            solutions.append(next(running))
        except StopIteration as stop:
            x = problem.domain.sample(2000, np.random.default_rng(1)).x
            exact = problem.answer.exact(x)
            difference = solutions[-1].u(x) - exact
            shape = difference - problem.floating * difference.mean()
            return Outcome(solutions, stop.value, difference, np.linalg.norm(shape) / np.linalg.norm(exact))


@pytest.mark.parametrize(
    "name", [*(f"poisson_1d_{kind}" for kind in KINDS), "poisson_2d_sine", "poisson_2d_periodic"]
)
def test_smooth_problems_reach_round_off(name):
    outcome = solve(built_in("pinn"), load(name))
    assert outcome.error < 1e-11
    assert outcome.reason.startswith("converged")


@pytest.mark.parametrize(
    ("length", "offset", "swing", "k"), [(1, 0, 1, 1), (1e-3, 300, 20, 400), (1e4, 0, 1e-9, 1e-6)]
)
def test_the_full_equation_in_any_units(length, offset, swing, k):
    x, y = f"(x/{length} - 5)", f"(y/{length})"
    problem = define_problem(
        "plate",
        domain={"rectangle": [[5 * length, 7 * length], [0, length]]},
        equation={
            "k": f"{k} * (2 + {x})",
            "b": [k / length, f"{k / length} * {x}"],
            "c": k / length**2,
            "f": "exact",
        },
        conditions=[
            {"on": "left", "dirichlet": "exact"},
            {"on": "right", "flux": "exact"},
            {"on": "bottom", "neumann": "exact"},
            {"on": "top", "robin": {"a": 3, "b": length, "g": "exact"}},
        ],
        solution={"exact": f"{offset} + {swing} * sin(2*{x} + {y})"},
    )
    assert abs(solve(PINN(steps=16), problem).difference).max() < 1e-8 * swing


def test_the_flux_is_continuous_across_an_interface():
    problem = define_problem(
        "wall",
        domain={"interval": [0, 2]},
        regions=[{"interval": [1, 2], "k": 100}],
        conditions=[{"on": "left", "dirichlet": 0}, {"on": "right", "flux": 1}],
        solution={"exact": "where(x < 1, x, 1 + (x - 1)/100)"},
    )
    outcome = solve(PINN(), problem)
    assert outcome.error < 1e-10
    assert {"interface.value", "interface.flux"} < set(outcome.solutions[-1].losses)
    assert solve(PINN(weights={"interface.flux": 0}), problem).error > 1e-3


def test_a_round_inclusion_and_a_corner_and_five_dimensions():
    assert solve(PINN(steps=20), load("two_materials")).error < 1e-2
    assert solve(PINN(steps=14), load("nist_corner")).error < 1e-5
    assert solve(PINN(steps=16), load("pinnacle_5d")).error < 1e-3


def test_a_jump_hidden_in_an_expression_is_refused():
    conditions = [{"on": "all", "dirichlet": "x"}]
    problem = define_problem(
        "p", domain={"interval": [0, 1]}, equation={"k": "where(x < 0.5, 1, 10)"}, conditions=conditions
    )
    with pytest.raises(Unsupported, match="regions"):
        next(PINN()(problem, 0))


def test_levenberg_marquardt_trains_a_given_network():
    outcome = solve(PINN(hidden=(24, 24), steps=60), load("poisson_1d_robin"))
    steps = [solution.step for solution in outcome.solutions]
    assert outcome.error < 1e-9
    assert 20 <= len(steps) <= 40 and steps == sorted(set(steps)) and steps[-1] == 60
    assert outcome.solutions[-1].dofs == 673


def test_a_network_too_small_stalls_and_says_so():
    outcome = solve(PINN(hidden=1, steps=5000), load("poisson_1d_periodic"))
    assert outcome.reason.startswith("stalled") and outcome.solutions[-1].step < 500


def test_lbfgs_beats_adam_at_equal_steps():
    lbfgs = replace(built_in("pinn_lbfgs"), hidden=12, steps=400)
    errors = [solve(s, load("poisson_1d_neumann")).error for s in (lbfgs, replace(lbfgs, optimiser="adam"))]
    assert errors[0] < 1e-3 and errors[0] < errors[1] / 10


def test_built_in_conditions_hold_before_any_training():
    problem = load("nist_boundary_layer")
    x = problem.domain.boundary.sample(50, np.random.default_rng(0)).x
    solution = next(PINN(hidden=4, hard=True)(problem.blind(), 0))
    np.testing.assert_allclose(solution.u(x), problem.answer.exact(x), atol=1e-12)
    losses = next(PINN(hidden=4, hard=True)(load("poisson_2d_periodic"), 0)).losses
    assert max(losses[f"{tie}.{part}"] for tie in ("across", "up") for part in ("value", "slope")) < 1e-24
    assert solve(PINN(hard=True), load("poisson_1d_robin")).error < 1e-11
    with pytest.raises(Unsupported, match="built in"):
        next(PINN(hard=True)(load("l_shape"), 0))


def test_redrawn_points_estimate_the_same_loss():
    problem = load("nist_wave_front")
    objective = Collocation(2000, 400)(problem, PINN(hidden=4).model(problem), np.random.default_rng(0))
    fresh = objective.redraw()
    assert sum(objective().values()).item() == pytest.approx(fresh, rel=0.1)


def test_a_users_network_loss_and_optimiser():
    problem = load("poisson_1d_dirichlet")
    with torch.random.fork_rng():
        torch.manual_seed(0)
        net = nn.Sequential(nn.Linear(1, 8), nn.Tanh(), nn.Linear(8, 1))
    before = [p.clone() for p in net.parameters()]
    assert solve(PINN(network=net, steps=25), problem).error < 1e-3
    assert all(map(torch.equal, before, net.parameters()))

    def fit_two(problem, model, rng):
        return lambda: {"fit": (model.jet(problem.domain.sample(16, rng).x)[0] - 2).square().mean()}

    class Descent:
        steps = 60

        def __call__(self, model, objective):
            for _ in range(self.steps):
                terms = objective()
                for p, gradient in zip(
                    model.weights, torch.autograd.grad(terms["fit"], model.weights), strict=True
                ):
                    p.data -= 0.2 * gradient
                yield terms

    solutions = solve(PINN(hidden=2, loss=fit_two, optimiser=Descent()), problem).solutions
    assert solutions[-1].losses["fit"] < solutions[0].losses["fit"] / 100


def test_seeds_repeat_differ_and_leave_torch_alone():
    problem, state = load("poisson_1d_robin"), torch.get_rng_state()
    for solver in (PINN(steps=1), PINN(hidden=4, steps=3)):
        a, b, c = (solve(solver, problem, seed).difference for seed in (0, 0, 1))
        assert np.array_equal(a, b) and not np.array_equal(a, c)
    assert torch.equal(state, torch.get_rng_state())


def test_a_weight_multiplies_its_term():
    problem = load("poisson_2d_periodic")
    plain, heavy = (
        next(PINN(hidden=4, optimiser="adam", weights=weights)(problem, 0)).losses
        for weights in ({}, {"up": 10})
    )
    assert heavy == pytest.approx({k: v * (10 if k.startswith("up.") else 1) for k, v in plain.items()})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"weights": {"acros.slope": 1}}, 'did you mean "across.slope"'),
        ({"weights": {"up": -1}}, "zero or more"),
        ({"hidden": (8, 0)}, "hidden"),
        ({"steps": 1.5}, "steps"),
        ({"dtype": "float46"}, 'did you mean "float64"'),
        ({"optimiser": "adamw"}, 'did you mean "adam"'),
        ({"device": "cuda:99"}, "not available"),
        ({"network": nn.Linear(3, 1)}, r"\(n, 2\)"),
        ({"network": nn.Sequential(nn.BatchNorm1d(2), nn.Linear(2, 1))}, "each point"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(BadInput, match=message):
        next(PINN(**settings)(load("poisson_2d_periodic"), 0))


@pytest.mark.parametrize(
    ("kind", "published"),
    [
        ("dirichlet", 3.4e-5),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [("neumann", 9.1e-5), ("robin", 8.9e-5), ("pinned", 8.7e-5)]
        ),
    ],
)
def test_the_textbook_recipe_gives_the_published_errors(kind, published):
    assert solve(built_in("pinn_adam"), load(f"poisson_1d_{kind}")).error == pytest.approx(
        published, rel=0.25
    )


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "offset"), list(enumerate([-0.083, -0.152, 0.251, 0.316])))
def test_the_textbook_recipe_floats_to_the_published_offsets(seed, offset):
    outcome = solve(built_in("pinn_adam"), load("poisson_1d_floating"), seed)
    assert outcome.difference.mean() == pytest.approx(offset, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "error"), [("nist_wave_front", 1e-5), ("grossmann_3d", 1e-8), ("pinnacle_5d", 1e-7)]
)
def test_harder_problems(name, error):
    assert solve(built_in("pinn"), load(name)).error < error


def test_corner_series_give_the_published_value_on_the_l_shape():
    problem = load("l_shape")
    *_, last = PINN(steps=18)(problem.blind(), 0)
    probes = problem.answer.probes
    assert last.u(probes[:, :-1]) == pytest.approx(probes[:, -1], abs=1e-7)


def test_many_holes_each_get_a_series():
    centres = [(i % 3 + 0.5, i // 3 + 0.5) for i in range(9)]
    squares = [f"((x - {a})^2 + (y - {b})^2)" for a, b in centres]
    dipole = f"(y - {centres[4][1]}) / {squares[4]}"
    problem = define_problem(
        "p",
        domain={
            "rectangle": [[0, 3], [0, 3]],
            "holes": [{"name": f"h{i}", "disc": {"center": c, "radius": 0.2}} for i, c in enumerate(centres)],
        },
        conditions=[
            {"on": ["left", "right", "top", "bottom"], "dirichlet": "exact"},
            {"on": [f"h{i}" for i in range(9)], "neumann": "exact"},
        ],
        solution={"exact": f"log({squares[0]}) - 2 * log({squares[5]}) + {dipole} + x*y"},
    )
    assert solve(PINN(steps=8), problem).error < 1e-5
    assert solve(PINN(steps=8, features=False), problem).error > 1e-2


def test_the_manuals_examples_train():
    problem = load("poisson_1d_dirichlet")
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/neural.md").read_text("utf-8"), re.S)[
        1:4
    ]:
        exec(example, names := {"__name__": "__main__"})
        first, *_, last = replace(names["solver"], steps=15)(problem.blind(), 0)
        assert sum(last.losses.values()) < sum(first.losses.values())


def test_a_run_may_end_on_a_network_with_fewer_inputs_than_the_last_one_tried():
    conditions = [{"on": "all", "dirichlet": 0}]
    peak = {"f": "exp(-4000 * ((x - 0.5)^2 + (y - 0.5)^2))"}
    problem = define_problem(
        "p", domain={"rectangle": [[0, 1], [0, 1]]}, equation=peak, conditions=conditions
    )
    finals = [list(PINN(steps=17)(problem, seed))[-1] for seed in range(3)]
    assert all(final.step == 17 and np.isfinite(final.losses["equation"]) for final in finals)
    assert min(final.dofs for final in finals) < 2000  # one of them has no corner series


@pytest.mark.parametrize("seed", range(4))
def test_a_free_constant_stays_near_the_data(seed):
    problem = load("poisson_1d_floating")
    *_, last = PINN()(problem.blind(), seed)
    x = np.linspace(0, 1, 50)[:, None]
    assert abs(last.u(x)).max() < 2 and np.ptp(last.u(x) - problem.answer.exact(x)) < 1e-11


def test_the_gradient_is_the_same_after_a_laplacian_here_or_elsewhere():
    solution = next(PINN(hidden=8)(load("poisson_2d_sine").blind(), 0))
    here, elsewhere = np.random.default_rng(0).random((2, 10_000, 2))
    alone = solution.grad(here)
    for x in (here, elsewhere):
        solution.laplacian(x)
        np.testing.assert_allclose(solution.grad(here), alone, atol=1e-13)
