"""Whole commands, at a usual size and at ten times it: `pytest benchmarks/test_scale.py --targets`.

Each test writes its rows to reports/scale.md. Times are reported, and never asserted.
"""

import json
import shlex
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np
import pytest

from pdeduel.tracking import sheet

pytestmark = pytest.mark.targets

COLUMNS = ["what", "command", "usual", "ten times"]
ROOT = Path(__file__).parents[1]
TORSION = "[equation]\nf = 1\n[[conditions]]\non = 'all'\ndirichlet = 0\n"
QUICK_SOLVER = """
from pdeduel import Solution

def solver(problem, seed):
    for step in range(1, 11):
        yield Solution(lambda x: 1 + x[:, 0] + (1 + seed / 1000) / step, dofs=step)
"""
# A child's peak memory starts from its parent's, so a small process must do the launching.
LAUNCH = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=sys.stderr).pid, 0)
print(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(status != 0)
"""


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PDEDUEL_CACHE", str(tmp_path / "cache"))


def cost(command, rounds=1):
    """The median wall time and the peak memory of the largest process, and what the command printed."""
    program, *arguments = shlex.split(command)
    launch = [sys.executable, "-c", LAUNCH, sys.executable, *["-m", program] * (program != "python")]
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        done = subprocess.run([*launch, *arguments], capture_output=True, text=True)
        times.append(time.perf_counter() - start)
        assert done.returncode == 0, done.stderr
    return f"{median(times):.3g} s, {int(done.stdout) / 1e9:.2f} GB", done.stderr


@pytest.mark.parametrize(
    ("what", "command"),
    [
        ("help", "pdeduel --help"),
        ("the catalogue", "pdeduel list"),
        ("a small check", "pdeduel check poisson_1d_robin"),
        ("a small solve, command", "pdeduel solve poisson_1d_robin"),
        ("a small solve, Python", """python -c 'import pdeduel; pdeduel.solve("poisson_1d_robin")'"""),
    ],
)
def test_start_up(record, what, command):
    record(what, f"`{command}`", cost(command, rounds=5)[0], "")


def test_one_case_to_a_report(record):
    Path("test_one.py").write_text("def test_one(duel):\n    duel('poisson_1d_robin', 'fem')\n")
    for way, command in {
        "command": "pdeduel run poisson_1d_robin --solver fem --out a",
        "Python": """python -c 'import pdeduel; pdeduel.run("poisson_1d_robin", "fem", out="b")'""",
        "pytest": "pytest -p pdeduel.pytest_plugin --benchmark",
    }.items():
        record(f"one case to a report, {way}", f"`{command}`", cost(command)[0], "")


def wavy_polygon(count):
    angle = np.arange(count) * 2 * np.pi / count
    radius = 1 + 0.2 * np.sin(7 * angle) + 0.02 * np.sin(61 * angle)
    return f"[domain]\npolygon = {(radius * [np.cos(angle), np.sin(angle)]).T.tolist()}\n"


def perforated_plate(count):
    hole = "[[domain.holes]]\ndisc = {{ center = [{}.5, {}.5], radius = 0.25 }}\n"
    plate = f"[domain]\nrectangle = [[0, {count // 10}], [0, 10]]\n"
    return plate + "".join(hole.format(*divmod(i, 10)) for i in range(count))


@pytest.mark.parametrize(
    ("domain", "count", "of"), [(wavy_polygon, 3000, "vertices"), (perforated_plate, 10, "holes")]
)
def test_geometry(record, domain, count, of):
    for size in (count, 10 * count):
        Path(f"p{size}.toml").write_text(domain(size) + TORSION)
    for verb, options in (("check", ""), ("solve", " --no-reference"), ("run", " --solver fem --solver fd")):
        costs = [cost(f"pdeduel {verb} p{size}.toml{options}")[0] for size in (count, 10 * count)]
        record(f"{count:,} {of}: {verb}", f"`pdeduel {verb} FILE{options}`", *costs)


def test_the_snowflake_at_levels_6_and_7(record):
    command, costs = "pdeduel solve koch --solver fd --no-reference --json --set koch.level=", []
    for level, unknowns in ((6, 417_781), (7, 3_796_885)):
        whole, printed = cost(f"{command}{level} --set fd.max_unknowns=1")
        row = json.loads(printed)
        assert row["dofs"] == unknowns
        costs.append(f"{whole}; {row['time_s']:.3g} s for {unknowns:,} unknowns")
    record("the snowflake's lattice, levels 6 and 7", f"`{command}N --set fd.max_unknowns=1`", *costs)


def test_many_runs(record):
    Path("quick.py").write_text(QUICK_SOLVER)
    run = "pdeduel run poisson_1d_robin --solver quick.py --seeds {0} --out r{0}"
    verbs = {"run": run, "resume": run, "report": "pdeduel report r{0}", "export": "pdeduel export r{0}"}
    for verb, command in verbs.items():
        costs = [cost(command.format(count))[0] for count in (100, 1000)]
        record(f"100 runs: {verb}", f"`{command.format('N')}`", *costs)


def test_long_history(record):
    """Every commit has a recorded run of every case in our own baseline."""
    cases, costs = sheet.read(ROOT / "reports" / "baseline.csv"), []
    for count in (100, 1000):
        folder = Path(f"h{count}")
        subprocess.run(["git", "init", "-q", "-b", "main", folder], check=True)
        commit = "commit refs/heads/main\ncommitter test <test@example.invalid> {} +0000\ndata 0\n"
        stream = "".join(commit.format(10**9 + i) for i in range(count))
        subprocess.run(["git", "fast-import", "--quiet"], cwd=folder, input=stream.encode(), check=True)
        names = subprocess.check_output(["git", "rev-list", "main"], cwd=folder, text=True).split()
        for name in names:
            path = folder / "reports" / "history" / f"{name}.csv"
            with sheet.editing(path, commit=name, dirty=False, time=0, subject="", ran=0) as filed:
                filed.update(cases)
        whole, printed = cost(f"pdeduel history --reports {folder / 'reports'}")
        assert names[0][:8] in printed and names[-1][:8] in printed
        costs.append(whole)
    record(f"100 commits of {len(cases)} cases", "`pdeduel history`", *costs)
