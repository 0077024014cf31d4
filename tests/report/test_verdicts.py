import math

import pytest
from synthetic_results import Study

from pdeduel.report import charts, tables, time_to, verdict
from pdeduel.report.entries import COLOURS, colours, contests, slugs


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


def only(study):
    (contest,) = contests(study.results)
    return contest


def labels(study):
    return [caution.label for caution in verdict.cautions(only(study))]


def column(table, name):
    return [row[table.head.index(name)] for row in table.rows]


def test_time_between_rungs_follows_the_power_law(study):
    rows = study.problem("p").run("fem", [1, 4, 16], [1, 4**-2, 16**-2]).results.table
    assert time_to(rows, 1e-2) == pytest.approx(10)
    assert time_to(rows, 2) == 1
    assert time_to(rows, 1e-3) is None


def test_a_looser_accuracy_never_takes_longer(study):
    rows = study.problem("p").run("fem", [3, 1, 4], [1e-1, 1e-2, 1e-4]).results.table
    assert [time_to(rows, error) for error in (1, 5e-2, 1e-3)] == pytest.approx([1, 1, 2])


def test_training_time_is_that_of_the_first_crossing(study):
    rows = study.problem("p").run("pinn", [1, 2, 3, 4], [1, 1e-3, 1, 1e-4], status="failed").results.table
    assert time_to(rows, 1e-2) == 2
    assert time_to(rows, 1e-4) == 4


def test_time_to_an_exact_rung_and_of_a_skip(study):
    table = study.problem("p").run("fem", [1, 2], [1, 0]).run("fd", [], [], status="skipped").results.table
    assert time_to(table[table.solver == "fem"], 1e-3) == 2
    assert time_to(table[table.solver == "fd"], 1) is None


def test_the_winner_is_measured_against_the_other_family(study):
    study.problem("p").run("fem", [0.1], [1e-7]).run("fd", [0.2], [1e-5]).run("pinn", [5], [3e-5])
    race = verdict.race(only(study), 1e-4)
    assert ([entry.name for entry in race.leaders], race.family) == (["fem"], "classical")
    assert race.lines == ["50× sooner than pinn (5 s)"]
    assert verdict.race(only(study), 1e-6).lines == ["pinn gets only to 3.0e-5"]
    assert verdict.race(only(study), 1e-8).lines == ["nobody reaches it"]


@pytest.mark.parametrize(
    ("spread", "times", "family"),
    [
        (0, [2, 3, 4], "classical"),
        (0, [0.9, 3, 4], "tie"),
        (1.5, [2, 3, 4], "tie"),
        (0, [0.2, 0.3, 0.4], "neural"),
    ],
)
def test_no_winner_within_the_spread(study, spread, times, family):
    study.problem("p").run("fem", [1], [1e-5], time_spread=spread)
    for seed, time in enumerate(times):
        study.run("pinn", [time], [1e-5], seed)
    assert verdict.race(only(study), 1e-4).family == family
    assert sum(cell.best for cell in column(tables.times_table(only(study)), "to 1e-4")) == (family != "tie")


def test_one_lucky_seed_does_not_win(study):
    study.problem("p").run("fem", [10], [1e-5]).run("pinn", [1], [1e-5])
    study.run("pinn", [1], [0.1], seed=1).run("pinn", [], [], seed=2, status="failed")
    assert verdict.race(only(study), 1e-4).family == "classical"
    assert column(tables.times_table(only(study)), "to 1e-4")[1].note == "1 of 3 seeds"


def test_errors_at_the_floor_are_not_ranked(study):
    study.problem("p", reference_error=1e-6).run("fem", [1], [1e-7]).run("pinn", [2], [2.9e-6])
    contest = only(study)
    assert not verdict.race(contest, 1e-6).leaders
    first, second = column(tables.final_table(contest), "rel. L2")
    assert (first.value, first.note, first.best) == (second.value, "at the floor", False)
    assert "not ranked: fem, pinn" in verdict.summary(contest)


