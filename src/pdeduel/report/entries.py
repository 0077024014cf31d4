"""The results table regrouped: runs, a contestant's runs over seeds, and the contest on one problem."""

from __future__ import annotations

import math
import re
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from pdeduel.results import FLOOR, ProblemInfo, Results, RunInfo

ROUND_OFF = 1e-11  # errors below it say nothing of an order of convergence
TIMING_NOISE = 0.1  # the least relative uncertainty that any time is given

# Okabe and Ito's and Paul Tol's colour-blind-safe sets: cool for classical solvers, warm for networks.
COLOURS = {
    "fem": "#0072b2",
    "pinn": "#d55e00",
    "fd": "#332288",
    "pinn_adam": "#e69f00",
    "fem_p1": "#009e73",
    "fem_p2": "#56b4e9",
    "ritz_lattice": "#cc79a7",
    "ritz": "#aa4499",
    "pinn_lbfgs": "#cc6677",
    "peer_scimba": "#663333",
    "fenicsx": "#44aa99",
    "peer_deepxde": "#999933",
    "peer_ngsolve": "#117733",
    "ritz_grid": "#882255",
}

Columns = dict[str, np.ndarray]


def time_to(rows: pd.DataFrame, error: float) -> float | None:
    """Solver seconds until one run's `rel_l2` is `error` or less; None if it never is.

    Between two rungs of a ladder the time is interpolated log-log. Otherwise it is that of the first solution
    that is good enough.
    """
    time = _crossing(_scored(_columns(rows)), error)
    return time if math.isfinite(time) else None


def _columns(table: pd.DataFrame) -> Columns:
    return {str(name): table[name].to_numpy() for name in table}


def _scored(rows: Columns) -> Columns:
    keep = np.isfinite(rows["rel_l2"].astype(float)) & (rows["status"] == "ok")
    return {name: column[keep] for name, column in rows.items()}


def _crossing(rows: Columns, target: float) -> float:
    time, error = rows["time_s"], rows["rel_l2"]
    if not (reached := error <= target).any():
        return math.inf
    i = int(reached.argmax())
    least = float(time[reached].min())  # by timing noise, a finer rung can be the quicker one
    if i == 0 or not rows["from_scratch"][i - 1 : i + 1].all() or min(error[i], *time[i - 1 : i + 1]) <= 0:
        return least
    share = math.log(error[i - 1] / target) / math.log(error[i - 1] / error[i])
    return min(least, float(time[i - 1] * (time[i] / time[i - 1]) ** share))


@dataclass(frozen=True, eq=False)
class Run:
    """One run's rows, as arrays: a thousand small DataFrames would be slow."""

    rows: Columns
    info: RunInfo

    @cached_property
    def end(self) -> dict[str, Any]:
        """The last row, which has the status and the reason."""
        return {name: column[-1] for name, column in self.rows.items()}

    @cached_property
    def last(self) -> dict[str, Any]:
        """The row of the last solution; empty if there was none."""
        ok = np.flatnonzero(self.rows["status"] == "ok")
        return {name: column[ok[-1]] for name, column in self.rows.items()} if len(ok) else {}

    @cached_property
    def scored(self) -> Columns:
        """The rows that have an error."""
        return _scored(self.rows)


@dataclass(frozen=True)
class Timing:
    """The median over seeds of the time to an accuracy, and the range that seeds and timing noise allow."""

    median: float
    low: float
    high: float
    reached: int  # seeds


