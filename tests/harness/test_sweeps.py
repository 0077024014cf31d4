import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest

import pdeduel
from pdeduel import BadInput
from pdeduel.harness import pool, worker
from pdeduel.harness.environment import cores
from pdeduel.results import Results

PROBLEM = "poisson_1d_dirichlet"
COUNTED = """
with open("calls.log", "a") as log:
    print(__file__[-4], seed, file=log)
"""


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("pdeduel.api.publish", lambda results: None)


def final(table):
    return table.drop_duplicates(["solver", "seed"], keep="last").set_index("solver")


def solved():
    """The (solver, seed) pairs that have been solved since this was last called."""
    log = Path("calls.log")
    calls = {tuple(line.split()) for line in log.read_text().splitlines()} if log.exists() else set()
    log.unlink(missing_ok=True)
    return calls


def command(*arguments):
    quiet = subprocess.DEVNULL
    words = [sys.executable, "-m", "pdeduel", "run", PROBLEM, *arguments]
    return subprocess.Popen(words, stdout=quiet, stderr=subprocess.PIPE, text=True, start_new_session=True)


def wait_for(condition):
    for _ in range(2400):
        if condition():
            return
        time.sleep(0.05)
    raise AssertionError("it never happened")


def test_each_fault_is_one_row_and_nothing_finished_is_lost(write_solver, monkeypatch):
    monkeypatch.setattr(pool, "memory_share", lambda jobs: 0.6 * 2**30)
    faults = [
        "raise ValueError('a typo')",
        "os.kill(os.getpid(), signal.SIGSEGV)",
        "hoard = np.ones(2**27); time.sleep(60)",
        "print('chatter is harmless')",
    ]
    branches = "".join(f"if seed == {seed}:\n    {fault}\n" for seed, fault in enumerate(faults))
    write_solver("faulty", f"yield near(0.1)\n{branches}yield near(0.01)")
    table = pdeduel.run(PROBLEM, ["faulty", "fd"], seeds=4, out="out", jobs=2)
    rows = final(table).loc["faulty"]
    assert list(rows.status) == ["failed", "failed", "failed", "ok"]
    for reason, word in zip(
        rows.reason, ["a typo (faulty.py, line", "SIGSEGV", "out of memory"], strict=False
    ):
        assert word in reason
    assert (table[table.solver == "faulty"].groupby("seed").rel_l2.first() < 0.1).all()
    assert final(table).loc["fd"].status == "ok"
    pd.testing.assert_frame_equal(Results.load(Path("out")).table, table)


def test_a_hang_is_a_timeout_and_the_rest_go_on(write_solver, monkeypatch):
    monkeypatch.setattr(worker, "_IMPORTS", 0.5)
    write_solver("hangs", "while seed == 0: pass\nyield near(0.1)\nwhile seed == 1: pass")
    table = pdeduel.run(PROBLEM, "hangs", seeds=3, budget=0.2, jobs=2)
    assert list(table.status) == ["timeout", "ok", "ok"]
    assert "budget" in table.reason[1]


def test_only_what_changed_runs_again(write_solver):
    body = COUNTED + "import helper\nyield near(helper.ERROR * float(Path('factor.txt').read_text()))"
    write_solver("a", body)
    Path("solvers/helper.py").write_text("ERROR = 0.1")
    Path("factor.txt").write_text("1")

    def error(*solvers):
        return final(pdeduel.run(PROBLEM, solvers, out="out")).rel_l2["a"]

    first = error("a")
    assert solved() == {("a", "0")}
    write_solver("b", COUNTED + "yield near(0.3)")
    assert error("a", "b") == first
    assert solved() == {("b", "0")}
    Path("solvers/helper.py").write_text("ERROR = 0.2")
    assert error("a", "b") == pytest.approx(2 * first)
    assert solved() == {("a", "0")}
    Path("factor.txt").write_text("2")
    assert error("a") == pytest.approx(4 * first)


