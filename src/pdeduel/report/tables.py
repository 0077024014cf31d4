"""What each table holds, as plain data for the page, LaTeX and Markdown alike."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pdeduel.errors import listing
from pdeduel.report.entries import Contest, Entry
from pdeduel.report.verdict import ACCURACIES, race
from pdeduel.report.wording import accuracy, count, scientific, seconds

MOST_PROBES = 12
UNFINISHED = ("failed", "timeout", "skipped")


@dataclass(frozen=True)
class Cell:
    """`value` sorts a number, and is None for text. `note` is small print; `colour` is a solver's."""

    text: str
    value: float | None = None
    note: str = ""
    best: bool = False
    colour: str = ""


@dataclass(frozen=True)
class Table:
    head: list[str]
    rows: list[list[Cell]]
    note: str = ""

    @classmethod
    def of(cls, columns: dict[str, list[Cell]], note: str = "") -> "Table":
        """A table of those columns that have anything in them."""
        kept = {name: cells for name, cells in columns.items() if any(cell.text for cell in cells)}
        return cls(list(kept), [list(row) for row in zip(*kept.values(), strict=True)], note)

    def only(self, *names: str) -> "Table":
        kept = [i for i, name in enumerate(self.head) if name in names]
        return Table([self.head[i] for i in kept], [[row[i] for i in kept] for row in self.rows], self.note)


def final_table(contest: Contest) -> Table:
    """Each contestant's last solution. Each kind of residual has its own column, to sort apart."""
    entries = contest.solved

    def column(name: str, show: Callable[[float], str] = scientific) -> list[Cell]:
        return [_number(entry.median(name), show) for entry in entries]

    def residuals(kind: str) -> list[Cell]:
        pairs = zip(entries, column("residual"), strict=True)
        return [c if e.typical.last["residual_kind"] == kind else _number(math.nan) for e, c in pairs]

    # In 1D and 2D the sampling error is worth a column only if it could move the second digit.
    least = 0 if contest.info["dim"] > 2 else 0.05
    sampled = any(entry.median("sampling_error") > least * entry.median("rel_l2") for entry in entries)
    notes = {
        "Medians over seeds, with their range.": any(len(entry.runs) > 1 for entry in entries),
        "u is defined only up to a constant: errors are of the shape, with the offset apart.": (
            contest.info["floating"]
        ),
        f"Errors up to {scientific(contest.floor)} are at the reference's floor, and not ranked.": any(
            contest.at_floor(entry.median("rel_l2")) for entry in entries
        ),
        "Errors are estimated from sample points; the sampling error is that of rel. L2.": sampled,
    }
    columns = {
        "solver": [_name(entry) for entry in entries],
        "rel. L2": _errors(contest),
        "sampling error": column("sampling_error") if sampled else [],
        "offset": [_ranged(entry, "offset", lambda value: f"{value:+.3g}") for entry in entries],
        "rel. H1": column("rel_h1"),
        "max error": column("max_error"),
        "boundary": column("boundary_error"),
        "strong residual": residuals("strong"),
        "algebraic residual": residuals("algebraic"),
        "order": [_number(contest.order(entry), lambda value: f"{value:.1f}") for entry in entries],
        "unknowns": column("dofs", lambda value: f"{value:,.0f}"),
        "solve": column("time_s", seconds),
        "evaluate": column("eval_s", seconds),
    }
    return Table.of(columns, " ".join(text for text, holds in notes.items() if holds))


def times_table(contest: Contest) -> Table:
    """Every contestant's time to each accuracy. Bold is a clear winner."""
    columns = {"solver": [_name(entry) for entry in contest.solved]}
    for target in ACCURACIES:
        if leaders := race(contest, target).leaders:
            columns[f"to {accuracy(target)}"] = [_time(e, target, leaders == (e,)) for e in contest.solved]
    note = (
        "Solver time to each relative L2 error. Bold is first by more than the spread; a dash, not reached."
    )
    note += " u is defined only up to a constant, which is taken out." * contest.info["floating"]
    return Table.of(columns if len(columns) > 1 else {}, note)


