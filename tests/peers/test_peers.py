"""The adapters for outside tools. Each test skips where its tool is not installed."""

import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

from pdeduel import Unsupported, define_problem
from pdeduel.harness import plan, run_case

PACKAGES = {
    "fenicsx": "dolfinx",
    "peer_ngsolve": "ngsolve",
    "peer_deepxde": "deepxde",
    "peer_scimba": "scimba_torch",
}
SMOOTH = {"exact": "exp(x) * sin(2*y) + x*y"}
slow = pytest.mark.slow


def case_of(problem, solver, seed=0, **settings):
    if not find_spec(PACKAGES.get(solver, "pdeduel")):
        pytest.skip(f"{PACKAGES[solver]} is not installed")
    changes = {f"{solver}.{key}": [value] for key, value in settings.items()}
    return plan(problem, solver, [seed], changes)[0]


def run(problem, solver, **settings):
    done = run_case(case_of(problem, solver, **settings))
    assert done.final["status"] == "ok", done.info.get("traceback") or done.final["reason"]
    return done


def last(case, x):
    """The final solution at some points, unscored."""
    return [solution.u(x) for solution in case.solver.load()(case.problem.blind(), case.seed)][-1]


def manufactured(domain, conditions=({"on": "all", "dirichlet": "exact"},), solution=SMOOTH, **equation):
    tables = {"domain": domain, "conditions": list(conditions), "solution": solution}
    return define_problem("manufactured", equation=equation | {"f": "exact"}, **tables)


def holed_disc(conditions, **equation):
    hole = {"disc": {"center": [0.3, 0.1], "radius": 0.3}}
    return manufactured({"disc": {"center": [0, 0], "radius": 1}, "holes": [hole]}, conditions, **equation)


@pytest.mark.parametrize("solver", PACKAGES)
def test_an_absent_package_is_a_skip_that_says_how_to_install_it(solver, monkeypatch, tmp_path):
    (case,) = plan("poisson_2d_sine", "fem")
    copy = tmp_path / f"{solver}.py"  # a file that has already been loaded is not run again
    copy.write_bytes(case.solver.source.with_name(copy.name).read_bytes())
    monkeypatch.setitem(sys.modules, PACKAGES[solver], None)
    monkeypatch.setattr(sys, "path", list(sys.path))
    done = run_case(plan("poisson_2d_sine", copy)[0])
    assert done.final["status"] == "skipped" and done.info["missing_package"]
    assert "install" in done.final["reason"].partition(":")[2]


@pytest.mark.parametrize(
    ("solver", "problem"),
    [
        ("fenicsx", "pinnacle_5d"),
        ("peer_ngsolve", "nafems_t4"),
        ("peer_ngsolve", "poisson_1d_dirichlet"),
        pytest.param("peer_deepxde", "poisson_1d_periodic", marks=slow),
        pytest.param("peer_deepxde", "poisson_1d_mean", marks=slow),
        pytest.param("peer_scimba", "poisson_1d_robin", marks=slow),
        pytest.param("peer_scimba", "nist_boundary_layer", marks=slow),
    ],
)
def test_what_an_adapter_cannot_state_is_skipped(solver, problem):
    with pytest.raises(Unsupported):
        last(case_of(problem, solver), None)


@slow
@pytest.mark.parametrize(
    ("solver", "settings"),
    [
        ("fenicsx", "rungs=1"),
        ("peer_ngsolve", "max_dofs=1"),
        ("peer_deepxde", "lbfgs_rounds=0"),
        ("peer_scimba", "steps=2"),
    ],
)
def test_an_adapter_leaves_no_file_no_output_and_no_global_state(solver, settings, tmp_path):
    case_of("poisson_2d_sine", solver)
    script = f"""
import os, numpy, torch
from pdeduel.harness import plan
def state():
    random = torch.get_rng_state().tolist(), numpy.random.get_state()[1].tolist()
    device_is_set = torch.overrides.has_torch_function([torch.ones(1)])
    return torch.get_default_dtype(), device_is_set, random, os.getenv("DDE_BACKEND")
before = state()
settings = {{"{solver}." + key: value for key, value in dict({settings}).items()}}
(case,) = plan("poisson_2d_sine", "{solver}", settings=settings)
for solution in case.solver.load()(case.problem.blind(), 0):
    assert state() == before
"""
    folders = dict.fromkeys(["HOME", "TMPDIR", "XDG_CACHE_HOME"], str(tmp_path))
    # Matplotlib's font cache, which the neural peers' imports would build, is not theirs.
    env = os.environ | folders | {"MPLCONFIGDIR": str(tmp_path.parent / "matplotlib")}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_ngsolve_meets_the_published_value_on_the_l_shape():
    case = case_of("l_shape", "peer_ngsolve")
    assert last(case, np.array([[0.99, 0.99]]))[0] == pytest.approx(1.0267919261073, abs=1e-9)


