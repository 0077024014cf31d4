"""The truth that solutions are held against: exact, given as data, or computed once and kept on disk."""

from __future__ import annotations

import os
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from pdeduel.errors import BadInput
from pdeduel.harness.clock import Threads
from pdeduel.harness.environment import digest, engine_digest, libraries, threads
from pdeduel.harness.points import plotting_points, scoring_points
from pdeduel.pde import Points, Problem
from pdeduel.pde.corners import corners
from pdeduel.results import read_record, write_record
from pdeduel.solver import Unsupported

_ROUND_OFF = float(np.finfo(float).eps)


@dataclass(frozen=True, eq=False)
class Reference:
    """Values `u` (n,) and `grad` (n, d) at the scoring `points`, and their relative L2 `uncertainty`.

    `shown` holds the plotting points that are `inside`, then the probes; `shown_u` is NaN where unknown.
    """

    kind: str
    points: Points | None
    u: np.ndarray | None
    grad: np.ndarray | None
    uncertainty: float | None
    plot: np.ndarray
    grid: list[int]
    inside: np.ndarray
    shown: np.ndarray
    shown_u: np.ndarray

    def showing(self, x: np.ndarray) -> Reference:
        """The same reference with no picture, and with the points `x` as its probes."""
        return replace(
            self, plot=self.plot[:0], inside=self.inside[:0], shown=x, shown_u=np.full(len(x), np.nan)
        )

    def field(self, values: np.ndarray) -> tuple[np.ndarray, list[float]]:
        """Values at `shown`, as the field over all plotting points and the values at the probes."""
        field, count = np.full(len(self.plot), np.nan), self.inside.sum()
        field[self.inside] = values[:count]
        return field, values[count:].tolist()


def identity(problem: Problem) -> str:
    """A hash of all that a reference depends on in the problem."""
    probes = problem.answer.probes
    return digest(problem.fingerprint, None if probes is None else probes.tolist())


def cache_folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("PDEDUEL_CACHE") or home / "pdeduel")


_recent: dict[tuple[str, bool], Reference] = {}


def reference_for(problem: Problem, wanted: bool = True) -> Reference:
    """The problem's reference; or, if none is `wanted`, only the points to draw it at."""
    key = identity(problem), wanted
    if key not in _recent:
        with Threads(threads()) as held:
            held.enforce()
            _recent[key] = build(problem, wanted)
        if len(_recent) > 32:
            del _recent[next(iter(_recent))]
    return _recent[key]


def build(problem: Problem, wanted: bool = True, density: float = 1.0) -> Reference:
    answer, (plot, grid) = problem.answer, plotting_points(problem)
    inside = problem.domain.contains(plot)
    shown = plot[inside] if answer.probes is None else np.concatenate([plot[inside], answer.probes[:, :-1]])
    picture, unknown = (plot, grid, inside, shown), np.full(len(shown), np.nan)
    if not wanted:
        return Reference("none", None, None, None, None, *picture, unknown)
    if answer.data is not None:
        points = Points(answer.data[:, :-1], np.ones(len(answer.data)))
        return Reference("data", points, answer.data[:, -1], None, None, *picture, unknown)
    points = scoring_points(problem, density)
    if answer.exact is not None:
        kind, uncertainty = "exact", _ROUND_OFF
        values = {
            "u": answer.exact(points.x),
            "grad": answer.exact.grad(points.x),
            "shown": answer.exact(shown),
        }
    else:
        kind, (uncertainty, values) = "computed", _cached(problem, points, shown)
    grad = None if corners(problem).jump.any() else values["grad"]  # its norm is infinite
    return Reference(kind, points, values["u"], grad, uncertainty, *picture, values["shown"])


def _cached(problem: Problem, points: Points, shown: np.ndarray) -> tuple[float, dict[str, np.ndarray]]:
    engine = engine_digest(("pde", "classical", "harness"))
    path = cache_folder() / f"{digest(identity(problem), engine, libraries(), len(points.x))}.npz"
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile):
        uncertainty, values = read_record(path)
        if np.array_equal(values["x"], points.x):
            return uncertainty, values
    uncertainty, values = _compute(problem, points, shown)
    with suppress(OSError):  # a cache that cannot be written costs only time
        write_record(path, uncertainty, values)
    return uncertainty, values


def _compute(problem: Problem, points: Points, shown: np.ndarray) -> tuple[float, dict[str, np.ndarray]]:
    """The finest solution, and its distance from the one before: a bound on its error, if that halved."""
    from pdeduel.classical import reference

    try:
        solutions = deque(reference(problem.blind()), maxlen=2)
    except (Unsupported, ArithmeticError, MemoryError) as error:
        raise BadInput(
            f"{problem.name}: no reference can be computed: {error}. Give [solution] an `exact` or `data`, "
            "or use `pdeduel solve --no-reference`"
        ) from None
    finest = solutions[-1]
    assert finest.grad is not None
    u = finest.u(points.x)
    level = points.mean(u) if problem.floating else 0.0
    change = solutions[0].u(points.x) - u
    change -= points.mean(change) if problem.floating else 0.0
    uncertainty = (
        np.sqrt(points.mean(change**2) / (points.mean((u - level) ** 2) or 1.0))
        if len(solutions) > 1
        else 1.0
    )
    values = {"x": points.x, "u": u - level, "grad": finest.grad(points.x), "shown": finest.u(shown) - level}
    conditioning = max(1e3, finest.dofs ** (2 / problem.dim))
    return max(float(uncertainty), conditioning * _ROUND_OFF), values