@dataclass(frozen=True, eq=False)
class Entry:
    """One contestant on one problem. Variants of a solver share its `colour` and differ in `dash`."""

    name: str
    solver: str
    family: str
    colour: str
    dash: int
    runs: list[Run]

    @cached_property
    def solved(self) -> list[Run]:
        return [run for run in self.runs if run.last]

    @cached_property
    def typical(self) -> Run:
        """The run of median error, which stands for the rest in pictures."""
        return sorted(self.solved, key=lambda run: run.last["rel_l2"])[len(self.solved) // 2]

    def values(self, column: str) -> list[float]:
        """The final value of each seed that has one."""
        return [float(run.last[column]) for run in self.solved if not math.isnan(run.last[column])]

    def median(self, column: str) -> float:
        return statistics.median(self.values(column) or [math.nan])

    @cached_property
    def best(self) -> float:
        """The least error that more than half of the seeds reach; infinite if they reach none."""
        return float(statistics.median_high(run.scored["rel_l2"].min(initial=math.inf) for run in self.runs))

    def timing(self, target: float) -> Timing:
        """A seed that never gets there counts as infinitely slow."""
        times = np.array([_crossing(run.scored, target) for run in self.runs])
        noise = 1 + np.array([_noise(run.scored, target) for run in self.runs])
        low, high = float(min(times / noise)), float(max(times * noise))
        return Timing(statistics.median(times.tolist()), low, high, int(np.isfinite(times).sum()))


def _noise(rows: Columns, target: float) -> float:
    """The relative spread of repeated timings, at the first and the quickest solution that is good enough."""
    reached = rows["rel_l2"] <= target
    time, spread = np.maximum(rows["time_s"][reached], 1e-9), rows["time_spread"][reached]
    ends = [0, int(time.argmin())] if len(time) else []
    return float(np.nanmax([TIMING_NOISE, *(spread / time)[ends]]))


@dataclass(frozen=True, eq=False)
class Contest:
    """All that ran on one instance of a problem. `slug` is unique, and safe as a file name or an anchor."""

    name: str
    slug: str
    info: ProblemInfo
    entries: list[Entry]

    @cached_property
    def solved(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.solved]

    @cached_property
    def floor(self) -> float:
        """The error at or below which the reference cannot tell solvers apart; zero if it is exact."""
        errors = [error for entry in self.entries for error in entry.values("reference_error")]
        return FLOOR * max([*errors, self.info["reference_error"] or 0.0])

    def at_floor(self, error: float) -> bool:
        return self.floor > 0 and error <= self.floor

    def order(self, entry: Entry) -> float:
        """p in error ∝ hᵖ with h = dofs^(−1/dim), from the last three sizes above floor and round-off."""
        rows = entry.typical.scored
        if entry.family != "classical" and not rows["from_scratch"].all():
            return math.nan  # a network that grows as it trains has no mesh size
        keep = (rows["rel_l2"] > max(self.floor, ROUND_OFF)) & (rows["dofs"] > 0)
        dofs, error = rows["dofs"][keep][-3:], rows["rel_l2"][keep][-3:]
        if len(dofs) < 2 or (np.diff(dofs) <= 0).any():
            return math.nan
        return float(-self.info["dim"] * np.polyfit(np.log(dofs), np.log(error), 1)[0])


def contests(results: Results) -> list[Contest]:
    """The problems in the table's order, each with its classical contestants first."""
    table = results.table.astype({"step": float, "dofs": float})
    columns = _columns(table)
    grouped: dict[str, dict[str, list[Run]]] = {}
    for name, where in sorted(table.groupby("run").indices.items(), key=lambda item: item[1][0]):
        run = Run({key: column[where] for key, column in columns.items()}, results.runs[str(name)])
        grouped.setdefault(run.end["instance"], {}).setdefault(run.end["contestant"], []).append(run)
    colour = colours(table["solver"].unique())
    dash = table.drop_duplicates("contestant").set_index("contestant").groupby("solver").cumcount().to_dict()
    found = []
    for (instance, runs_of), slug in zip(grouped.items(), slugs(grouped), strict=True):
        entries = []
        for name, runs in runs_of.items():
            solver, family = runs[0].end["solver"], max(run.end["family"] for run in runs)
            entries.append(Entry(name, solver, family, colour[solver], dash[name], runs))
        entries.sort(key=lambda entry: (entry.family != "classical", entry.solver))
        found.append(Contest(instance, slug, results.problems[instance], entries))
    return found


def colours(solvers: Iterable[str]) -> dict[str, str]:
    """Built-in solvers have the same colour in every report; others take black, then those left over."""
    names = set(solvers)
    spare = ["#111111", *(COLOURS[name] for name in reversed(COLOURS) if name not in names), "#777777"]
    return COLOURS | dict(zip(sorted(names - set(COLOURS)), cycle(spare), strict=False))


def slugs(names: Iterable[str]) -> list[str]:
    """Lower-case ASCII stems, numbered where two names would share one."""
    taken: dict[str, None] = {}
    for name in names:
        slug = stem = re.sub(r"[^a-z0-9_]+", "-", name.lower())[:80].strip("-") or "problem"
        number = 1
        while slug in taken:
            slug = f"{stem}-{(number := number + 1)}"
        taken[slug] = None
    return list(taken)
