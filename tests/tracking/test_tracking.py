"""The gate's rule, the baseline file, and history in real git repositories."""

import math
import shutil
import subprocess
from dataclasses import replace
from datetime import UTC, datetime

import pytest
import typer
from typer.testing import CliRunner

from pdeduel import git, tracking
from pdeduel.cli import tracking as commands
from pdeduel.errors import BadInput
from pdeduel.results import Results, make_table
from pdeduel.tracking import Entry, judge, sheet

OLD = Entry("p", "s", "", 0, "ok", 1e-4, dofs=100, time_s=1.0, ratio=1.05, floor=1e-10, fingerprint="f")


def results(folder, errors, budget=None, status="ok"):
    """Results in which each named solver has the given error."""
    case = {"problem": "p", "instance": "p", "seed": 0, "dofs": 9, "time_s": 0.1, "status": status}
    rows = [case | {"solver": name, "run": name, "rel_l2": error} for name, error in errors.items()]
    info = {"settings": {"n": [1]}, "seeded": False, "missing_package": False, "budget": budget}
    info |= {"device": "cpu", "threads": 1, "jobs": 1, "hardware": "cpu"}
    commit, dirty = git.state(folder)
    meta = {"created": datetime.now(UTC).isoformat(), "commit": commit, "dirty": dirty, "libraries": {}}
    return Results(
        make_table(rows), meta, {"p": {"fingerprint": "f", "dim": 1}}, dict.fromkeys(errors, info), folder
    )


class Repository:
    def __init__(self, path):
        self.path, self.root = path, path / "reports"

    def git(self, *arguments):
        who = ("-c", "user.name=T", "-c", "user.email=t@example.org", "-c", "commit.gpgsign=false")
        subprocess.run(["git", *who, *arguments], cwd=self.path, check=True, capture_output=True)

    def commit(self, subject, error=None, accept=False):
        if accept:
            tracking.accept(results(self.path, {"s": error}), self.root)
            self.git("add", "reports/baseline.csv")
        self.git("commit", "--allow-empty", "-m", subject)
        if error and not accept:
            self.run(error)
        return git.resolve(self.path, "HEAD")

    def run(self, error):
        tracking.record(results(self.path, {"s": error}), self.root)

    def steps(self):
        past = tracking.history(self.root).query("stepped != ''")
        return list(zip(past["subject"], past["stepped"], strict=True))

    def command(self, *arguments):
        app = typer.Typer()
        for function in (commands.compare, commands.history, commands.accept):
            app.command()(function)
        return CliRunner().invoke(app, [*arguments, "--reports", str(self.root)], catch_exceptions=False)


@pytest.fixture
def repo(tmp_path):
    repo = Repository(tmp_path / "repo")
    repo.path.mkdir()
    repo.git("init", "-b", "main")
    return repo


@pytest.mark.parametrize(
    ("change", "outcome", "fails"),
    [
        ({"rel_l2": 1.04e-4}, "same", False),
        ({"rel_l2": 1.06e-4}, "worse", True),
        ({"rel_l2": 1.06e-4, "ratio": 2}, "same", False),
        ({"rel_l2": 2e-4, "floor": 1e-4}, "same", False),
        ({"rel_l2": 2e-4, "reference_error": 1}, "worse", True),
        ({"rel_l2": 5e-5}, "better", False),
        ({"rel_l2": math.nan}, "failed", True),
        ({"status": "failed", "fingerprint": "g"}, "failed", True),
        ({"status": "timeout"}, "failed", True),
        ({"status": "skipped"}, "new skip", True),
        ({"status": "vanished"}, "vanished", True),
        ({"status": "missing"}, "missing package", False),
        ({"rel_l2": 1, "fingerprint": "g"}, "changed", False),
        ({"time_s": 100}, "same", False),
        ({"dofs": 400, "ladder": ((100, 4e-4), (400, 1e-4))}, "worse", True),
        ({"dofs": 400, "rel_l2": 2e-5, "ladder": ((100, 1e-4), (400, 2e-5))}, "better", False),
    ],
)
def test_rule(change, outcome, fails):
    verdict = judge(OLD, replace(OLD, **change))
    assert (verdict.outcome, verdict.fails) == (outcome, fails)


def test_changes_within_the_references_uncertainty_pass():
    assert judge(replace(OLD, reference_error=1e-4), replace(OLD, rel_l2=3e-4)).outcome == "same"


def test_a_failure_says_what_differs():
    old = replace(OLD, settings={"steps": 99, "width": 8}, environment={"torch": "2.6"})
    new = replace(
        old, rel_l2=0.5, reason="stalled", settings={"steps": 3, "width": 8}, environment={"torch": "3"}
    )
    words = judge(old, new).explain()
    assert all(
        part in words for part in ("p s", "1.000e-04", "5.000e-01", "stalled", "steps 99 → 3", "2.6 → 3")
    )
    assert "width" not in words


def test_time_is_advice_only_on_like_hardware():
    assert judge(OLD, replace(OLD, time_s=3)).advice == "3.0× slower"
    assert judge(OLD, replace(OLD, time_s=3, environment={"hardware": "other"})).advice == ""


def test_accepting_some_keeps_the_rest(tmp_path):
    tracking.accept(results(tmp_path, {"b": 1e-3, "a": 1e-3, "c": 1e-3}), tmp_path)
    tracking.accept(results(tmp_path, {"b": 2e-3, "a": 2e-3}), tmp_path, ["p/b"])
    tracking.accept(results(tmp_path, {"c": math.nan}, status="failed"), tmp_path)
    found = [(entry.solver, entry.rel_l2) for entry in tracking.read_baseline(tmp_path).values()]
    assert found == [("a", 1e-3), ("b", 2e-3), ("c", 1e-3)]
    with pytest.raises(BadInput, match="did you mean"):
        tracking.accept(results(tmp_path, {"fem": 1e-3}), tmp_path, ["p/fen"])


