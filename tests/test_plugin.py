"""The pytest route and `pdeduel init`, used as a maintainer would, in scratch repositories."""

import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import pdeduel
from pdeduel import git, tracking
from pdeduel.cli.tracking import history
from pdeduel.results import Results
from pdeduel.starter import PLACES, write_starter
from pdeduel.tracking.suite import Coverage

SOLVER = '''"""The known solution, {error} too large."""
import numpy as np
from pdeduel import Solution

def solver(problem, seed):
    yield Solution(u=lambda x: (1 + {error}) * (np.sin(np.pi * x[:, 0]) + 1 + x[:, 0]), dofs=1)
    return "nothing left to do"

solver.seeded = False
'''
SUITE = """import pytest
def test_mine(duel):
    duel("poisson_1d_robin", "mine")
"""


def put(folder, name, text):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(text)


def session(folder, *options):
    command = [sys.executable, "-B", "-m", "pytest", "benchmarks/", "-p", "no:hypothesispytest", *options]
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def commit(folder, subject):
    assert git.ask(folder, "add", "-A") is not None
    who = ("-c", "user.name=T", "-c", "user.email=t@example.org", "-c", "commit.gpgsign=false")
    assert git.ask(folder, *who, "commit", "--allow-empty", "-m", subject)
    return git.resolve(folder, "HEAD")


def accept(folder):
    tracking.accept(Results.load(folder / "reports/latest"), folder / "reports")
    return tracking.read_baseline(folder / "reports")


@pytest.fixture
def suite(tmp_path):
    write_starter(tmp_path)
    put(tmp_path, "solvers/mine.py", SOLVER.format(error=1e-4))
    put(tmp_path, "benchmarks/test_suite.py", SUITE)
    return tmp_path


def test_the_commit_that_spoils_a_solver_is_named(suite, capsys):
    git.ask(suite, "init")
    commit(suite, "Start")
    status, said = session(suite, "--benchmark", "--benchmark-json=reports/times.json")
    assert status == 0 and "pdeduel accept" in said, said
    assert Path(re.search(r"^Report: (.*)\n=+ 1 passed", said, re.MULTILINE)[1]).is_file()
    (timed,) = json.loads((suite / "reports/times.json").read_text())["benchmarks"]
    assert timed["extra_info"]["rel_l2"] == pytest.approx(1e-4)
    accept(suite)
    commit(suite, "Accept")
    put(suite, "solvers/mine.py", SOLVER.format(error=1e-2))
    spoiler = commit(suite, "Tidy the solver")
    status, said = session(suite, "--benchmark")
    assert status == 1 and all(part in said for part in ("1.000e-04", "1.000e-02", "nothing left to do")), (
        said
    )
    commit(suite, "Carry on")

    history(reports=suite / "reports")
    (line,) = [line for line in capsys.readouterr().out.splitlines() if "worse" in line]
    assert spoiler[:8] in line and "Tidy the solver" in line
    assert spoiler[:7] in (suite / "reports/latest/index.html").read_text()


def test_plain_pytest_runs_no_benchmark_and_imports_nothing_heavy(suite):
    marked = "".join(
        f"@pytest.mark.{mark}\ndef test_{mark}(): 1 / 0\n" for mark in ("full", "slow", "targets")
    )
    light = "def test_light():\n    import sys\n    assert 'numpy' not in sys.modules\n"
    put(suite, "benchmarks/test_suite.py", SUITE + marked + light)
    status, said = session(suite, "--strict-markers")
    assert status == 0 and "1 passed, 1 skipped, 3 deselected" in said, said
    assert not (suite / "reports/latest").exists()


def test_xdist_is_refused(suite):
    status, said = session(suite, "--benchmark", "-n", "2")
    assert status == 4 and "cannot run under xdist" in said


@pytest.mark.parametrize(
    ("coverage", "change", "vanishes"),
    [
        ({"paths": [Path("/r/b")]}, {}, True),
        ({"paths": []}, {}, False),
        ({"paths": [Path("/r/b/other.py")]}, {}, False),
        ({"paths": [Path("/r/b")]}, {"full": True}, False),
        ({"paths": [Path("/r/b")], "full": True}, {"full": True}, True),
        ({"paths": [Path("/r/b")]}, {"test": ""}, False),
        ({"paths": [Path("/r/b")], "excused": {"b/t.py::test"}}, {}, False),
        ({"ended": {"b/t.py::test": "too slow"}}, {}, True),
    ],
)
def test_what_has_vanished(coverage, change, vanishes):
    entry = replace(tracking.Entry("p", "s", "", 0, "ok", test="b/t.py::test"), **change)
    found = Coverage(**{"home": Path("/r"), "full": False} | coverage).vanished({entry.key: entry})
    assert [one.key for one in found] == [entry.key] * vanishes


def test_init_overwrites_nothing_and_fetches_nothing_by_name(tmp_path):
    put(tmp_path, "conftest.py", "# mine")
    assert any("pytest_plugins" in line for line in write_starter(tmp_path))
    assert (tmp_path / "conftest.py").read_text() == "# mine"
    assert not any(line.startswith("created") for line in write_starter(tmp_path))
    for place in PLACES.values():
        assert not re.search(r"pip install.*pdeduel", (tmp_path / place).read_text())
    assert pdeduel.load_problem(tmp_path / "problems/my_plate.toml").dim == 2


@pytest.mark.slow
def test_cases_come_and_go(suite):
    others = """
@pytest.mark.parametrize("side", ["neumann", "pinned"])
def test_other(duel, side):
    duel(f"poisson_1d_{side}", "mine", ratio=1000)
@pytest.mark.full
def test_long(duel):
    duel("poisson_1d_mean", "mine")
def test_budget(duel):
    duel("poisson_1d_dirichlet", "mine", budget=9)
def test_peer(duel):
    duel("poisson_1d_floating", "peer")
"""
    put(suite, "benchmarks/test_suite.py", SUITE + others)
    put(suite, "solvers/peer.py", SOLVER.format(error=1e-4))
    assert session(suite, "--benchmark", "--full", "--benchmark-autosave")[0] == 0
    assert len(accept(suite)) == 5

    put(suite, "solvers/mine.py", SOLVER.format(error=1e-2))
    put(
        suite,
        "solvers/peer.py",
        "import pdeduel\ndef solver(problem, seed): yield pdeduel.require('no_such', '')",
    )
    status, said = session(suite, "--benchmark", "-k", "other or peer", "--benchmark-compare")
    assert status == 0 and "missing package" in said and "(0001_" in said, said
    assert len(accept(suite)) == 5

    put(suite, "benchmarks/test_suite.py", "import pytest" + others)
    status, said = session(suite, "--benchmark")
    assert status == 1 and "poisson_1d_robin mine: vanished" in said and "1 vanished" in said, said
    assert len(accept(suite)) == 4


@pytest.mark.slow
def test_the_starter_suite_works(tmp_path):
    write_starter(tmp_path)
    status, said = session(tmp_path, "--benchmark")
    assert status == 0 and "7 passed" in said, said
    errors = Results.load(tmp_path / "reports/latest").final.query("solver == 'my_pinn'")["rel_l2"]
    assert errors.nunique() == 5 and errors.max() < 1e-2
