"""The results table and its folder: all that the report, the exports and the gate ever read."""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np
import pandas as pd

from pdeduel.errors import BadInput

FORMAT = 1
KEY = ["problem", "solver", "variant", "seed"]
FLOOR = 3  # errors within this factor of the reference's own are not ranked
METRICS = ["rel_l2", "rel_h1", "max_error", "boundary_error", "offset", "residual"]
COLUMNS = {
    **dict.fromkeys(["problem", "solver", "variant"], "str"),
    "seed": "int64",
    "family": "str",
    **dict.fromkeys(["step", "dofs"], "Int64"),
    **dict.fromkeys(["status", "reason"], "str"),
    **dict.fromkeys(["time_s", "eval_s", *METRICS], "float64"),
    "residual_kind": "str",
    **dict.fromkeys(["reference_error", "sampling_error", "time_spread"], "float64"),
    "from_scratch": "bool",
    **dict.fromkeys(["instance", "contestant", "run"], "str"),
}


class ProblemInfo(TypedDict):
    """One instance of a problem: a file, with any parameters that `--set` changed.

    Its arrays are `x` (n, d), the plotting points: a line in 1D, else a C-ordered grid of shape `grid` over
    the first two axes, with the others fixed; `inside` (n,); `reference` (n,), NaN outside, and everywhere
    for reference data; and in 2D the anticlockwise rings `outer`, `hole0`, … and `region0`, ….
    """

    id: str
    problem: str
    title: str
    source: str
    description: str
    parameters: dict[str, float | str]
    fingerprint: str
    dim: int
    domain: str
    statement: list[dict[str, str]]  # lines of `latex`, and of plain text that says `where`
    notes: list[str]
    floating: bool
    reference: str  # "exact", "data", "computed" or "none"
    reference_error: float | None
    probes: list[dict[str, Any]]  # `at`, the published `value`, and the `reference` there
    grid: list[int]


class RunInfo(TypedDict):
    """One run. Its array `u` (n,) is the final field at the instance's plotting points, NaN outside."""

    settings: dict[str, Any]
    about: str  # the solver file's docstring
    seeded: bool
    missing_package: bool
    budget: float | None
    device: str
    threads: int
    jobs: int
    hardware: str
    losses: dict[str, list[float | None]]  # each term, at each row of the run
    probes: list[float]  # the final u at the instance's probes
    traceback: NotRequired[str]


class Meta(TypedDict):
    created: str  # ISO 8601, UTC
    commit: str | None
    dirty: bool
    libraries: dict[str, str]
    hardware: str
    notes: list[str]  # what the harness noticed across runs, such as seeds that all agree
    suite: NotRequired[list[dict[str, Any]]]  # from the pytest plugin: each case, its test and its tolerance


@dataclass(frozen=True, eq=False)
class Results:
    """`table` has a row for each solution yielded, in order, and one for a run that yielded none.

    The last row of a run carries its `reason`. If the run failed, was skipped or timed out, that row has the
    `status` and no metrics, and earlier rows stay "ok". `instance` and `contestant` are the problem's and the
    solver's names with their share of the `variant`, as in "koch (level=4)". `problems` is keyed by
    `instance`, and `runs` by `run`. A solver that uses no seed has seed 0.
    """

    table: pd.DataFrame
    meta: Meta
    problems: dict[str, ProblemInfo]
    runs: dict[str, RunInfo]
    folder: Path

    @property
    def final(self) -> pd.DataFrame:
        """The last row of each run."""
        return self.table.drop_duplicates(KEY, keep="last")

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        """The arrays of a `run`, or of a problem's `id`; none if the run left none."""
        path = record_path(self.folder, name)
        return read_record(path)[1] if path.exists() else {}

    def save(self) -> None:
        """Write results.json, which is read back, and results.csv, which is for people and their programs."""
        rows = self.table.astype(object).where(self.table.notna(), None).to_dict("list")
        whole = {
            "format": FORMAT,
            "meta": self.meta,
            "problems": self.problems,
            "runs": self.runs,
            "table": rows,
        }
        with replacing(self.folder / "results.json") as path:
            path.write_text(json.dumps(whole), encoding="utf-8")
        with replacing(self.folder / "results.csv") as path:
            spreadsheet_safe(self.table).to_csv(path, index=False)

    @classmethod
    def load(cls, folder: Path) -> Results:
        path = folder / "results.json"
        try:
            whole = json.loads(path.read_text(encoding="utf-8"))
            if whole["format"] > FORMAT:
                raise BadInput(
                    f"{path} has format {whole['format']}, from a newer pdeduel; upgrade to read it"
                )
            return cls(make_table(whole["table"]), whole["meta"], whole["problems"], whole["runs"], folder)
        except OSError:
            raise BadInput(f"no results in {folder}: `pdeduel run` or the pytest suite writes them") from None
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
            raise BadInput(
                f"{path} is damaged or is not pdeduel's; run the command that made it again"
            ) from None


def make_table(rows: Any) -> pd.DataFrame:
    """Rows or columns as a table with every column and its type. Absent text is empty."""
    table = pd.DataFrame(rows).reindex(columns=list(COLUMNS))
    for name, kind in COLUMNS.items():
        if kind in ("str", "bool"):
            table[name] = (
                table[name].astype(object).where(table[name].notna(), "" if kind == "str" else False)
            )
    return table.astype(COLUMNS)


def spreadsheet_safe(table: pd.DataFrame) -> pd.DataFrame:
    """The table with an apostrophe before any text that a spreadsheet would take for a formula."""
    text = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
    return table.assign(
        **{str(name): table[name].replace(r"^([=+\-@\t\r])", r"'\1", regex=True) for name in text}
    )


def record_path(folder: Path, name: str) -> Path:
    return folder / "store" / f"{name}.npz"


def write_record(path: Path, record: Any, arrays: dict[str, np.ndarray]) -> None:
    """Store JSON and plain arrays as one file, all at once or not at all."""
    text = np.frombuffer(json.dumps({"format": FORMAT, "record": record}).encode(), dtype=np.uint8)
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, record=text, **arrays)


def read_record(path: Path) -> tuple[Any, dict[str, np.ndarray]]:
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    return json.loads(arrays.pop("record").tobytes())["record"], arrays


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once it has been written whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        yield partial
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)