def test_budgeted_runs_are_never_kept(tmp_path):
    budgeted = results(tmp_path, {"s": 1e-3}, budget=1.0)
    tracking.record(budgeted, tmp_path)
    with pytest.raises(BadInput, match="budget"):
        tracking.accept(budgeted, tmp_path)
    assert tracking.history(tmp_path).empty and not tracking.read_baseline(tmp_path)


@pytest.mark.parametrize("text", ["=1+1", "'a", '# "é", b', "NA", "<script>|"])
def test_text_survives_and_is_no_formula(tmp_path, text):
    entry = replace(OLD, problem=text, variant=text, settings={text: [1]})
    content = sheet.render([entry], {})
    assert sheet.parse(content.replace("\n", "\r\n").encode(), "") == {entry.key: entry}
    assert "\n=" not in content and ",=" not in content
    tracking.record(results(tmp_path, {text: 1e-3}), tmp_path)
    assert list(tracking.history(tmp_path)["solver"]) == [text]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"format": 1', '"format": 99', "newer"),
        ("\np,", "\n<<<<<<< HEAD\np,", "conflict"),
        (",ok,", ",", "line 3"),
    ],
)
def test_a_damaged_baseline_is_named_and_left_alone(tmp_path, old, new, words):
    damaged = sheet.render([OLD], {}).replace(old, new)
    (tmp_path / "baseline.csv").write_text(damaged)
    with pytest.raises(BadInput, match=words):
        tracking.accept(results(tmp_path, {"s": 1.0}), tmp_path)
    assert (tmp_path / "baseline.csv").read_text() == damaged


def test_a_step_is_blamed_on_its_commit_and_not_on_the_merge(repo):
    repo.commit("start", 1e-4)
    repo.git("switch", "-c", "side")
    repo.commit("spoil | <b>", 1e-2)
    repo.git("switch", "main")
    repo.commit("innocent", 1e-4)
    repo.git("merge", "side", "-m", "merge")
    repo.run(1e-2)
    repo.commit("mend", 1e-4)
    assert repo.steps() == [("spoil | <b>", "worse"), ("mend", "better")]
    assert r"spoil \| &lt;b&gt;" in repo.command("history", "s", "--markdown").output


def test_a_dirty_run_is_marked_and_takes_no_blame_away(repo):
    repo.commit("start", 1e-4)
    (repo.path / "solver.py").write_text("")
    repo.run(1e-2)
    assert repo.command("compare", "HEAD", "HEAD+").exit_code == 1
    repo.git("add", "solver.py")
    repo.commit("spoil", 1e-2)
    past = tracking.history(repo.root)
    assert list(past["dirty"]) == [False, True, False] and list(past["stepped"]) == ["", "worse", "worse"]


def test_a_commit_that_git_forgot_is_remembered(repo):
    repo.commit("start", 1e-4)
    lost = repo.commit("lost", 1e-2)
    repo.git("reset", "--hard", "HEAD~")
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--prune=now")
    repo.commit("kept", 1e-4)
    past = tracking.history(repo.root).set_index("subject")
    assert not past.loc["lost", "ancestor"] and past.loc["kept", "stepped"] == ""
    assert repo.command("compare", "main", lost[:8]).exit_code == 1


def test_clones_show_the_accepted_history(repo, tmp_path):
    for subject, error in [("first", 1e-3), ("improve", 1e-5), ("trade", 1e-4)]:
        repo.commit(subject, error, accept=True)
    repo.git("clone", ".", "../fresh")
    repo.git("clone", "--depth=1", repo.path.as_uri(), "../shallow")
    fresh = Repository(tmp_path / "fresh")
    assert fresh.steps() == [("improve", "better"), ("trade", "worse")]
    assert [fresh.command("compare", old, "main").exit_code for old in ("HEAD~2", "HEAD~")] == [0, 1]
    assert list(tracking.history(tmp_path / "shallow/reports")["rel_l2"]) == [1e-4]
    with pytest.raises(BadInput, match="this clone"):
        tracking.snapshot("HEAD~2", tmp_path / "shallow/reports")


def test_history_carries_into_a_shallow_clone(repo, tmp_path):
    repo.commit("start", 1e-4)
    repo.commit("spoil")
    repo.git("clone", "--depth=1", repo.path.as_uri(), "../runner")
    runner = Repository(tmp_path / "runner")
    shutil.copytree(repo.root, runner.root)
    runner.run(1e-2)
    assert runner.steps() == [("spoil", "worse")]


def test_without_git(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    plain = Repository(tmp_path)
    assert "No history" in plain.command("history").output
    plain.run(1e-4)
    plain.run(1e-2)
    (plain.root / "history/junk.csv").write_text("junk")
    with pytest.warns(UserWarning, match="junk.csv"):
        assert plain.steps() == [("", "worse")]
    for name, error in [("a", 1e-4), ("b", 1e-2)]:
        results(tmp_path / name, {"s": error}).save()
    worse = plain.command("compare", str(tmp_path / "a"), str(tmp_path / "b"), "--markdown")
    assert worse.exit_code == 1 and "| 1.00e-04  | 1.00e-02  | 100 " in worse.output
