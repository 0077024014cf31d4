"""The solver's clock, and the conditions under which it runs."""

import builtins
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from threadpoolctl import threadpool_limits


class Clock:
    """Call it for the seconds that solvers have worked so far. It stands still outside `running`."""

    def __init__(self) -> None:
        self._total = 0.0
        self._since: float | None = None

    def __call__(self) -> float:
        return self._total + (0.0 if self._since is None else time.perf_counter() - self._since)

    @contextmanager
    def running(self, threads: "Threads | None" = None) -> Iterator[None]:
        """Count the time inside, less what imports take: solvers and libraries often import on first use."""
        original, thread = builtins.__import__, threading.get_ident()

        def off_the_clock(*args: Any, **kwargs: Any) -> Any:
            if self._since is None or threading.get_ident() != thread:
                return original(*args, **kwargs)
            self._stop()
            try:
                return original(*args, **kwargs)
            finally:
                if threads:
                    threads.enforce()
                self._since = time.perf_counter()

        builtins.__import__ = off_the_clock
        self._since = time.perf_counter()
        try:
            yield
            torch = sys.modules.get("torch")
            if torch and torch.cuda.is_initialized():
                torch.cuda.synchronize()
        finally:
            self._stop()
            builtins.__import__ = original

    def _stop(self) -> None:
        self._total, self._since = self(), None


class Threads(ExitStack):
    """Holds BLAS, OpenMP and torch to a thread count until it is closed, even those loaded later."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.count, self._modules = count, 0

    def enforce(self) -> None:
        if len(sys.modules) == self._modules:
            return
        self._modules = len(sys.modules)
        if torch := sys.modules.get("torch"):
            self.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(self.count)
        self.enter_context(threadpool_limits(self.count))
