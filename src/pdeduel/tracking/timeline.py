"""Accuracy over commits, from recorded runs and from the baseline's own git log."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdeduel import git
from pdeduel.errors import BadInput
from pdeduel.results import KEY
from pdeduel.tracking import sheet
from pdeduel.tracking.baseline import BASELINE
from pdeduel.tracking.gate import limit

TEXT = ["problem", "solver", "variant", "status", "fingerprint"]
NUMBERS = ["rel_l2", "time_s", "ratio", "floor", "reference_error"]
COLUMNS = [
    *KEY,
    *("commit", "subject", "date", "dirty", "source", "status", "rel_l2", "time_s", "fingerprint"),
    *("stepped", "before", "since", "ancestor"),
]


class Page(NamedTuple):
    """The rows that one run, or one change of the baseline, added."""

    commit: str
    subject: str
    time: int
    dirty: bool
    source: str
    ran: float
    rows: list[str]


def history(root: Path = Path("reports")) -> pd.DataFrame:
    """A row for each case at each commit where it was run or accepted, oldest first.

    `stepped` is "worse" or "better" where the error moved beyond the case's tolerance from `before`, its
    value at `since`, the nearest clean ancestor that has one. `ancestor` is false for a commit that HEAD does
    not descend from: one on another branch, rebased away, or beyond a shallow clone.
    """
    graph = {commit.name: commit for commit in git.log(root, "HEAD", "--")}
    # A clock may run backwards between commits, but a child must still follow its parents.
    times = np.maximum.accumulate([commit.time for commit in graph.values()] or [0])
    places = {name: (int(times[index]), index) for index, name in enumerate(graph)}
    pages = sorted(
        (page for page in (*_accepted(root), *_recorded(root)) if page.rows),
        key=lambda page: (
            places.get(page.commit, (page.time, -1)),
            page.dirty and page.commit in graph,
            page.ran,
        ),
    )
    table = _table(pages)
    shallow = git.text(root, "rev-parse", "--is-shallow-repository") == "true"
    earlier, steps = _steps(table, pages, graph, shallow)
    table["stepped"] = np.array(["better", "", "worse"])[steps + 1]
    table["before"] = table["rel_l2"].reindex(earlier).to_numpy()
    table["since"] = table["commit"].reindex(earlier).fillna("").to_numpy()
    table["ancestor"] = table["commit"].isin(list(graph))
    return table[COLUMNS]


def _recorded(root: Path) -> Iterator[Page]:
    for path in (root / "history").glob("*.csv"):
        try:
            about, rows, _ = sheet.split(path.read_bytes(), path)
            yield Page(
                about["commit"], about["subject"], about["time"], about["dirty"], "run", about["ran"], rows
            )
        except (BadInput, KeyError):
            warnings.warn(f"{path} cannot be read, and is left out of the history", stacklevel=2)


def _accepted(root: Path) -> Iterator[Page]:
    """The rows that each commit brought into the baseline: the others say nothing about that commit."""
    path = root / BASELINE
    commits = git.log(root, "HEAD", "--", str(path.absolute()))
    seen: dict[str, set[str]] = {}
    for commit, content in zip(commits, git.versions(path, [commit.name for commit in commits]), strict=True):
        try:
            rows = sheet.split(content, path).rows if content else []
        except BadInput:  # Committed with a conflict in it, say. The commit that repaired it has the rows.
            rows = []
        seen[commit.name] = set(rows)
        added = seen[commit.name].difference(*(seen.get(parent, ()) for parent in commit.parents))
        yield Page(commit.name, commit.subject, commit.time, False, "accepted", 0, sorted(added))


def _table(pages: list[Page]) -> pd.DataFrame:
    """All rows through one call of the parser, with their pages' columns."""
    lines = [f"page,{sheet.COLUMNS}"]
    lines += [f"{index}," + f"\n{index},".join(page.rows) for index, page in enumerate(pages)]
    table = pd.read_csv(
        io.BytesIO("\n".join(lines).encode()),
        usecols=["page", "seed", *TEXT, *NUMBERS],
        dtype=dict.fromkeys(TEXT, "category"),
        keep_default_na=False,
        na_values={name: [""] for name in NUMBERS},
        low_memory=False,
    )
    for name in TEXT:
        table[name] = table[name].map(lambda text: text.removeprefix("'")).astype(str)
    for name in ["page", "seed", *NUMBERS]:
        table[name] = pd.to_numeric(table[name], errors="coerce")
    table = table[table["seed"].notna() & (table["status"] != "missing")].astype({"seed": int, "page": int})
    about = pd.DataFrame(pages, columns=list(Page._fields)).drop(columns="rows").astype({"dirty": bool})
    about["date"] = pd.to_datetime(about["time"].astype(int), unit="s", utc=True)
    return table.join(about, on="page").reset_index(drop=True)


def _steps(
    table: pd.DataFrame, pages: list[Page], graph: dict[str, git.Commit], shallow: bool
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the row that it is compared with (or −1), and its step: 1 worse, −1 better, or 0.

    A state holds each case's latest clean row, and is handed from parents to children. At a merge the side
    that stepped last wins, so that the step is blamed on the commit that made it and not on the merge.
    """
    case = table.groupby(KEY).ngroup().to_numpy()
    error, ratio, floor, uncertainty = (table[name].to_numpy(float) for name in ("rel_l2", *NUMBERS[2:]))
    statement, ok = pd.factorize(table["fingerprint"])[0], (table["status"] == "ok").to_numpy()
    dirty = table["dirty"].to_numpy()
    starts = np.searchsorted(table["page"].to_numpy(), np.arange(len(pages) + 1))
    earlier, steps = np.full(len(table), -1), np.zeros(len(table), dtype=int)
    last_step = np.full(len(table) + 1, -1)  # The spare last place answers for row −1.
    blank = np.full(case.max(initial=-1) + 1, -1)

    def advance(state: np.ndarray, index: int) -> np.ndarray:
        new = np.arange(starts[index], starts[index + 1])
        old = earlier[new] = state[case[new]]
        tolerance = ratio[new], floor[new], uncertainty[old]
        worse = (error[new] > limit(error[old], *tolerance)) | (ok[old] & ~ok[new])
        better = (error[old] > limit(error[new], *tolerance)) | (ok[new] & ~ok[old])
        comparable = (old >= 0) & ((statement[old] == statement[new]) | ~ok[new] | ~ok[old])
        steps[new] = comparable * (worse.astype(int) - better)
        last_step[new] = np.where(steps[new] != 0, new, last_step[old])
        if pages[index].dirty:  # It stands in only until the case has a clean row.
            new = new[(old < 0) | dirty[old]]
        state = state.copy()
        state[case[new]] = new
        return state

    waiting: dict[str, list[int]] = {}
    for index, page in enumerate(pages):
        waiting.setdefault(page.commit if page.commit in graph else "", []).append(index)
    strays = waiting.pop("", [])
    first = min((indices[0] for indices in waiting.values()), default=len(pages))
    state = blank
    for index in (index for index in strays if index < first):
        state = advance(state, index)
    origin = state if shallow else blank
    states: dict[str, np.ndarray] = {}
    after: dict[int, np.ndarray] = {}
    for name, commit in graph.items():
        state, *others = [states[parent] for parent in commit.parents] or [origin]
        for other in others:
            lead = last_step[other] - last_step[state]
            state = np.where((lead > 0) | ((lead == 0) & (other > state)), other, state)
        for index in waiting.get(name, []):
            state = after[index] = advance(state, index)
        states[name] = state
    for index in (index for index in strays if index > first):
        after[index] = advance(after[index - 1], index)
    return earlier, steps
