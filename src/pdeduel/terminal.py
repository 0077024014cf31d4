"""Tables as plain text for a terminal, or as Markdown for a pull request."""

import html
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from pdeduel.results import FLOOR


def table(
    head: Sequence[str], rows: Sequence[Sequence[str]], markdown: bool = False, right: Sequence[str] = ()
) -> str:
    """The columns whose headings are in `right` are aligned to the right."""
    lines = [[escape(cell) if markdown else printable(cell) for cell in row] for row in (head, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    forms = [f"{'>' if name in right else '<'}{width}" for name, width in zip(head, widths, strict=True)]
    padded = (map(format, line, forms) for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" if markdown else "  ".join(line).rstrip() for line in padded)


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)


def escape(text: str) -> str:
    """One line of text with no Markdown, HTML or mathematics in it."""
    text = re.sub(r"[\\`*\[\]|#~$@]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))
    return html.escape(text, quote=False)


def number(value: Any, form: str = ".2e") -> str:
    return "" if pd.isna(value) else format(value, form)


def summary(final: pd.DataFrame) -> str:
    """Error, residual and time, with a line for each run's last row."""
    rows = []
    for row in final.to_dict("records"):
        run = row["instance"], row["contestant"], str(row["seed"]), number(row["dofs"], ",")
        residual = f"{number(row['residual'], '.1e')} {row['residual_kind']}"
        rows.append([*run, number(row["rel_l2"]), residual, number(row["time_s"], ".3g"), remark(row)])
    head = ["problem", "solver", "seed", "dofs", "rel_l2", "residual", "time_s", "remark"]
    return table(head, rows, right=["seed", "dofs", "rel_l2", "time_s"])


def remark(row: Mapping[Any, Any]) -> str:
    """What must be said beside a row's error, or in place of it."""
    if row["status"] != "ok":
        return f"{row['status']}: {' '.join(row['reason'].split())}"
    error, offset, uncertainty = (row.get(name) for name in ("rel_l2", "offset", "reference_error"))
    remarks = [] if offset is None or pd.isna(offset) else [f"up to a constant: offset {offset:+.3g}"]
    if error is not None and uncertainty is not None and error <= FLOOR * uncertainty:
        remarks.append("at the reference's floor")
    return "; ".join(remarks)
