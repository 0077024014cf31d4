"""What is remembered of one run: its final error, its tolerance, and what could explain a change."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from pdeduel.results import KEY, Results, RunInfo

Key = tuple[str, str, str, int]

# Default (ratio, floor). benchmarks/test_gate_calibration.py measures the noise that they must exceed.
DETERMINISTIC = (1.05, 1e-10)
TRAINED = (3.0, 1e-9)


@dataclass(frozen=True)
class Entry:
    """`status` is the run's, or "missing" for want of a package, or "vanished" from the suite.

    `test` is the pytest node that ran the case, and `full` says that it needs --full. `ladder` holds the
    (dofs, error) of every rung of a deterministic solver; it is not stored in files.
    """

    problem: str
    solver: str
    variant: str
    seed: int
    status: str
    rel_l2: float = math.nan
    dofs: int = 0
    step: int = 0
    time_s: float = math.nan
    ratio: float = DETERMINISTIC[0]
    floor: float = DETERMINISTIC[1]
    reference_error: float = 0.0
    fingerprint: str = ""
    reason: str = ""
    test: str = ""
    full: bool = False
    settings: dict[str, Any] = field(default_factory=dict)
    environment: dict[str, Any] = field(default_factory=dict)
    ladder: tuple[tuple[int, float], ...] = ()

    @property
    def key(self) -> Key:
        return self.problem, self.solver, self.variant, self.seed

    @property
    def name(self) -> str:
        return case_name(*self.key)


def case_name(problem: str, solver: str, variant: str, seed: int) -> str:
    return " ".join(filter(None, [problem, solver, variant, f"seed={seed}" if seed else ""]))


def make_entry(
    rows: Sequence[Mapping[Any, Any]], info: RunInfo, fingerprint: str, dim: int, libraries: Mapping[str, str]
) -> Entry:
    """The entry of a run with these rows, at the default tolerance."""
    last = {name: value for name, value in rows[-1].items() if not pd.isna(value)}
    ratio, floor = TRAINED if info["seeded"] else DETERMINISTIC
    if not info["seeded"]:  # Round-off grows with the condition number, which is about 1/h².
        floor += min(math.ulp(1) * last.get("dofs", 0) ** (2 / dim), 1e-7)
    scored = [row for row in rows if not pd.isna(row.get("rel_l2")) and row["rel_l2"] > 0 and row["dofs"]]
    machine = {"hardware": info["hardware"], "device": info["device"], "threads": info["threads"]}
    return Entry(
        last["problem"],
        last["solver"],
        last.get("variant", ""),
        int(last["seed"]),
        status="missing" if info["missing_package"] else last["status"],
        rel_l2=float(last.get("rel_l2", math.nan)),
        dofs=int(last.get("dofs", 0)),
        step=int(last.get("step", 0)),
        time_s=float(last.get("time_s", math.nan)),
        ratio=ratio,
        floor=float(f"{floor:.1e}"),
        reference_error=float(last.get("reference_error", 0)),
        fingerprint=fingerprint,
        reason=" ".join(last.get("reason", "").split()),
        settings=json.loads(json.dumps(info["settings"])),
        environment={**libraries, **machine, "jobs": info["jobs"]},
        ladder=() if info["seeded"] else tuple((int(row["dofs"]), float(row["rel_l2"])) for row in scored),
    )


def entries(results: Results, baseline: Mapping[Key, Entry]) -> dict[Key, Entry]:
    """The entry of every run that had no time budget, and of every case that vanished from the suite.

    The pytest plugin leaves each case's test and tolerance in `meta["suite"]`. A run made outside the suite
    takes them from the baseline.
    """
    runs: dict[Key, list[Any]] = {}
    for row in results.table.to_dict("records"):
        runs.setdefault(tuple(row[name] for name in KEY), []).append(row)
    found = {}
    for key, rows in runs.items():
        info = results.runs[rows[-1]["run"]]
        if info["budget"] is None:
            problem = results.problems[rows[-1]["instance"]]
            entry = make_entry(rows, info, problem["fingerprint"], problem["dim"], results.meta["libraries"])
            known = key in baseline and baseline[key].test
            found[key] = replace(entry, **suite_fields(baseline[key])) if known else entry
    meta: Mapping[str, Any] = results.meta
    for case in meta.get("suite", []):
        key = tuple(case[name] for name in KEY)
        found[key] = replace(found[key], **case) if key in found else Entry(**case)
    return found


def suite_fields(entry: Entry) -> dict[str, Any]:
    """What the suite knows of a case, and its results do not."""
    names = (*KEY, "status", "reason") if entry.status == "vanished" else KEY
    return {name: getattr(entry, name) for name in (*names, "ratio", "floor", "test", "full")}
