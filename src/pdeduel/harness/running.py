"""The unit of work: one case in, rows and arrays out, alike under pytest, in a worker or on a cluster."""

from __future__ import annotations

import numbers
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdeduel.errors import BadInput
from pdeduel.harness.clock import Clock, Threads
from pdeduel.harness.environment import digest, engine_digest, file_digest, hardware, libraries, threads
from pdeduel.harness.planning import Case
from pdeduel.harness.reference import Reference, identity, reference_for
from pdeduel.harness.scoring import BadSolution, Scorer, evaluate
from pdeduel.results import COLUMNS, KEY, RunInfo, make_table
from pdeduel.solver import MissingPackage, Solution, Solver, Unsupported

REPEAT_BELOW = 1.0  # seconds
_REPEATS = 2


@dataclass(frozen=True, eq=False)
class Step:
    """One scored solution: its row, loss terms and values at `Reference.shown`, and the time used so far."""

    row: dict[str, Any]
    losses: dict[str, float]
    shown: np.ndarray
    spent: float


@dataclass(eq=False)
class Run:
    """What a case has produced. `inputs` holds the versions of whatever else it turned out to depend on."""

    case: Case
    id: str
    info: RunInfo
    rows: list[dict[str, Any]] = field(default_factory=list)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    inputs: dict[str, str] | None = None

    @classmethod
    def start(cls, case: Case) -> Run:
        known, source = case.description, case.solver.source
        info = RunInfo(
            settings=known.settings, about=known.about, seeded=known.seeded, missing_package=False,
            budget=case.budget, device=str(known.settings.get("device", "cpu")), threads=threads(), jobs=1,
            hardware=hardware(), losses={}, probes=[],
        )  # fmt: skip
        code = file_digest(source) if isinstance(source, Path) else "an object"
        setting = engine_digest(), libraries(), hardware(), threads()
        what = case.key, identity(case.problem), code, dict(case.solver.changes), case.budget, case.reference
        return cls(case, digest(what, setting), info)

    @property
    def table(self) -> pd.DataFrame:
        return make_table(self.rows)

    @property
    def final(self) -> dict[str, Any]:
        return self.rows[-1]

    def add(self, step: Step, reference: Reference) -> None:
        for name in step.losses:
            self.info["losses"].setdefault(name, [None] * len(self.rows))
        for name, history in self.info["losses"].items():
            history.append(step.losses.get(name))
        self._append({"step": len(self.rows), "status": "ok"} | step.row)
        self.arrays["u"], self.info["probes"] = reference.field(step.shown)

    def adopt(self, rows: list[dict[str, Any]]) -> Run:
        """Take the rows that another process made for this case."""
        self.rows = [row | {"run": self.id} for row in rows]
        return self

    def end(self, status: str, reason: str) -> Run:
        if status == "ok":
            self.final["reason"] = reason
        else:
            self._append({"status": status, "reason": reason})
        return self

    def out_of_budget(self) -> Run:
        if self.rows:
            return self.end("ok", f"used its budget of {self.case.budget:g} s")
        return self.end("timeout", f"yielded nothing within its budget of {self.case.budget:g} s")

    def _append(self, values: dict[str, Any]) -> None:
        case = self.case
        names = {"instance": case.instance, "contestant": case.contestant, "run": self.id}
        blank = dict.fromkeys(COLUMNS) | {"reason": "", "residual_kind": "", "from_scratch": False}
        self.rows.append(
            blank
            | dict(zip(KEY, case.key, strict=True))
            | {"family": case.description.family}
            | names
            | values
        )


def grace(budget: float) -> float:
    """How long after the start a solution may still arrive."""
    return 1.25 * budget + 1.0


def solutions(
    solver: Solver, case: Case, clock: Clock, held: Threads
) -> Iterator[tuple[Solution, float] | str]:
    """Each solution with the time that it is charged, and lastly the reason for stopping."""
    problem, before, charged = case.problem.blind(), clock(), 0.0
    held.enforce()
    with clock.running(held):
        stream: Any = solver(problem, case.seed)
    if not isinstance(stream, Iterator):
        raise BadSolution(
            f"the solver returned {type(stream).__name__}; it must `yield Solution(u=…, dofs=…)`"
        )
    try:
        while True:
            with clock.running(held):
                solution = next(stream)
            if not isinstance(solution, Solution):
                raise BadSolution(f"the solver yielded {type(solution).__name__}, not a pdeduel.Solution")
            if not callable(solution.u) or not isinstance(solution.dofs, numbers.Integral):
                raise BadSolution(
                    "Solution.u must be a function of points (n, d), and Solution.dofs a whole number"
                )
            charged, before = clock() - before + (0.0 if solution.from_scratch else charged), clock()
            yield solution, charged
    except StopIteration as stop:
        yield str(stop.value or "finished")
    finally:
        getattr(stream, "close", lambda: None)()


