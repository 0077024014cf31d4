"""Runs filed under their commits, one file a commit, so that two folders of history merge by copying."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path

from pdeduel import git
from pdeduel.errors import BadInput
from pdeduel.results import Results
from pdeduel.tracking import sheet
from pdeduel.tracking.baseline import read_baseline
from pdeduel.tracking.entries import entries


def log_path(root: Path, commit: str, dirty: bool = False) -> Path:
    return root / "history" / f"{commit}{'-dirty' if dirty else ''}.csv"


def record(results: Results, root: Path = Path("reports")) -> None:
    """File the results beside others of their commit; a later run of a case replaces an earlier one.

    Runs of a dirty tree are kept apart. The commit's date and subject are kept too, as git may forget it.
    Outside a repository each run has a file of its own.
    """
    try:
        baseline = read_baseline(root)
    except BadInput:  # The gate reports it. Here it would only have lent its tolerances.
        baseline = {}
    commit, dirty = results.meta["commit"] or "", results.meta["dirty"]
    ran = datetime.fromisoformat(results.meta["created"]).timestamp()
    known = git.log(root, "-1", commit, "--") if commit else []
    time, subject = (known[0].time, known[0].subject) if known else (int(ran), "")
    path = log_path(root, commit or f"run-{ran:.6f}", dirty)
    try:
        sheet.read(path)
    except BadInput:
        path.replace(path.with_suffix(".unreadable"))
    with sheet.editing(path, commit=commit, dirty=dirty, time=time, subject=subject, ran=ran) as filed:
        filed.update(entries(results, baseline))
