"""Verdicts as tables, in plain text or Markdown."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from pdeduel.terminal import number, table
from pdeduel.tracking.entries import Entry
from pdeduel.tracking.gate import Verdict


def error(entry: Entry | None) -> str:
    return "" if entry is None else number(entry.rel_l2) if entry.status == "ok" else entry.status


def remark(verdict: Verdict) -> str:
    """The outcome, with any advice on time, or the reason why there is no error."""
    if verdict.advice:
        return f"{verdict.outcome} (and {verdict.advice})"
    reason = verdict.new.reason if verdict.new.status != "ok" else ""
    return verdict.outcome + (f": {reason[:70]}{'…' * (len(reason) > 70)}" if reason else "")


def changes(verdicts: Sequence[Verdict], markdown: bool = False) -> str:
    """Old and new errors, failures first."""
    rows = []
    for verdict in sorted(verdicts, key=lambda verdict: (not verdict.fails, verdict.new.key)):
        old, new = verdict.old, verdict.new
        ratio = new.rel_l2 / old.rel_l2 if old and old.rel_l2 and verdict.outcome != "changed" else None
        rows.append([new.name, error(old), error(new), number(ratio, ".3g"), remark(verdict)])
    return table(["case", "old error", "new error", "ratio", "verdict"], rows, markdown)


def tally(verdicts: Sequence[Verdict]) -> str:
    return ", ".join(f"{count} {word}" for word, count in Counter(v.outcome for v in verdicts).most_common())
