from dataclasses import dataclass

import numpy as np
import pytest

import pdeduel
from pdeduel import BadInput, Solution, define_problem, load_problem
from pdeduel.harness import Clock, plan, run_case
from pdeduel.harness import clock as clock_module
from pdeduel.harness.reference import build
from pdeduel.harness.scoring import Scorer

NORM = np.sqrt(1 / 2 + 6 / np.pi + 7 / 3)  # of sin πx + 1 + x on (0, 1)


def shifted(offset, tilt=0.0):
    return Solution(
        u=lambda x: np.sin(np.pi * x[:, 0]) + 1 + x[:, 0] + offset + tilt * (x[:, 0] - 0.5),
        grad=lambda x: np.pi * np.cos(np.pi * x) + 1 + tilt,
        laplacian=lambda x: -(np.pi**2) * np.sin(np.pi * x[:, 0]) + 0.25,
        dofs=2,
    )


def last_row(problem, solver, **options):
    return run_case(plan(problem, solver, **options)[0]).final


def yielding(*solutions):
    return lambda problem, seed: iter(solutions)


def test_metrics_are_the_integrals_that_they_claim_to_be():
    row = last_row("poisson_1d_robin", yielding(shifted(0.1, tilt=0.2)))
    assert row["rel_l2"] == pytest.approx(np.sqrt(0.1**2 + 0.2**2 / 12) / NORM, rel=1e-4)
    assert row["rel_h1"] == pytest.approx(0.2 / np.sqrt(np.pi**2 / 2 + 1), rel=1e-4)
    assert row["max_error"] == pytest.approx(0.2, rel=1e-3)
    assert row["boundary_error"] == pytest.approx(np.sqrt((0**2 + (0.2 + 0.2) ** 2) / 2))
    assert (row["residual"], row["residual_kind"], row["offset"]) == (pytest.approx(0.25), "strong", None)


def test_offset_and_shape_are_apart_only_where_the_constant_is_free():
    floating = last_row("poisson_1d_floating", yielding(shifted(3, tilt=0.01)))
    assert floating["offset"] == pytest.approx(3, abs=1e-6)
    assert floating["rel_l2"] == pytest.approx(0.01 / np.sqrt(12) / NORM, rel=1e-3)
    assert last_row("poisson_1d_pinned", yielding(shifted(3)))["rel_l2"] == pytest.approx(3 / NORM, rel=1e-4)


def test_errors_are_absolute_where_the_reference_is_zero():
    zero = define_problem(
        "zero", domain={"interval": [0, 5]}, conditions=[{"on": "all", "dirichlet": 0}], solution={"exact": 0}
    )
    assert last_row(zero, yielding(Solution(lambda x: 0 * x[:, 0] + 0.5, 1)))["rel_l2"] == pytest.approx(0.5)


def test_data_are_scored_at_their_own_points(tmp_path):
    (tmp_path / "u.csv").write_text("x,u\n0.25,3\n0.5,4\n")
    tables = {"conditions": [{"on": "all", "dirichlet": 0}], "solution": {"data": tmp_path / "u.csv"}}
    problem = define_problem("given", domain={"interval": [0, 1]}, **tables)
    assert last_row(problem, yielding(Solution(lambda x: 0 * x[:, 0] + 3, 1)))["rel_l2"] == pytest.approx(
        1 / 5
    )


def test_a_solver_sees_neither_name_nor_answer():
    seen = []

    def spy(problem, seed):
        seen.append((problem.name, problem.title, problem.answer.exact, problem.answer.probes))
        yield shifted(0)

    last_row("poisson_1d_dirichlet", spy)
    assert set(seen) == {("", "", None, None)}


@pytest.mark.parametrize(
    ("solver", "named"),
    [
        (yielding(Solution(lambda x: x, 1)), ", 1) for points"),
        (yielding(Solution(lambda x: np.where(x[:, 0] > 0.5, np.nan, 0), 1)), "NaN"),
        (yielding(np.zeros(3)), "not a pdeduel.Solution"),
        (yielding(), "yielded no solution"),
        (lambda problem, seed: shifted(0), "must `yield"),
    ],
)
def test_broken_contracts_are_named(solver, named):
    row = last_row("poisson_1d_dirichlet", solver)
    assert row["status"] == "failed"
    assert named in row["reason"]


