"""Accuracy over commits: the baseline, the gate and the history. Nothing here solves."""

from pdeduel.tracking.baseline import accept, read_baseline
from pdeduel.tracking.compare import snapshot
from pdeduel.tracking.entries import Entry, Key, entries, make_entry
from pdeduel.tracking.gate import Verdict, judge
from pdeduel.tracking.log import record
from pdeduel.tracking.timeline import history

__all__ = [
    "Entry",
    "Key",
    "Verdict",
    "accept",
    "entries",
    "history",
    "judge",
    "make_entry",
    "read_baseline",
    "record",
    "snapshot",
]
