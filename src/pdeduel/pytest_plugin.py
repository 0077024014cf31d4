"""The `duel` fixture, the accuracy gate and the report, for `pytest benchmarks/ --benchmark`.

Load it with `-p pdeduel.pytest_plugin`, or `pytest_plugins` in the top conftest.py. It is no entry point,
since its flags would clash with other projects'. Nothing numerical is imported until a duel is fought.
"""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pdeduel.errors import BadInput

if TYPE_CHECKING:
    from pdeduel.harness import Case, Run
    from pdeduel.harness.running import Step
    from pdeduel.tracking import Entry, Key, Verdict

MARKS = {
    "full": "a benchmark that runs only with --full",
    "slow": "a test that runs only with --full",
    "targets": "a measurement that runs only with --targets",
}
NARROWING = ("keyword", "markexpr", "deselect", "ignore", "ignore_glob", "lf", "stepwise", "benchmark_skip")


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("pdeduel").addoption
    add("--benchmark", action="store_true", help="Run the duels, apply the accuracy gate, write the report.")
    add("--full", action="store_true", help="Include the tests marked `full` or `slow`.")
    add("--targets", action="store_true", help="Run only the tests marked `targets`, with no gate or report.")
    add("--duel-reports", metavar="DIR", help="The folder of the baseline and the report (default: reports).")


def pytest_configure(config: pytest.Config) -> None:
    for name, meaning in MARKS.items():
        config.addinivalue_line("markers", f"{name}: {meaning}")
    if config.option.benchmark or config.option.targets:
        if config.getoption("numprocesses", None) or config.getoption("dist", "no") != "no":
            raise pytest.UsageError(
                "benchmarks cannot run under xdist: its workers compete for cores, which spoils the timings, "
                "and pytest-benchmark records nothing there. Drop -n, or use `pdeduel run --jobs`."
            )
        if not hasattr(config.option, "benchmark_columns"):
            raise pytest.UsageError("benchmarks need the pytest-benchmark plugin, which is not loaded")
        config.option.benchmark_columns = config.option.benchmark_columns or ["mean", "rounds"]
        try:
            config.pluginmanager.register(Suite(config), "pdeduel-suite")
        except BadInput as error:
            raise pytest.UsageError(str(error)) from None


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    def wanted(item: pytest.Item) -> bool:
        marks = {mark.name for mark in item.iter_markers()}
        return ("targets" in marks) == config.option.targets and (
            config.option.full or not marks & {"full", "slow"}
        )

    if dropped := [item for item in items if not wanted(item)]:
        config.hook.pytest_deselected(items=dropped)
        items[:] = filter(wanted, items)


@pytest.fixture
def duel(request: pytest.FixtureRequest, benchmark: Any) -> Callable[..., Run]:
    """`duel(problem, solver, seed=0, settings=None, *, ratio, floor, budget, device)` runs one case.

    It returns the run, and fails the test if the error is over `ratio` × the baseline's + `floor`.
    """
    suite = request.config.pluginmanager.get_plugin("pdeduel-suite")
    if suite is None:
        pytest.skip("a benchmark: add --benchmark to run it")
    return partial(suite.duel, request.node, benchmark)


