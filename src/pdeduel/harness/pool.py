"""Workers on this machine."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from typing import Any

import psutil

from pdeduel.errors import BadInput
from pdeduel.harness.contestant import Contestant, Description
from pdeduel.harness.environment import cores, threads
from pdeduel.harness.planning import Case
from pdeduel.harness.reference import Reference, reference_for
from pdeduel.harness.running import Run, Step
from pdeduel.harness.worker import Worker


def memory_share(jobs: int) -> float:
    return 0.9 * psutil.virtual_memory().available / jobs


class Pool:
    """At most `jobs` workers, and no more than the cores allow.

    Built-in solvers share workers. A user's solver has its own, so that no other meets its modules or state.
    """

    def __init__(self, jobs: int = 1, budget: float | None = None) -> None:
        if jobs < 1:
            raise BadInput(f"jobs must be at least 1, not {jobs}")
        self.jobs, self._budget = min(jobs, max(1, cores() // threads())), budget
        self.files: dict[str, dict[str, str]] = {}
        self._idle: list[tuple[Any, Worker]] = []
        self._busy: set[Worker] = set()
        self._lock, self._closed = threading.Lock(), False

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in [*self._busy, *(worker for _, worker in self._idle)]:
                worker.close()

    def describe(self, solver: Contestant) -> Description:
        with self._worker(solver) as worker:
            description, self.files[solver.name] = worker.describe(solver, self._budget)
        return description

    def run(self, case: Case, reference: Reference, progress: Callable[[Step], None] | None = None) -> Run:
        with self._worker(case.solver) as worker:
            run = worker.run(case, reference, progress)
            if run.final["status"] == "failed":
                worker.close()  # it may be left in any state
        run.info["jobs"] = self.jobs
        return run

    def map(self, cases: list[Case], progress: Callable[[Case, Step], None]) -> Iterator[Run]:
        """Runs as they finish. References come first, so that no solver is timed beside their computation."""
        references = {case.instance: reference_for(case.problem, case.reference) for case in cases}

        def task(case: Case) -> Run:
            return self.run(case, references[case.instance], lambda step: progress(case, step))

        executor = ThreadPoolExecutor(self.jobs)
        try:
            ordered = sorted(cases, key=lambda case: _home(case.solver))
            yield from (
                future.result() for future in as_completed([executor.submit(task, case) for case in ordered])
            )
        finally:
            executor.shutdown(wait=False, cancel_futures=True)

    @contextmanager
    def _worker(self, solver: Contestant) -> Iterator[Worker]:
        home = _home(solver)
        with self._lock:
            if self._closed:
                raise RuntimeError("the pool is closed")
            self._idle = [(name, worker) for name, worker in self._idle if worker.alive]
            match = next((i for i, (name, _) in enumerate(self._idle) if name == home), None)
            if match is None and len(self._idle) + len(self._busy) > self.jobs:
                self._idle.pop()[1].close()
            worker = Worker(memory_share(self.jobs)) if match is None else self._idle.pop(match)[1]
            self._busy.add(worker)
        try:
            yield worker
        finally:
            with self._lock:
                self._busy.remove(worker)
                self._idle.append((home, worker))


def _home(solver: Contestant) -> str:
    return solver.name if solver.own_file or callable(solver.source) else ""