def run_case(
    case: Case,
    clock: Clock | None = None,
    progress: Callable[[Step | str], None] | None = None,
    reference: Reference | None = None,
) -> Run:
    """Solve and score in this process. A solver's fault becomes the last row, and is never raised.

    `progress` hears each `Step`, and "solving", "scoring" or "repeating" as each begins.
    """
    run, clock, tell = Run.start(case), clock or Clock(), progress or (lambda event: None)
    reference = reference or reference_for(case.problem, case.reference)
    with Threads(threads()) as held:
        try:
            solver = case.solver.load()
            held.enforce()
            if warm_up := getattr(solver, "warm_up", None):
                warm_up(case.problem.blind())
            _solve(run, solver, clock, held, reference, tell)
            run.info["device"] = _device_name(run.info["device"])
        except Unsupported as skip:
            run.info["missing_package"] = isinstance(skip, MissingPackage)
            return run.end("skipped", str(skip))
        except (BadSolution, BadInput) as fault:
            return run.end("failed", str(fault))
        except (Exception, SystemExit) as error:
            run.info["traceback"] = traceback.format_exc()
            return run.end("failed", _explain(error, case))
        if run.final["status"] == "ok" and case.reference:
            tell("repeating")
            with suppress(Exception, SystemExit):  # the first pass stands, and has no spread
                _repeat(run, solver, held)
    return run


def _solve(
    run: Run, solver: Solver, clock: Clock, held: Threads, reference: Reference, tell: Callable
) -> Run:
    case, start, score = run.case, clock(), Scorer(run.case.problem, reference)
    tell("solving")
    for item in solutions(solver, case, clock, held):
        if isinstance(item, str):
            return run.end("ok", item) if run.rows else run.end("failed", "the solver yielded no solution")
        (solution, charged), spent = item, clock() - start
        if case.budget and spent > grace(case.budget):
            break
        tell("scoring")
        row = {"dofs": int(solution.dofs), "time_s": charged, "from_scratch": bool(solution.from_scratch)}
        row |= {} if solution.step is None else {"step": int(solution.step)}
        row |= score(solution)
        losses = {str(name): float(value) for name, value in solution.losses.items()}
        step = Step(row, losses, evaluate(solution.u, reference.shown), spent)
        run.add(step, reference)
        tell(step)
        if case.budget and spent >= case.budget:
            break
        tell("solving")
    return run.out_of_budget()


def _repeat(run: Run, solver: Solver, held: Threads) -> None:
    """Time the solutions of under a second again, and keep the medians: that also drops a cold start."""
    first = [row["time_s"] for row in run.rows]
    count = next((i for i, seconds in enumerate(first) if seconds >= REPEAT_BELOW), len(first))
    if not count:
        return
    passes = [first[:count]]
    for _ in range(_REPEATS):
        again = zip(range(count), solutions(solver, run.case, Clock(), held), strict=False)
        passes.append([item[1] for _, item in again if not isinstance(item, str)])
    times = np.array(passes)
    shift = 0.0  # later steps are built on these, so they move with them
    for i, row in enumerate(run.rows):
        if i < count:
            middle = float(np.median(times[:, i]))
            shift = middle - row["time_s"]
            row["time_spread"] = float(np.ptp(np.r_[times[1:, i], middle]))
        elif row["from_scratch"]:
            break
        row["time_s"] += shift


def _device_name(device: str) -> str:
    return (
        f"{device} ({sys.modules['torch'].cuda.get_device_name(device)})"
        if device.startswith("cuda")
        else device
    )


def _explain(error: BaseException, case: Case) -> str:
    """The exception, and the last line of the user's file that it passed through."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename == str(case.solver.own_file)
    ]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    kind = "out of memory" if isinstance(error, MemoryError) else type(error).__name__
    return f"{kind}: {error}".rstrip(": ")[:1000] + place