def test_the_least_error_is_bold_only_beyond_the_sampling_error(study):
    study.problem("p", 5).run("fd", [1], [1.0e-2], sampling_error=1e-3).run("pinn", [1], [1.1e-2])
    study.problem("q", 5).run("fd", [1], [1.0e-2], sampling_error=1e-5).run("pinn", [1], [1.1e-2])
    close, clear = (tables.final_table(contest) for contest in contests(study.results))
    assert [column(table, "rel. L2")[0].best for table in (close, clear)] == [False, True]
    assert column(close, "sampling error")[0].text == "1.0e-3"


def test_residual_kinds_never_share_a_column(study):
    table = tables.final_table(only(study.problem("p").run("fem", [1], [1e-3]).run("pinn", [1], [1e-3])))
    assert [cell.text for cell in column(table, "algebraic residual")] == ["1.0e-15", ""]
    assert [cell.text for cell in column(table, "strong residual")] == ["", "1.0e-2"]


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_observed_order_ignores_round_off(study, dim):
    study.problem("p", dim).run("fem", range(1, 6), [1e-3, 1e-3 / 8, 1e-3 / 64, 1e-13, 2e-13])
    contest = only(study.run("pinn", [1, 2, 3], [1, 0.1, 0.01]))
    assert contest.order(contest.entries[0]) == pytest.approx(3)
    assert math.isnan(contest.order(contest.entries[1]))


def test_a_weak_baseline_is_pointed_out_until_a_high_order_one_runs(study):
    assert labels(study.problem("p").run("pinn", [1], [1e-4])) == ["no strong classical baseline"]
    assert labels(study.run("fd", [1, 2], [4e-3, 1e-3])) == ["no strong classical baseline"]
    assert labels(study.run("fem_own", [1, 2], [32e-6, 1e-6])) == []


def test_a_small_residual_with_a_large_error_is_pointed_out(study):
    assert labels(study.problem("p").run("fem", [1], [1e-9]).run("honest", [1], [0.1], residual=1)) == []
    assert labels(study.run("cheat", [1], [0.1], residual=1e-5)) == ["residual hides error"]


def test_a_residual_far_below_that_of_a_better_solution_is_pointed_out(study):
    study.problem("p").run("fem", [1], [1e-9]).run("flat", [1], [0.3], residual=0.2)
    assert labels(study.run("similar", [1], [0.1], residual=11)) == []
    assert labels(study.run("better", [1], [0.02], residual=11)) == ["residual hides error"]


def test_the_band_over_seeds_is_their_range_around_the_median(study):
    study.problem("p")
    for seed, error in enumerate([1e-2, 1e-5, 1e-3]):
        study.run("pinn", [1, 2 + seed], [1, error], seed)
    (line,) = charts.work_precision(only(study)).lines
    assert [line.x[-1], line.y[-1], *line.band[:, -1]] == pytest.approx([4, 1e-3, 1e-5, 1e-2])


def test_dimension_plots_keep_other_parameters_apart(study):
    for dim in (4, 2):
        for k in (1, 9):
            study.problem(f"p (dim={dim}, k={k})", dim, parameters={"dim": dim, "k": k})
            study.run("fd", [k * 10.0 ** (dim - 3)], [0.05]).run("pinn", [k], [0.05])
    study.problem("other").run("fd", [1], [0.05])
    series = charts.dimension_series(contests(study.results))
    assert list(series) == ["p, k=1", "p, k=9"]
    (chart,) = charts.against_dimension(series["p, k=9"]).values()
    assert [*chart.lines[0].x, *chart.lines[0].y] == pytest.approx([2, 4, 0.9, 90])
    assert "classical solver is first in 2D; a neural solver is first in 4D" in chart.note


def test_colours_and_file_names_are_distinct():
    colour = colours(["pinn", "mine", "fem", "yours"])
    assert colour["fem"] == COLOURS["fem"]
    assert len({colour[name] for name in ["pinn", "mine", "fem", "yours"]}) == 4
    assert slugs(["../A b", "a/B", "a-b-2", "中"]) == ["a-b", "a-b-2", "a-b-2-2", "problem"]