def test_ngsolve_takes_arcs_convection_and_varying_coefficients():
    problem = holed_disc([{"on": "all", "dirichlet": "exact"}], k="2 + x", b=["y", 1], c=3)
    final = run(problem, "peer_ngsolve", rungs=((9, 0),)).final
    assert max(final["rel_l2"], final["rel_h1"], final["boundary_error"]) < 1e-5


@slow
def test_ngsolve_on_the_snowflake():
    x = np.array([[0.25, 0], [0.5, 0], [0, 0.5], [0, 0.9], [0.3, 0.4], [0.75, 0.43]])
    known = [0.1427804, 0.6372522, -0.4896861, -0.9765994, -0.1964408, 0.4834752]
    assert last(case_of("koch", "peer_ngsolve", rungs=((4, 2),)), x) == pytest.approx(known, abs=3e-5)


@slow
@pytest.mark.parametrize(
    ("solver", "problem", "settings", "error"),
    [
        ("peer_deepxde", "poisson_1d_dirichlet", {}, 8e-7),
        ("peer_deepxde", "poisson_1d_robin", {"lbfgs_rounds": 1}, 1e-5),
        ("peer_deepxde", "poisson_2d_sine", {"lbfgs_rounds": 1}, 2e-5),
        ("peer_scimba", "poisson_2d_sine", {"steps": 50}, 1e-5),
        ("peer_scimba", "poisson_1d_dirichlet", {"steps": 50}, 1e-5),
    ],
)
def test_a_neural_peer_is_as_accurate_as_it_should_be(solver, problem, settings, error):
    assert run(problem, solver, **settings).final["rel_l2"] < error


@slow
@pytest.mark.parametrize(
    ("solver", "settings"),
    [("peer_deepxde", {"adam_steps": 5, "lbfgs_rounds": 0}), ("peer_scimba", {"steps": 3})],
)
def test_a_neural_peer_follows_its_seed(solver, settings):
    x = np.array([[0.3, 0.4]])
    first, again, other = (
        last(case_of("poisson_2d_sine", solver, seed, **settings), x) for seed in (1, 1, 2)
    )
    assert first == again != other


MIXED = [{"on": "outer", "robin": {"a": "2 + y", "b": 1, "g": "exact"}}, {"on": "holes", "flux": "exact"}]
CUBE = [
    {"on": ["x1_min", "x2_max"], "dirichlet": "exact"},
    {"on": ["x1_max", "x2_min", "x3_min", "x3_max"], "neumann": "exact"},
]


@slow
@pytest.mark.parametrize(
    ("problem", "degree"),
    [
        *(
            (f"poisson_1d_{kind}", 2)
            for kind in ("neumann", "robin", "floating", "pinned", "mean", "periodic")
        ),
        ("poisson_2d_sine", 1),
        ("poisson_2d_periodic", 2),
        ("nist_corner", 2),
        pytest.param(holed_disc(MIXED, k="2 + x", b=["y", 1], c=3), 4, id="curved"),
        pytest.param(manufactured({"box": [[0, 1]] * 3}, CUBE, {"exact": "exp(x*z) + sin(y)"}), 2, id="cube"),
    ],
)
def test_fenicsx_has_the_order_of_its_degree(problem, degree):
    table = run(problem, "fenicsx", degree=degree, rungs=3).table
    refinement = 1.5 if getattr(problem, "dim", 2) == 3 else 2
    for norm, order in (("rel_l2", degree + 1), ("rel_h1", degree)):
        assert np.log(table[norm].iloc[-2] / table[norm].iloc[-1]) / np.log(refinement) > order - 0.3


@slow
@pytest.mark.parametrize("problem", ["l_shape", "nafems_t4", "torsion", "two_materials", "pinnacle_2d_cg"])
def test_fenicsx_and_fem_agree_where_no_solution_is_known(problem):
    theirs, ours = (
        case_of(problem, "fenicsx", degree=4, max_dofs=60_000),
        case_of(problem, "fem", max_unknowns=100_000),
    )
    x = ours.problem.domain.sample(2000, np.random.default_rng(0)).x
    reference = last(ours, x)
    assert np.linalg.norm(last(theirs, x) - reference) < 1e-6 * np.linalg.norm(reference)
