"""The text file that holds entries: a header line, sorted CSV, a blank line, and numbered JSON notes.

Settings and environments are long and mostly shared, so a row names them by their hash.
"""

from __future__ import annotations

import csv
import hashlib
import io
import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from pdeduel.errors import BadInput
from pdeduel.results import replacing
from pdeduel.tracking.entries import Entry, Key

FORMAT = 1
TYPES = {field.name: str(field.type) for field in fields(Entry) if field.name != "ladder"}
COLUMNS = ",".join(TYPES)
# An apostrophe keeps a spreadsheet from taking text for a formula.
FORMULA = re.compile(r"^(?=[=+\-@\t'#])")


class Parts(NamedTuple):
    header: dict[str, Any]
    rows: list[str]
    notes: str


def split(content: bytes, where: object) -> Parts:
    try:
        body, _, notes = content.decode("utf-8-sig").replace("\r\n", "\n").partition("\n\n")
        first, columns, *rows = body.rstrip("\n").split("\n")
        header = json.loads(first.removeprefix("# pdeduel "))
        if header["format"] > FORMAT:
            raise BadInput(f"{where} has format {header['format']}, from a newer pdeduel; upgrade to read it")
    except BadInput:
        raise
    except (ValueError, KeyError, TypeError):
        raise _damaged(where, "its first line is not pdeduel's") from None
    if re.search(r"^<<<<<<< ", body + "\n" + notes, re.MULTILINE):
        raise _damaged(where, "it has an unresolved merge conflict")
    if columns != COLUMNS:
        raise _damaged(where, "its columns are not pdeduel's")
    return Parts(header, rows, notes)


def parse(content: bytes, where: object) -> dict[Key, Entry]:
    _, rows, footer = split(content, where)
    try:
        notes = {line[2:10]: json.loads(line[11:]) for line in footer.split("\n") if line}
    except ValueError:
        raise _damaged(where, "a note at its end is not JSON") from None
    readers: dict[str, Any] = {
        "str": lambda cell: cell.removeprefix("'"),
        "int": int,
        "float": lambda cell: float(cell or "nan"),
        "bool": bool,
        "dict[str, Any]": lambda cell: notes.get(cell, {}),
    }
    found = {}
    for number, row in enumerate(csv.reader(rows), start=3):
        try:
            entry = Entry(*(readers[kind](cell) for kind, cell in zip(TYPES.values(), row, strict=True)))
        except ValueError:
            raise _damaged(where, f"line {number} is not a case") from None
        found[entry.key] = entry
    return found


def read(path: Path) -> dict[Key, Entry]:
    """The file's entries; none if there is no file."""
    return parse(path.read_bytes(), path) if path.exists() else {}


@contextmanager
def editing(path: Path, **header: Any) -> Iterator[dict[Key, Entry]]:
    """The file's entries, written back whole if they are changed. Other writers wait."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.parent / ".lock"):
        before = read(path)
        after = dict(before)
        yield after
        if after != before:
            with replacing(path) as partial:
                partial.write_bytes(render(after.values(), header).encode())


def render(entries: Iterable[Entry], header: dict[str, Any]) -> str:
    notes = {}

    def cell(value: Any) -> Any:
        if isinstance(value, dict):
            note = json.dumps(value, sort_keys=True)
            name = hashlib.sha256(note.encode()).hexdigest()[:8]
            notes[name] = note
            return name
        if isinstance(value, bool):
            return "full" if value else ""
        if isinstance(value, float):
            return "" if math.isnan(value) else f"{value:.6g}"
        return FORMULA.sub("'", " ".join(value.splitlines())) if isinstance(value, str) else value

    out = io.StringIO()
    out.write(f"# pdeduel {json.dumps({'format': FORMAT, **header})}\n{COLUMNS}\n")
    ordered = sorted(entries, key=lambda entry: entry.key)
    csv.writer(out, lineterminator="\n").writerows(
        [cell(getattr(e, name)) for name in TYPES] for e in ordered
    )
    return out.getvalue() + "\n" + "".join(f"# {name} {note}\n" for name, note in sorted(notes.items()))


def _damaged(where: object, cause: str) -> BadInput:
    return BadInput(
        f"{where} cannot be read: {cause}. Repair it, restore it with git, or delete it to start anew"
    )
