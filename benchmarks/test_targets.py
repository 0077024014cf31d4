"""The project's targets, measured side by side: `pytest benchmarks/test_targets.py --targets`.

Each test writes its rows to reports/targets.md and keeps the others, so `-k` measures some of them. Speed is
reported and never asserted. Run `-k race` on a quiet machine; `-k long` judges accuracy alone.
"""

import math
from functools import cache
from pathlib import Path
from statistics import median

import numpy as np
import pytest

from pdeduel import define_problem
from pdeduel.harness import plan, run_case
from pdeduel.report import time_to

pytestmark = pytest.mark.targets

TEXTBOOK, STOCK = (
    Path(__file__).parent / "comparators" / name for name in ("textbook_pinn.py", "stock_skfem.py")
)
FAMILY_1D = ["dirichlet", "neumann", "robin", "floating", "pinned", "mean", "periodic"]
SEEDS, LONG_SEEDS = range(5), range(3)
LEVEL_6_UNKNOWNS = 417_781
COLUMNS = ["what", "must", "aim", "measured", "meets", "each run"]


def measure(problem, solver, seed=0, **options):
    (case,) = plan(problem, solver, [seed], **options)
    run = run_case(case)
    if run.info["missing_package"]:
        pytest.skip(run.final["reason"])
    assert run.final["status"] == "ok", f"{case}: {run.final['reason']}"
    return run


shared = cache(measure)


def trained(problem, solver, seeds=SEEDS):
    """One run for each seed, shared by every row that needs it."""
    return [shared(problem, solver, seed) for seed in seeds]


def trained_in_turn(problem, *solvers):
    return zip(*([shared(problem, solver, seed) for solver in solvers] for seed in SEEDS), strict=True)


def in_turn(problem, solvers, rounds, settings=None, **options):
    """Each solver's runs. They alternate, the peer first, so that a drift in speed hits both."""

    def own(solver):
        return {
            key: value for key, value in (settings or {}).items() if key.split(".")[0] in (problem, solver)
        }

    runs = [[measure(problem, one, settings=own(one), **options) for one in solvers] for _ in range(rounds)]
    return zip(*runs, strict=True)


def finals(runs, column):
    return [run.final[column] for run in runs]


def reaching(runs, error):
    return [math.inf if (time := time_to(run.table, error)) is None else time for run in runs]


def reaching_or_ending(runs, error):
    """For a peer: a seed that ends short of the mark is charged only the time that it ran."""
    return list(map(min, reaching(runs, error), finals(runs, "time_s")))


def listed(values, form):
    return ", ".join("never" if math.isinf(value) else format(value, form) for value in values)


def power(error):
    return f"{error:.1e}".replace(".0e", "e").replace("e-0", "e-")


def factor(ratio):
    return f"{float(f'{ratio:.3g}'):,g}×"


def verdict(must, aim):
    return "aim" if aim else "must" if must else "**neither**"


def race(record, what, must, aim, ours, theirs):
    """Record how many times sooner our median time is than theirs."""
    ratio = median(theirs) / median(ours)
    wanted = [f"{bar}× sooner" if bar >= 1 else f"within {1 / bar:g}×" for bar in (must, aim) if bar]
    measured = (
        f"{factor(ratio)} sooner"
        if ratio >= 1
        else f"{factor(1 / ratio)} later"
        if ratio > 0
        else "not reached"
    )
    both = math.isfinite(median(ours) + median(theirs))
    record(
        what,
        wanted[0],
        wanted[1] if aim else "",
        f"{measured}: {median(ours):.3g} s against {median(theirs):.3g} s" if both else "not reached",
        verdict(both and ratio >= must, both and aim and ratio >= aim),
        f"ours {listed(ours, '.3g')} s; theirs {listed(theirs, '.3g')} s",
    )
    assert both, f"{what}: a side never reached the accuracy"


def noting(record, theirs):
    """`record`, with the peer's final errors added to the last cell."""
    errors = ", ".join(map(power, finals(theirs, "rel_l2")))
    return lambda *cells: record(*cells[:-1], f"{cells[-1]}; their final errors {errors}")


def accuracy(record, what, must, aim, groups):
    """Record the worst of the groups' median final errors, then demand the `must`."""
    name, runs = max(groups.items(), key=lambda group: median(finals(group[1], "rel_l2")))
    errors, times = finals(runs, "rel_l2"), finals(runs, "time_s")
    error, floor = median(errors), runs[0].final["reference_error"] or 0
    notes = f", at worst ({name})" * (len(groups) > 1) + f" (the reference is good to {power(floor)})" * (
        error < 3 * floor
    )
    record(
        what,
        power(must),
        power(aim),
        f"{power(error)} in {median(times):.3g} s{notes}",
        verdict(error <= must, error <= aim),
        f"errors {', '.join(map(power, errors))}; {listed(times, '.3g')} s",
    )
    assert error <= must, f"{what}: {error:.2e} on {name}"


def test_race_pinn_adam_against_nested_autograd(record):
    theirs, ours = trained_in_turn("poisson_1d_dirichlet", TEXTBOOK, "pinn_adam")
    what = "`pinn_adam`, 1D Dirichlet: 4,000 steps, against the same recipe with nested autograd"
    race(record, what, 2, None, finals(ours, "time_s"), finals(theirs, "time_s"))
    for runs in (ours, theirs):  # both are the published recipe
        assert runs[0].final["rel_l2"] == pytest.approx(3.4e-5, rel=0.25)


