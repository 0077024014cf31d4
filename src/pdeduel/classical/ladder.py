"""What the solvers share: their settings, and the climb through ever finer discretisations."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from pdeduel.classical.linear import Solved
from pdeduel.errors import BadInput
from pdeduel.pde import Problem
from pdeduel.solver import Solution, Solutions, Unsupported


@dataclass(frozen=True)
class Rung:
    """A discretisation not yet built: about how many `nodes` it has, and the `bytes` that each takes.

    `solve` returns a field, which is callable and has `grad`, and its linear solve. A `rough` one is
    coarser than the outline's own detail, and does not count among the first two solves.
    """

    nodes: float
    bytes: float
    solve: Callable[[], tuple[Any, Solved]]
    rough: bool = False


@dataclass(frozen=True, kw_only=True)
class Classical:
    """A solver that uses no random numbers.

    It refines up to about `max_unknowns` nodes, or a fiftieth of that on an interval, where round-off
    soon overtakes the error. Its first two solves may be larger, but none may need more than `gigabytes`.
    """

    family: ClassVar[str] = "classical"
    seeded: ClassVar[bool] = False
    max_unknowns: int = 200_000
    gigabytes: float = 4.0

    def __post_init__(self) -> None:
        self._require("max_unknowns", 1, 10**8)
        self._require("gigabytes", 0, 10**4, whole=False)

    def _require(self, name: str, low: float, high: float, whole: bool = True) -> None:
        value, kind = getattr(self, name), "a whole number" if whole else "a number"
        if not (isinstance(value, int | float) and low <= value <= high and not (whole and value % 1)):
            raise BadInput(f"{name} must be {kind} from {low:,} to {high:,}, not {value!r}")
        if whole:  # so that 1e6 may be written for a count
            object.__setattr__(self, name, int(value))

    def _limit(self, problem: Problem) -> float:
        return self.max_unknowns / (50 if problem.dim == 1 else 1)

    def _refusal(self, nodes: float, bytes_each: float) -> str | None:
        if (needed := nodes * bytes_each / 1e9) <= self.gigabytes:
            return None
        return f"needs {nodes:.3g} nodes and about {needed:.3g} GB, where `gigabytes` is {self.gigabytes:g}"


@dataclass(frozen=True)
class Ladder(Classical, ABC):
    """Each rung is built and solved afresh, and so is charged only its own time."""

    @abstractmethod
    def rungs(self, problem: Problem) -> Iterator[Rung]: ...

    def __call__(self, problem: Problem, seed: int = 0) -> Solutions:
        counted = 0
        for step, rung in enumerate(self.rungs(problem)):
            # One rung shows no slope, so the second gets more room.
            if counted and rung.nodes > self._limit(problem) * (4 if counted == 1 else 1):
                break
            counted += not rung.rough
            if refusal := self._refusal(rung.nodes, rung.bytes):
                if not step:
                    raise Unsupported(f"the coarsest grid {refusal}")
                return f"the next grid {refusal}"
            field, solved = rung.solve()
            yield Solution(
                field, solved.unknowns, step, field.grad, residual=solved.residual, from_scratch=True
            )
        return f"the next grid would pass {self._limit(problem):,.0f} nodes"


def cells_across(dim: int) -> Iterator[int]:
    """2, 4, 8, … in the plane; above it, where halving a step is too large a leap, 2, 3, 4, 6, 8, 11, …"""
    return (2**i if dim < 3 else round(2 ** ((i + 1) / 2)) for i in itertools.count(1))