class Suite:
    """One session's duels."""

    def __init__(self, config: pytest.Config) -> None:
        from pdeduel.harness import Clock
        from pdeduel.tracking import read_baseline
        from pdeduel.tracking.suite import Coverage

        self.config, self.gated = config, not config.option.targets
        self.root = Path(config.option.duel_reports or config.rootpath / "reports").absolute()
        self.baseline = read_baseline(self.root) if self.gated else {}
        self.coverage = Coverage(config.rootpath, config.option.full)
        self.clock = Clock()
        self.runs: dict[Key, Run] = {}
        self.verdicts: dict[Key, Verdict] = {}
        self.ending: list[str] = []

    def seconds(self) -> float:
        """pytest-benchmark's timer: it runs only while a solver does."""
        return self.clock()

    def duel(
        self,
        item: pytest.Item,
        benchmark: Any,
        problem: Any,
        solver: Any,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
        *,
        ratio: float | None = None,
        floor: float | None = None,
        budget: float | None = None,
        device: str | None = None,
    ) -> Run:
        from pdeduel import harness, tracking
        from pdeduel.harness.environment import libraries

        __tracebackhide__ = True
        tolerance: dict[str, Any] = {
            k: float(v) for k, v in (("ratio", ratio), ("floor", floor)) if v is not None
        }
        try:
            if not (1 <= tolerance.get("ratio", 1) < math.inf and 0 <= tolerance.get("floor", 0) < math.inf):
                raise BadInput(f"ratio must be at least 1 and floor at least 0, not {tolerance}")
            case, *others = harness.plan([problem], [solver], [seed], settings, budget, device)
            if others:
                raise BadInput("a duel is one case: give each setting one value, and parametrize the test")
            if self.gated and case.key in self.runs:
                if case.seed != seed:
                    pytest.skip(f"{case} uses no seed, and has been run")
                raise BadInput(f"{self.verdicts[case.key].new.test} already ran the case {case.key}")
        except BadInput as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None

        run = self.fight(case, benchmark)
        entry = tracking.make_entry(
            run.rows, run.info, case.problem.fingerprint, case.problem.dim, libraries()
        )
        full = any(mark.name in ("full", "slow") for mark in item.iter_markers())
        entry = replace(entry, test=item.nodeid, full=full, **tolerance)
        old = self.baseline.get(case.key) if budget is None else None
        self.verdicts[case.key] = verdict = tracking.judge(old, entry)
        if verdict.fails:
            pytest.fail(f"{verdict.explain()}\n{run.info.get('traceback', '')}".strip(), pytrace=False)
        if entry.status != "ok":
            pytest.skip(f"{entry.name}: {entry.reason}")
        return run

    def fight(self, case: Case, benchmark: Any) -> Run:
        """Run the case under pytest-benchmark, which times one call a test, and drops one that raises."""
        from pdeduel.harness import run_case
        from pdeduel.results import METRICS

        def solve() -> None:
            self.runs[case.key] = run_case(case, self.clock, partial(self.show, case))
            if self.runs[case.key].final["status"] != "ok":
                raise Untimed

        first = "status" not in benchmark.extra_info
        benchmark.group = benchmark.group or case.instance
        self.show(case, "starting")
        with suppress(Untimed):
            if first:
                benchmark.pedantic(solve, rounds=1)
            else:
                solve()
        self.show(case, "")
        run = self.runs[case.key]
        for name in ("status", "reason", "dofs", "step", "time_s", *METRICS, "residual_kind"):
            benchmark.extra_info.setdefault(name, run.final[name])
        return run

    def show(self, case: Case, event: Step | str) -> None:
        """On a terminal, write the run's progress after the cursor; an empty `event` wipes it."""
        plugin = self.config.pluginmanager.get_plugin
        terminal, capture = plugin("terminalreporter"), plugin("capturemanager")
        if not (terminal and terminal.isatty()) or os.environ.get("TERM") == "dumb":
            return
        if isinstance(event, str):
            if event in ("solving", "scoring"):
                return
        else:
            event = f"{event.spent:.0f} s, error {event.row.get('rel_l2') or math.nan:.1e}"
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            # Save the cursor, clear the line's end, write without wrapping, and restore the cursor.
            print(f"\x1b7\x1b[K\x1b[?7l{event and f' {case}: {event}'}\x1b[?7h\x1b8", end="", flush=True)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if "duel" in getattr(item, "fixturenames", ()):
            own = item.get_closest_marker("benchmark")
            options = {**(own.kwargs if own else {}), "timer": self.seconds}
            item.add_marker(pytest.mark.benchmark(**options), append=False)

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self.coverage.excused.update(item.nodeid for item in items)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.note(report)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            self.note(report)

    def note(self, report: pytest.CollectReport | pytest.TestReport) -> None:
        """A failure speaks for itself, and `importorskip` means a missing package."""
        skip = str(report.longrepr[2]).removeprefix("Skipped: ") if isinstance(report.longrepr, tuple) else ""
        fought = any(v.new.test == report.nodeid for v in self.verdicts.values())
        if report.failed or skip.startswith("could not import") or (skip and fought):
            self.coverage.excused.add(report.nodeid)
        self.coverage.ended[report.nodeid] = skip

    def vanished(self, session: pytest.Session) -> list[Entry]:
        option = self.config.option
        if option.collectonly or option.setuponly or option.benchmark_skip:
            return []
        cut_short = session.shouldstop or session.shouldfail or session.exitstatus not in (0, 1, 5)
        if not cut_short and not any(getattr(option, name, None) for name in NARROWING):
            here = self.config.invocation_params.dir
            self.coverage.paths.extend(
                Path(os.path.abspath(here / a)) for a in self.config.args if "::" not in a
            )
        return list(self.coverage.vanished({k: e for k, e in self.baseline.items() if k not in self.runs}))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        from pdeduel import api, harness, tracking
        from pdeduel.tracking.entries import suite_fields

        if not self.gated:
            return
        for entry in self.vanished(session):
            self.verdicts[entry.key] = verdict = tracking.judge(self.baseline[entry.key], entry)
            self.ending.append(verdict.explain())
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
        if not self.runs:
            return
        if not self.baseline:
            self.ending.append("No baseline yet: run `pdeduel accept`, and commit reports/baseline.csv.")
        elif any(
            v.outcome in ("worse", "new skip", "vanished", "better", "new", "changed")
            for v in self.verdicts.values()
        ):
            self.ending.append("If these changes are meant, `pdeduel accept` makes them the baseline.")
        try:
            results = harness.collect(self.root / "latest", list(self.runs.values()))
            results.meta["suite"] = [
                suite_fields(verdict.new)
                for key, verdict in self.verdicts.items()
                if key not in self.runs or self.runs[key].info["budget"] is None
            ]
            results.save()
            self.ending += [*results.meta["notes"], f"Report: {api.publish(results, self.root)}"]
        except (BadInput, OSError) as error:
            self.ending.append(f"No report was written: {error}")
            session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None, Any, Any]:
        try:
            return (yield)
        finally:
            if self.verdicts:
                terminalreporter.section("pdeduel")
                terminalreporter.line("\n".join([*self.summary(), *self.ending]))

    def summary(self) -> Iterator[str]:
        """The table of results, and the cases in which the gate has something to say."""
        from pdeduel import terminal
        from pdeduel.results import make_table
        from pdeduel.tracking import tables

        yield terminal.summary(make_table([self.runs[key].final for key in sorted(self.runs)]))
        if self.gated:
            verdicts = list(self.verdicts.values())
            notable = [v for v in verdicts if v.advice or v.outcome not in ("same", "skipped")]
            if self.baseline and notable:
                yield "\n" + tables.changes(notable)
            failed = any(verdict.fails for verdict in verdicts)
            yield f"\nAccuracy gate {'FAILED' if failed else 'passed'}: {tables.tally(verdicts)}."


class Untimed(Exception):
    """A run that was skipped or failed has no time worth keeping."""
