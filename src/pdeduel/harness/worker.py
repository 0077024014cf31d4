"""Runs in a process of their own, so that a crash, a hang or a glut of memory costs one row."""

from __future__ import annotations

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import cloudpickle
import psutil

from pdeduel.errors import BadInput
from pdeduel.harness import inputs
from pdeduel.harness.contestant import Contestant, Description
from pdeduel.harness.environment import threads
from pdeduel.harness.planning import Case
from pdeduel.harness.reference import Reference
from pdeduel.harness.running import Run, Step, grace, run_case

PATIENCE = 3600.0
"""Seconds of silence after which a run that has no budget counts as hung."""
_SET_UP = 120.0  # seconds that loading, warming up or scoring may take under a budget
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class Lost(Exception):
    """The process died, or was stopped; the message says why."""


class Worker:
    """One child process, which does one thing at a time. It ends when its parent does, however that ends."""

    def __init__(self, memory: float, folder: Path | None = None) -> None:
        self._memory = memory
        environment = os.environ | dict.fromkeys(_THREAD_VARIABLES, str(threads()))
        command = [sys.executable, "-P", "-c", "from pdeduel.harness.worker import serve; serve()"]
        pipe = subprocess.PIPE
        self._process = psutil.Popen(command, stdin=pipe, stdout=pipe, env=environment, cwd=folder)
        self._events: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=_relay, args=(self._process.stdout, self._events.put), daemon=True).start()
        self._send([entry or os.getcwd() for entry in sys.path] if folder is None else [])

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        with suppress(psutil.Error):
            for process in [*self._process.children(recursive=True), self._process]:
                process.kill()
        with suppress(OSError):
            self._process.stdin.close()
        self._process.wait()

    def describe(self, solver: Contestant, budget: float | None = None) -> tuple[Description, dict[str, str]]:
        """What the solver says of itself, and the inputs that loading it took."""
        try:
            self._send(solver)
            return self._receive(_SET_UP if budget else PATIENCE)
        except (Lost, TimeoutError):
            return Description(), {}

    def run(self, case: Case, reference: Reference, progress: Callable[[Step], None] | None = None) -> Run:
        """The case's run. If the process is lost, whatever it had yielded is kept."""
        run, phase, spent = Run.start(case), "loading", 0.0
        try:
            self._send((case, reference))
            while True:
                if case.budget is None:
                    limit = PATIENCE
                else:
                    limit = (
                        grace(case.budget) - spent + _IMPORTS * (not run.rows)
                        if phase == "solving"
                        else _SET_UP
                    )
                event = self._receive(limit)
                if isinstance(event, Step):
                    run.add(event, reference)
                    spent = event.spent
                    if progress:
                        progress(event)
                elif isinstance(event, str):
                    phase = event
                else:
                    run.info, rows, run.arrays, used = event
                    # If the source was edited since this run was named, the result must not be reused.
                    run.inputs = used if rows[0]["run"] == run.id else None
                    return run.adopt(rows)
        except TimeoutError:
            if case.budget and phase == "solving":
                return run.out_of_budget()
            return run.end("timeout", f"hung while {phase}: nothing for {limit:g} s")
        except Lost as lost:
            return run.end("failed", str(lost))

    def _send(self, message: Any) -> None:
        try:
            data = cloudpickle.dumps(message)
        except (TypeError, pickle.PicklingError) as error:
            raise BadInput(f"this solver cannot be sent to a worker ({error}); put it in a file") from None
        with suppress(OSError):  # a dead process is found, and explained, on receiving
            _write(self._process.stdin, data)

    def _receive(self, seconds: float) -> Any:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            try:
                event = self._events.get(timeout=0.1)
            except queue.Empty:
                with suppress(psutil.Error):
                    if (used := self._process.memory_info().rss) > self._memory:
                        self.close()
                        raise Lost(
                            f"out of memory: stopped at {used / 2**30:.1f} GiB, its share of what was free"
                        ) from None
                continue
            if event is None:
                raise Lost(_cause_of_death(self._process.wait() or 0))
            event = pickle.loads(event)
            if isinstance(event, BadInput):
                raise event
            return event
        self.close()
        raise TimeoutError


_IMPORTS = 4.0  # seconds allowed for imports before the first solution, since they are off the solver's clock


def _cause_of_death(code: int) -> str:
    if code >= 0:
        return f"the process exited with status {code}"
    hint = ", as happens when the system runs out of memory" * (-code == 9)
    return f"the process crashed with {signal.Signals(-code).name} ({signal.strsignal(-code)}){hint}"


def _write(stream: IO[bytes], data: bytes) -> None:
    pickle.dump(data, stream)
    stream.flush()


def _relay(stream: IO[bytes], deliver: Callable[[bytes | None], None]) -> None:
    """Pass on each message, and None at the end."""
    with stream, suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            deliver(pickle.load(stream))
    deliver(None)


def serve() -> None:
    """The child's side. The pipes move to private descriptors, so that a solver may print."""
    orders, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.dont_write_bytecode = True  # bytecode is stale after an edit within the same second
    tasks: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def deliver(task: bytes | None) -> None:
        if task is None:
            os._exit(0)
        tasks.put(task)

    def reply(event: Any) -> None:
        sys.stdout.flush()
        try:
            _write(replies, pickle.dumps(event))
        except OSError:
            os._exit(0)

    threading.Thread(target=_relay, args=(orders, deliver), daemon=True).start()
    sys.path += [entry for entry in pickle.loads(tasks.get()) if entry not in sys.path]
    inputs.watch()
    while True:
        task = pickle.loads(tasks.get())
        try:
            if isinstance(task, Contestant):
                reply((task.describe(), inputs.used()))
            else:
                run = run_case(task[0], progress=reply, reference=task[1])
                reply(
                    (
                        run.info,
                        run.rows,
                        run.arrays,
                        inputs.used() if isinstance(task[0].solver.source, Path) else None,
                    )
                )
        except BadInput as error:
            reply(error)
