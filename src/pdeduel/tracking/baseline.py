"""The accepted errors, which the gate compares with."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from pdeduel.errors import BadInput, unknown
from pdeduel.results import Results
from pdeduel.tracking import sheet
from pdeduel.tracking.entries import Entry, Key, entries
from pdeduel.tracking.gate import Verdict, judge

BASELINE = "baseline.csv"


def read_baseline(root: Path = Path("reports")) -> dict[Key, Entry]:
    return sheet.read(root / BASELINE)


def accept(results: Results, root: Path = Path("reports"), patterns: Sequence[str] = ()) -> list[Verdict]:
    """Write the cases that match any pattern, or all, into the baseline; return how they compared before.

    A vanished case is dropped. One that failed or lacked a package keeps its old row, as do those not run.
    """
    with sheet.editing(root / BASELINE) as baseline:
        found = entries(results, baseline)
        if not found:
            raise BadInput(
                f"nothing to accept in {results.folder}: errors at a time budget depend on the machine, "
                "so run without --budget"
            )
        verdicts = [judge(baseline.get(key), found[key]) for key in select(list(found), patterns)]
        for verdict in verdicts:
            old, new = verdict.old, verdict.new
            if verdict.outcome == "vanished":
                baseline.pop(new.key, None)
            elif verdict.outcome not in ("failed", "missing package") and not (old and _repeats(old, new)):
                baseline[new.key] = replace(new, time_s=float(f"{new.time_s:.3g}"))
    return verdicts


def select(keys: Sequence[Key], patterns: Sequence[str]) -> list[Key]:
    """The keys that match any of the patterns, or all if there are none. Every pattern must match some."""
    for pattern in patterns:
        if not any(_matches(key, pattern) for key in keys):
            names = {
                name for problem, solver, *_ in keys for name in (problem, solver, f"{problem}/{solver}")
            }
            raise BadInput(unknown("case", pattern, sorted(names)))
    return [key for key in keys if not patterns or any(_matches(key, pattern) for pattern in patterns)]


def _matches(key: Key, pattern: str) -> bool:
    """A pattern is a problem, a solver, PROBLEM/SOLVER or PROBLEM/SOLVER/SEED, with shell wildcards."""
    problem, solver, _, seed = key
    if "/" not in pattern:
        return fnmatchcase(problem, pattern) or fnmatchcase(solver, pattern)
    parts = pattern.split("/")
    return len(parts) <= 3 and all(map(fnmatchcase, (problem, solver, str(seed)), parts))


def _repeats(old: Entry, new: Entry) -> bool:
    """Whether only the time and the error's last digits differ, which would be noise in a diff."""
    close = math.isclose(old.rel_l2, new.rel_l2, rel_tol=1e-5) or old.status == "skipped"
    measured = ("rel_l2", "time_s", "reference_error", "ladder")
    return close and replace(new, **{name: getattr(old, name) for name in measured}) == old
