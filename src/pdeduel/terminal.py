"""Results as plain text for a terminal."""

from typing import Any

import pandas as pd


def summary(final: pd.DataFrame) -> list[str]:
    """A table of error, residual and time, with a line for each run's last row."""
    rows = [("problem", "solver", "seed", "dofs", "rel_l2", "residual", "time_s", "")]
    for row in final.to_dict("records"):
        residual = f"{_number(row['residual'], '.1e')} {row['residual_kind']}".strip()
        figures = (
            _number(row["dofs"], ","),
            _number(row["rel_l2"], ".2e"),
            residual,
            _number(row["time_s"], ".3g"),
        )
        rows.append((row["instance"], row["contestant"], str(row["seed"]), *figures, _remark(row)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    cells = [zip(row, "<<>>><><", widths, strict=True) for row in rows]
    return ["  ".join(f"{text:{side}{width}}" for text, side, width in row).rstrip() for row in cells]


def _number(value: Any, style: str) -> str:
    return "" if pd.isna(value) else format(value, style)


def _remark(row: dict[Any, Any]) -> str:
    if row["status"] != "ok":
        return f"{row['status']}: {' '.join(row['reason'].split())}"
    remarks = [] if pd.isna(row["offset"]) else [f"up to a constant: offset {row['offset']:+.3g}"]
    if row["rel_l2"] <= 3 * row["reference_error"]:
        remarks.append("at the reference's floor")
    return "; ".join(remarks)