def test_the_clock_adds_steps_but_not_rungs_scoring_or_imports(monkeypatch, tmp_path):
    class FakeTime:
        now = 0.0

        @classmethod
        def perf_counter(cls):
            return cls.now

    monkeypatch.setattr(clock_module, "time", FakeTime)
    (tmp_path / "slow_to_import.py").write_text("from pdeduel.harness.clock import time\ntime.now += 1000")
    monkeypatch.syspath_prepend(tmp_path)

    def slow_to_score(x):
        FakeTime.now += 100
        return x[:, 0]

    def solver(problem, seed):
        import slow_to_import  # noqa: F401

        for seconds, rung in ((2, False), (3, False), (7, True), (11, True)):
            FakeTime.now += seconds
            yield Solution(slow_to_score, 1, from_scratch=rung)

    clock = Clock()
    assert list(run_case(plan("poisson_1d_dirichlet", solver)[0], clock).table.time_s) == [2, 5, 7, 11]
    assert clock() == 23
    capped = run_case(plan("poisson_1d_dirichlet", solver, budget=4.5)[0])
    assert (list(capped.table.time_s), capped.final["status"]) == ([2, 5], "ok")
    assert last_row("poisson_1d_dirichlet", solver, budget=0.1)["status"] == "timeout"


@pytest.mark.parametrize("name", ["poisson_1d_robin", "poisson_2d_sine", "nist_corner", "nist_peak", "koch"])
def test_doubling_the_scoring_points_moves_no_error_by_five_percent(name):
    problem = load_problem(name, **({"level": 2} if name == "koch" else {}))
    references = build(problem), build(problem, density=2)
    assert len(references[1].points.x) == 2 * len(references[0].points.x)
    for case in plan(problem, ["fd", "fem_p2", "fem"]):
        for solution in case.solver.load()(problem.blind(), 0):
            usual, doubled = (Scorer(problem, reference)(solution)["rel_l2"] for reference in references)
            assert doubled == pytest.approx(usual, rel=0.05, abs=1e-13 + 3 * references[0].uncertainty)
            if solution.dofs > 1500:
                break


@pytest.mark.parametrize("name", ["nist_corner", "two_materials"])
def test_a_computed_reference_is_within_its_stated_uncertainty(name):
    from dataclasses import replace

    problem = load_problem(name)
    computed = build(replace(problem.blind(), fingerprint=f"unanswered {name}"))
    points, exact = computed.points, problem.answer.exact(computed.points.x)
    error = np.sqrt(points.mean((computed.u - exact) ** 2) / points.mean(exact**2))
    assert computed.kind == "computed"
    assert error <= computed.uncertainty < 1e-6


def test_a_repeated_solution_keeps_its_metrics_and_a_new_one_gets_its_own():
    bare = Solution(shifted(0.1).u, 2)
    solver = yielding(shifted(0.1), shifted(0.1), bare, shifted(0.2))
    table = run_case(plan("poisson_1d_dirichlet", solver)[0]).table
    assert list(table.rel_l2 * NORM) == pytest.approx([0.1, 0.1, 0.1, 0.2], rel=1e-4)
    assert list(table.residual.isna()) == [False, False, True, False]


def test_a_reference_that_cannot_be_computed_is_bad_input(monkeypatch):
    monkeypatch.setattr("pdeduel.classical.adaptive.bytes_per_node", lambda dim, degree: 1e12)
    with pytest.raises(BadInput, match=r"no reference can be computed: the coarsest mesh needs .* GB"):
        build(load_problem("koch", level=0))


@dataclass(frozen=True)
class Offset:
    by: float = 0.0
    widths: tuple[int, ...] = (1,)
    seeded = False

    def __call__(self, problem, seed):
        yield shifted(self.by)


def test_sweeps_name_their_variants_and_unseeded_solvers_run_once():
    settings = {"koch.level": [1, 2], "mine.by": [0.1, 0.2]}
    cases = plan(["koch", "poisson_1d_robin"], {"mine": Offset()}, seeds=3, settings=settings)
    assert len(cases) == 6
    assert cases[1].key == ("koch", "mine", "koch.level=1; mine.by=0.2", 0)
    assert (len(cases[2].problem.domain.boundary), cases[2].instance) == (48, "koch (level=2)")
    assert run_case(cases[5]).final["rel_l2"] == pytest.approx(0.2 / NORM, rel=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"settings": {"mine.width": [1]}}, 'did you mean "widths"'),
        ({"settings": {"mine.by": ["a lot"]}}, "takes a number"),
        ({"settings": {"kock.level": [1]}}, 'did you mean "koch"'),
        ({"settings": {"koch.level": [40]}}, "limit"),
        ({"seeds": 0}, "seeds"),
        ({"budget": -1}, "budget"),
        ({"device": "cuda"}, "device"),
    ],
)
def test_bad_options_are_refused_before_any_solve(options, message):
    with pytest.raises(BadInput, match=message):
        plan("koch", {"mine": Offset()}, **options)


def test_solve_returns_the_final_solution():
    solution = pdeduel.solve("poisson_1d_robin")
    assert solution.u(np.array([[0.5]]))[0] == pytest.approx(2.5, abs=1e-9)
