"""Reference values from a CSV file or a COMSOL text export."""

import csv
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from pdeduel.errors import BadInput

MAX_DATA_BYTES = 200_000_000
MAX_LINE = 100_000
_COMMENT = re.compile(r"\s*(%|#(?![A-Z/0]+[!?]|N/A))")  # but not a spreadsheet's #DIV/0! or #N/A


def read_text(path: Path, limit: int, errors: str = "strict") -> str:
    """A user's UTF-8 text file, of at most `limit` bytes."""
    try:
        if path.stat().st_size <= limit:
            return path.read_text(encoding="utf-8-sig", errors=errors)
    except UnicodeError:
        raise BadInput(f"{path.name} is not UTF-8 text; save it as UTF-8") from None
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    raise BadInput(f"the file is over the limit of {limit // 10**6} MB")


def read_values(path: Path, dim: int) -> np.ndarray:
    """Rows (n, dim + 1) of coordinates and then u.

    Text above the first row of numbers is a title or header. Columns are taken in order, unless the header
    names the coordinates. Rows whose u is NaN, as COMSOL writes for points outside the domain, are left out.
    """
    text = read_text(path, MAX_DATA_BYTES, "replace")  # only the numbers matter, not the title's encoding
    lines = [(i + 1, line) for i, line in enumerate(text.splitlines()) if line.strip(' \t,;"')]
    body = [(i, line) for i, line in lines if not _COMMENT.match(line)]
    if not body:
        raise BadInput(f"{path.name} has no rows of numbers")
    fields = _splitter(body[len(body) // 2][1].strip())
    rows: list[list[float | None]] = []
    columns: list[int] = []
    marks: dict[str, int] = {}  # each decimal mark, and the first line that has it
    for i, line in body:
        if len(line) > MAX_LINE:
            raise BadInput(f"{path.name}, line {i}: it is longer than the limit of {MAX_LINE:,} characters")
        cells = fields(line)
        if not columns:
            filled = [j for j, cell in enumerate(cells) if cell]
            numbers = sum(_number(cells[j]) is not None for j in filled)
            if len(filled) < 2 or numbers < min(2, len(filled) - 1):
                continue
            above = [fields(text.lstrip("%# ")[:MAX_LINE]) for j, text in lines[:200] if j < i]
            columns, width = _columns(above, filled, dim, f"{path.name}, line {i}"), filled[-1] + 1
        chosen = [cells[j] if j < len(cells) else "" for j in columns]
        rows.append(list(map(_number, chosen)))
        if None in rows[-1] or any(cells[width:]):
            raise BadInput(
                f'{path.name}, line {i}: expected {dim + 1} numbers, but found "{line.strip()[:80]}"'
            )
        written = "".join(chosen)
        marks |= {mark: i for mark in ".," if mark in written and mark not in marks}
    if len(marks) > 1:
        raise BadInput(
            f"{path.name}: numbers have a comma on line {marks[',']} and a point on line {marks['.']}; "
            "use one decimal mark, and no thousands separator"
        )
    table = np.array(rows).reshape(-1, dim + 1)
    known = ~np.isnan(table[:, -1])
    if not known.any():
        raise BadInput(
            f"{path.name} has no rows of {dim + 1} numbers (the coordinates, then u) in UTF-8 text"
        )
    if (wrong := known & ~np.isfinite(table).all(1)).any():
        raise BadInput(f"{path.name}, line {body[np.argmax(wrong) - len(rows)][0]}: a value is not finite")
    return table[known]


def _splitter(sample: str) -> Callable[[str], list[str]]:
    """Splits lines into fields, at the delimiter that a sample row has."""
    delimiter = next((mark for mark in ";\t|" if mark in sample), None)
    if delimiter is None and "," in sample and not re.search(r"\d +[-+\d]", sample):
        delimiter = ","

    def fields(line: str) -> list[str]:
        line = line.replace("−", "-")
        if delimiter and '"' in line:
            return [
                cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            ]
        return [cell.strip() for cell in line.split(delimiter)]

    return fields


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))  # a comma inside a field can only be a decimal comma
    except ValueError:
        return None


def _columns(above: list[list[str]], filled: list[int], dim: int, place: str) -> list[int]:
    """Which fields hold the coordinates and u."""
    for header in reversed(above):
        names = [
            re.sub(r"\s*[(\[].*", "", cell).lower() for cell in header if not cell.startswith(("(", "["))
        ]
        for axes in (list("xyz"[:dim]), [f"x{i + 1}" for i in range(dim)]):
            if len(axes) == dim and set(axes) <= set(names):
                found = [names.index(axis) for axis in axes]
                rest = [j for j in filled if j not in found and names[j : j + 1] not in ([""], ["z"])]
                named = [j for j in rest if names[j : j + 1] == ["u"]]
                if len(named or rest) == 1:
                    return found + (named or rest)
    if len(filled) != dim + 1:
        raise BadInput(
            f"{place}: {len(filled)} columns, but a {dim}D problem takes {dim + 1} "
            "(the coordinates, then u); export just those, or head them x, y and u"
        )
    return filled