def test_race_pinn_against_the_textbook_loop(record):
    theirs, ours = trained_in_turn("poisson_1d_dirichlet", TEXTBOOK, "pinn")
    what = "`pinn`, 1D Dirichlet: reaches 3.4e-5, against the textbook loop"
    race(record, what, 100, 300, reaching(ours, 3.4e-5), reaching_or_ending(theirs, 3.4e-5))


# The sine suits a network of sines. Nothing was tuned on this one.
NO_SINE = define_problem(
    "no_sine",
    domain={"rectangle": [[0, 1], [0, 1]]},
    equation={"f": "exact"},
    conditions=[{"on": "all", "dirichlet": 0}],
    solution={"exact": "8*x*(1 - x)*y*(1 - y)*exp(x - y)/(1 + 2*x*y)"},
)


@pytest.mark.parametrize(
    ("problem", "called"),
    [("poisson_2d_sine", "`poisson_2d_sine`"), (NO_SINE, "a solution with no sine in it")],
    ids=["sine", "no_sine"],
)
def test_race_pinn_against_scimba(record, problem, called):
    theirs, ours = trained_in_turn(problem, "peer_scimba", "pinn")
    what = f"`pinn`, {called}: reaches 1e-5, against scimba"
    race(noting(record, theirs), what, 5, 20, reaching(ours, 1e-5), reaching_or_ending(theirs, 1e-5))


def test_race_pinn_against_deepxde(record):
    theirs, ours = trained_in_turn("poisson_2d_sine", "peer_deepxde", "pinn")
    errors = finals(theirs, "rel_l2")
    times = [reaching([run], error)[0] for run, error in zip(theirs, errors, strict=True)]
    what = "`pinn`, `poisson_2d_sine`: reaches DeepXDE's final error"
    race(noting(record, theirs), what, 50, 200, reaching(ours, median(errors)), times)


def test_pinn_on_the_sine(record):
    runs = trained("poisson_2d_sine", "pinn")
    accuracy(record, "`pinn`, `poisson_2d_sine`: final error", 1e-8, 1e-11, {"poisson_2d_sine": runs})


def test_pinn_on_the_1d_family(record):
    groups = {kind: trained(f"poisson_1d_{kind}", "pinn") for kind in FAMILY_1D}
    accuracy(record, "`pinn`, 1D family: final error", 1e-9, 1e-12, groups)


@pytest.mark.parametrize(
    ("problem", "error", "must", "aim"),
    [("koch", 1e-4, 2, 4), ("l_shape", 1e-6, 1 / 3, 2)],
    ids=["koch", "l_shape"],
)
def test_race_fem_against_ngsolve(record, problem, error, must, aim):
    theirs, ours = in_turn(problem, ["peer_ngsolve", "fem"], 3)
    what = f"`fem`, `{problem}`: reaches {power(error)}, against NGSolve, meshing included"
    race(record, what, must, aim, reaching(ours, error), reaching(theirs, error))


@pytest.mark.parametrize(
    ("solver", "peer", "called", "must", "aim"),
    [("fd", "fenicsx", "FEniCSx P1 with hypre", 2, 4), ("fem_p1", STOCK, "stock scikit-fem", 3, 5)],
    ids=["fd-fenicsx", "fem_p1-stock_skfem"],
)
def test_race_on_the_level_6_lattice(record, solver, peer, called, must, aim):
    settings = {
        "koch.level": 6,
        "fenicsx.degree": 1,
        "fenicsx.rungs": 1,
        f"{solver}.max_unknowns": LEVEL_6_UNKNOWNS,
    }
    theirs, ours = in_turn("koch", [peer, solver], 3, settings, reference=False)
    # Both must have solved the one linear system, or their times say nothing.
    assert set(finals(ours + theirs, "dofs")) == {LEVEL_6_UNKNOWNS}
    np.testing.assert_allclose(ours[0].arrays["u"], theirs[0].arrays["u"], atol=1e-6)
    what = f"`{solver}`, level-6 lattice, against {called}"
    race(record, what, must, aim, finals(ours, "time_s"), finals(theirs, "time_s"))


LONG = [
    ("pinn", "pinnacle_2d_c", "a minute", 1e-4, 1e-6),
    ("pinn", "pinnacle_2d_cg", "a minute", 1e-3, 1e-5),
    ("pinn", "grossmann_3d", "a minute", 1e-5, 1e-8),
    ("pinn", "pinnacle_5d", "a minute", 1e-5, 1e-8),
    ("ritz", "koch", "two minutes", 2e-2, 2e-3),
    ("ritz_grid", "koch", "two minutes", 1.6e-3, 1e-4),
]


@pytest.mark.parametrize(
    ("solver", "problem", "about", "must", "aim"), LONG, ids=[f"{row[0]}-{row[1]}" for row in LONG]
)
def test_long_run(record, solver, problem, about, must, aim):
    runs = trained(problem, solver, LONG_SEEDS)
    accuracy(record, f"`{solver}`, `{problem}`: final error, in about {about}", must, aim, {problem: runs})