def probes_table(contest: Contest) -> Table:
    """Published values beside the reference's and each contestant's, with the difference in small print."""
    probes = contest.info["probes"][:MOST_PROBES]
    published = np.array([probe["value"] for probe in probes], dtype=float)
    sources = [(Cell("reference"), np.array([probe.get("reference") for probe in probes], dtype=float))]
    for entry in contest.solved:
        values = np.array(entry.typical.info["probes"][:MOST_PROBES], dtype=float)
        sources.append(
            (Cell(entry.name, colour=entry.colour), values - np.nan_to_num(entry.typical.last["offset"]))
        )
    rows = [[Cell("published"), *(_number(value, lambda v: f"{v:.14g}") for value in published)]]
    for name, values in sources:
        if len(values) == len(probes) and np.isfinite(values).any():
            cells = [_number(value, lambda v: f"{v:.10g}") for value in values]
            notes = [f"off by {scientific(d)}" * math.isfinite(d) for d in abs(values - published).tolist()]
            rows.append([name, *(replace(cell, note=n) for cell, n in zip(cells, notes, strict=True))])
    head = [f"u({', '.join(f'{x:g}' for x in probe['at'])})" for probe in probes]
    note = "Offsets are removed: u is defined only up to a constant. " * contest.info["floating"]
    note += f"The first {MOST_PROBES} points." * (len(contest.info["probes"]) > MOST_PROBES)
    return Table(["", *head], rows if probes else [], note)


def stops_table(contests: list[Contest], statuses: tuple[str, ...]) -> Table:
    """Why runs with these statuses ended. Seeds that ended alike share a row."""
    rows = []
    for contest in contests:
        for entry in contest.entries:
            seeds: dict[tuple[str, str], list[str]] = {}
            for run in entry.runs:
                if run.end["status"] in statuses:
                    seeds.setdefault((run.end["status"], run.end["reason"]), []).append(str(run.end["seed"]))
            for (status, reason), group in seeds.items():
                name = Cell(entry.name, colour=entry.colour)
                rows.append([Cell(contest.name), name, Cell(listing(group)), Cell(status), Cell(reason)])
    return Table(["problem", "solver", "seeds", "status", "reason"], rows)


def _name(entry: Entry) -> Cell:
    bad = sum(run.end["status"] != "ok" for run in entry.runs)
    notes = [count(len(entry.runs), "seed")] * (len(entry.runs) > 1) + [f"{bad} unfinished"] * (bad > 0)
    return Cell(entry.name, note=", ".join(notes), colour=entry.colour)


def _number(value: float, show: Callable[[float], str] = scientific) -> Cell:
    return Cell(show(value) if math.isfinite(value) else "", value)


def _ranged(entry: Entry, column: str, show: Callable[[float], str] = scientific) -> Cell:
    values = entry.values(column)
    note = f"{show(min(values))} to {show(max(values))}" if len(values) > 1 else ""
    return replace(_number(entry.median(column), show), note=note)


def _errors(contest: Contest) -> list[Cell]:
    """Errors at the floor sort as equals. The least is bold if seeds and sampling leave no doubt of it."""
    cells, ranges = [], {}
    for i, entry in enumerate(contest.solved):
        cell = _ranged(entry, "rel_l2")
        floored = contest.at_floor(entry.median("rel_l2"))
        cells.append(replace(cell, value=contest.floor, note="at the floor") if floored else cell)
        if errors := entry.values("rel_l2"):
            doubt = 2 * max(entry.values("sampling_error"), default=0)
            ranges[i] = min(errors) - doubt, max(errors) + doubt
    if len(ranges) > 1:
        first, second = sorted(ranges, key=lambda i: ranges[i])[:2]
        if ranges[first][1] < ranges[second][0] and not contest.at_floor(
            contest.solved[first].median("rel_l2")
        ):
            cells[first] = replace(cells[first], best=True)
    return cells


def _time(entry: Entry, target: float, best: bool) -> Cell:
    timing = entry.timing(target)
    note = f"{timing.reached} of {len(entry.runs)} seeds" * (0 < timing.reached < len(entry.runs))
    return Cell(seconds(timing.median) or "–", timing.median, note, best)
