"""Verdicts as tables, in plain text or Markdown."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence

from pdeduel.tracking.entries import Entry
from pdeduel.tracking.gate import Verdict


def table(head: Sequence[str], rows: Sequence[Sequence[str]], markdown: bool = False) -> str:
    lines = [[escape(cell) if markdown else printable(cell) for cell in row] for row in (head, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    padded = ([cell.ljust(width) for cell, width in zip(line, widths, strict=True)] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" if markdown else "  ".join(line).rstrip() for line in padded)


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)


def escape(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&~$@#]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", printable(text))


def number(value: float | None, form: str = ".2e") -> str:
    return "" if value is None or math.isnan(value) else format(value, form)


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