def test_a_changed_solver_problem_or_engine_is_another_run(write_solver, monkeypatch):
    from pdeduel.harness import Run, plan, running

    def identity(g):
        conditions = [{"on": "all", "dirichlet": g}]
        problem = pdeduel.define_problem("p", domain={"interval": [0, 1]}, conditions=conditions)
        return Run.start(plan(problem, "a")[0]).id

    write_solver("a", "yield near(0.1)")
    seen = [identity(0), identity(1)]
    assert identity(0) == seen[0]
    write_solver("a", "yield near(0.2)")
    seen.append(identity(0))
    monkeypatch.setattr(running, "engine_digest", lambda: "edited")
    assert len({*seen, identity(0)}) == 4


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_the_same_command_resumes_after_it_was_stopped(write_solver, stop, request):
    # A shell's background jobs ignore Ctrl-C, and would pass that on to the command.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    stall = "if seed == 2 and not Path('stalled').exists():\n    Path('stalled').touch(); time.sleep(60)\n"
    write_solver("a", COUNTED + stall + "yield near(0.1 * (seed + 1))")
    process = command("--solver", "a", "--seeds", "4", "--out", "out")
    wait_for(lambda: Path("stalled").exists() and len(list(Path("out/store").glob("*.npz"))) == 2)
    children = psutil.Process(process.pid).children()
    os.kill(process.pid, stop)
    assert "Traceback" not in process.communicate(timeout=60)[1]

    def gone(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(lambda: all(map(gone, children)))
    solved()
    assert list(pdeduel.run(PROBLEM, "a", seeds=4, out="out").status) == ["ok"] * 4
    assert solved() == {("a", "2"), ("a", "3")}


def test_two_commands_share_a_folder(write_solver):
    write_solver("a", COUNTED + "yield near(0.1 * (seed + 1))")
    Path("out").mkdir()
    Path("out/notes.txt").write_text("mine")
    both = [command("--solver", "a", "--seeds", seeds, "--out", "out") for seeds in "23"]
    assert [process.communicate() and process.returncode for process in both] == [0, 0]
    assert len(pd.read_csv("out/results.csv")) == len(Results.load(Path("out")).table) >= 2
    solved()
    assert len(pdeduel.run(PROBLEM, "a", seeds=3, out="out")) == 3
    assert not solved()
    assert Path("out/notes.txt").read_text() == "mine"


def test_files_that_are_not_ours_are_never_overwritten(write_solver):
    Path("index.html").write_text("my home page")
    with pytest.raises(BadInput, match="not written by pdeduel"):
        pdeduel.run(PROBLEM, "fd", out=".")
    assert Path("index.html").read_text() == "my home page"


def test_an_ignored_seed_is_named_and_jobs_are_capped(write_solver):
    def constant(problem, seed):
        yield pdeduel.Solution(lambda x: x[:, 0], dofs=1)

    table = pdeduel.run(PROBLEM, constant, seeds=2, out="out", jobs=1000)
    assert "same result for all 2 seeds" in table.attrs["notes"][0]
    assert {run["jobs"] for run in Results.load(Path("out")).runs.values()} == {cores()}


def test_a_cluster_that_loses_a_worker_finishes_with_the_users_files(write_solver, tmp_path):
    distributed = pytest.importorskip("distributed")
    marker = tmp_path / "victim"
    stall = f"if seed == 1 and not Path({str(marker)!r}).exists():\n"
    stall += f"    Path({str(marker)!r}).write_text(str(os.getppid())); time.sleep(60)\n"
    write_solver(
        "a",
        stall + "import helper\nassert 'pdeduel-' in helper.__file__\nyield near(helper.STEP * (seed + 1))",
    )
    Path("solvers/helper.py").write_text("STEP = 0.1")
    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, **local) as cluster:
        words = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--no-nanny"]
        words += ["--nthreads=1", "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        workers = [subprocess.Popen(words, cwd=tmp_path.parent, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            process = command(
                "--solver", "a", "--seeds", "3", "--out", "out", "--scheduler", cluster.scheduler_address
            )
            wait_for(lambda: marker.exists() and marker.read_text())
            next(one for one in workers if one.pid == int(marker.read_text())).kill()
            assert (process.communicate(timeout=120)[1], process.returncode)[1] == 0
        finally:
            for one in workers:
                one.kill()
                one.wait()
    errors = Results.load(Path("out")).table.rel_l2
    assert list(errors / errors[0]) == pytest.approx([1, 2, 3])
