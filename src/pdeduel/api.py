"""The Python interface. The commands are thin wrappers around it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from pdeduel import catalog
from pdeduel.harness import Clock, plan
from pdeduel.harness.clock import Threads
from pdeduel.harness.cluster import connect
from pdeduel.harness.environment import threads
from pdeduel.harness.planning import ProblemLike, SolverLike, one_case
from pdeduel.harness.pool import Pool
from pdeduel.harness.running import solutions
from pdeduel.harness.scoring import BadSolution
from pdeduel.harness.store import claim
from pdeduel.harness.sweep import sweep
from pdeduel.pde import Problem, read_problem
from pdeduel.results import Results
from pdeduel.solver import Solution

DEFAULT_SOLVERS = ("fem", "fd", "pinn")


def load_problem(name: str | Path, /, **parameters: float | str) -> Problem:
    """A problem by name or path, with some of its parameters replaced."""
    return read_problem(catalog.find("problem", name), parameters)


def run(
    problems: ProblemLike | Iterable[ProblemLike],
    solvers: SolverLike | Iterable[SolverLike] | Mapping[str, SolverLike] = DEFAULT_SOLVERS,
    seeds: int | Iterable[int] = 1,
    *,
    settings: Mapping[str, Any] | None = None,
    budget: float | None = None,
    out: str | Path | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    device: str | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Run every solver on every problem, and return the results table.

    `settings` maps "NAME.KEY" to a list of values to sweep. With `out`, the results and the report are
    written to that folder, and runs that it already holds are not repeated. `attrs["notes"]` of the table
    lists what the harness noticed, such as seeds that all gave one result.
    """
    with ExitStack() as stack:
        pool = stack.enter_context(closing(Pool(jobs, budget)))
        cases = plan(problems, solvers, seeds, settings, budget, device, describe=pool.describe)
        client = stack.enter_context(connect(scheduler)) if scheduler else None
        folder = Path(stack.enter_context(TemporaryDirectory()) if out is None else out).expanduser()
        claim(folder)
        results = sweep(cases, folder, pool, client, quiet)
    if out is not None:
        publish(results)
    results.table.attrs["notes"] = results.meta["notes"]
    return results.table


def solve(
    problem: ProblemLike,
    solver: SolverLike = "fem",
    seed: int = 0,
    *,
    settings: Mapping[str, Any] | None = None,
    budget: float | None = None,
    device: str | None = None,
) -> Solution:
    """The solver's final solution, computed in this process and not scored. Its exceptions are raised."""
    case = one_case(plan([problem], [solver], [seed], settings, budget, device, reference=False))
    clock, last = Clock(), None
    with Threads(threads()) as held:
        for item in solutions(case.solver.load(), case, clock, held):
            last = last if isinstance(item, str) else item[0]
            if budget and clock() >= budget:
                break
    if last is None:
        raise BadSolution("the solver yielded no solution")
    return last


def publish(results: Results, root: Path = Path("reports")) -> Path:
    """Record the results under their commit in `root`, and write their report. Returns its path."""
    from pdeduel import report, tracking

    with claim(results.folder):
        results.save()  # another command may have written here since, and table and report must agree
        tracking.record(results, root)
        return report.write_report(results, tracking.history(root))
