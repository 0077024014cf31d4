"""What each chart shows, as plain data. svg.py draws it for the page, and paper.py for print."""

import math
from dataclasses import dataclass, field, replace
from itertools import cycle

import numpy as np

from pdeduel.report.entries import Columns, Contest, Entry
from pdeduel.report.verdict import ACCURACIES, crossover
from pdeduel.report.wording import accuracy
from pdeduel.results import Results

DASHES = ((), (5, 2), (1, 2), (6, 2, 1, 2), (3, 3), (9, 3))
MOST_POINTS = 60  # of a curve against time or steps
MOST_LINES = 24
GREY = "#8a919c"
TERM_COLOURS = ("#3b4252", "#ee6677", "#228833", "#ccbb44", "#66ccee", "#aa3377", "#bbbbbb")  # no solver's


@dataclass(frozen=True, eq=False)
class Line:
    """`band` is the range over seeds, (2, n). Lines that share a label share a place in the legend."""

    label: str
    x: np.ndarray
    y: np.ndarray
    colour: str
    dash: tuple[int, ...] = ()
    band: np.ndarray | None = None
    dots: bool = False


@dataclass(frozen=True)
class Chart:
    """`floor` shades the errors below it; `marks` are labelled verticals; `ticks` replace those of x."""

    title: str
    xlabel: str
    ylabel: str
    lines: list[Line]
    logx: bool = True
    logy: bool = True
    floor: float = 0.0
    marks: dict[float, str] = field(default_factory=dict)
    ticks: dict[float, str] = field(default_factory=dict)
    note: str = ""


def error_label(contest: Contest) -> str:
    return "relative L2 error" + " (offset removed)" * contest.info["floating"]


def work_precision(contest: Contest) -> Chart:
    entries = sorted((e for e in contest.solved if e.values("rel_l2")), key=lambda entry: entry.best)
    shown = set(entries[:MOST_LINES])
    lines = [_over_seeds(entry) for entry in contest.solved if entry in shown]
    notes = [
        "Lines are medians over seeds, and bands their range." * any(line.band is not None for line in lines),
        f"The {MOST_LINES} most accurate of {len(entries)} contestants." * (len(entries) > MOST_LINES),
    ]
    axes = "solver time (s)", error_label(contest)
    return Chart("Error against time", *axes, lines, floor=_floor(contest), note=" ".join(notes).strip())


def convergence(contest: Contest) -> Chart:
    lines = []
    for entry in contest.solved[:MOST_LINES]:
        if math.isfinite(order := contest.order(entry)):
            rows = entry.typical.scored
            line = _line(entry, _thin(rows["dofs"]), _thin(rows["rel_l2"]), dots=True)
            lines.append(replace(line, label=f"{entry.name}: order {order:.1f}"))
    return Chart("Observed convergence", "unknowns", error_label(contest), lines, floor=_floor(contest))


def losses(entry: Entry) -> Chart:
    """Each loss term of the typical run. An energy can be negative, so its size is drawn."""
    run, lines = entry.typical, []
    for (term, history), colour in zip(run.info["losses"].items(), cycle(TERM_COLOURS), strict=False):
        values = np.array(history, dtype=float)[: len(run.rows["step"])]
        steps = run.rows["step"][: len(values)]
        steps = np.where(np.isnan(steps), np.arange(1, len(steps) + 1), steps)
        label = f"|{term}|" if (values < 0).any() else term
        lines.append(Line(label, _thin(steps), _thin(abs(values)), colour))
    title = f"Loss by term: {entry.name}" + f", seed {run.end['seed']}" * (len(entry.runs) > 1)
    return Chart(title, "step", "loss term", lines[:MOST_LINES], logx=False)


def profiles(results: Results, contest: Contest, entries: list[Entry]) -> list[Chart]:
    """Solutions and errors along a 1D domain. A floating problem shows its seeds, offsets and all."""
    arrays = results.arrays(contest.info["id"])
    if "x" not in arrays:
        return []
    x, reference = _thin(arrays["x"][:, 0], 200), _thin(arrays["reference"], 200)
    values, errors = [], []
    for entry in entries:
        for run in entry.solved[:5] if contest.info["floating"] else [entry.typical]:
            if (u := results.arrays(run.end["run"]).get("u")) is not None:
                values.append(_line(entry, x, u := _thin(u, 200)))
                error = abs(u - reference - np.nan_to_num(run.last["offset"]))
                errors.append(_line(entry, x, np.maximum(error, 1e-16 * np.fmax.reduce(abs(reference)))))
    if np.isfinite(reference).any():
        values.append(Line("reference", x, reference, GREY, DASHES[1]))
    shift = " − offset" * contest.info["floating"]
    return [
        Chart("Solution" + ", defined up to a constant" * bool(shift), "x", "u", values, False, False),
        Chart("Error", "x", f"|u − reference{shift}|", errors, logx=False),
    ]


def dimension_series(contests: list[Contest]) -> dict[str, list[Contest]]:
    """Instances of one problem that differ only in dimension and the parameter that sets it."""
    groups: dict[str, list[Contest]] = {}
    for contest in contests:
        groups.setdefault(contest.info["problem"], []).append(contest)
    series: dict[str, list[Contest]] = {}
    for problem, group in groups.items():
        dims = {contest.info["dim"] for contest in group}
        others = [
            key
            for key in group[0].info["parameters"]
            if len({(c.info["dim"], c.info["parameters"].get(key)) for c in group}) > len(dims)
        ]
        for contest in sorted(group, key=lambda c: c.info["dim"]):
            rest = "".join(f", {key}={contest.info['parameters'].get(key)}" for key in others)
            series.setdefault(problem + rest, []).append(contest)
    return {name: group for name, group in series.items() if len({c.info["dim"] for c in group}) > 1}


def against_dimension(series: list[Contest]) -> dict[float, Chart]:
    """For each accuracy that is reached more than once, the time to it against dimension."""
    charts = {}
    dims = np.array([contest.info["dim"] for contest in series], dtype=float)
    entries = {entry.name: entry for contest in series for entry in contest.solved}
    for target in ACCURACIES:
        times = {name: np.full((3, len(series)), np.nan) for name in entries}
        for i, contest in enumerate(series):
            for entry in [] if contest.at_floor(target) else contest.solved:
                if math.isfinite((timing := entry.timing(target)).median):
                    high = timing.high if math.isfinite(timing.high) else timing.median
                    times[entry.name][:, i] = timing.median, timing.low, high
        lines = [_line(entries[n], dims, t[0], t[1:], True) for n, t in times.items() if np.isfinite(t).any()]
        if sum(np.isfinite(line.y).sum() for line in lines) > 1:
            label = f"time to an error of {accuracy(target)}"
            chart = Chart(label.capitalize(), "dimension", f"{label} (s)", lines[:MOST_LINES], logx=False)
            charts[target] = replace(chart, ticks={d: f"{d:g}" for d in dims}, note=crossover(series, target))
    return charts


def _floor(contest: Contest) -> float:
    """An exact solution's floor is round-off, which is worth room on the axis only if somebody is at it."""
    met = any(contest.at_floor(entry.best) for entry in contest.solved)
    return contest.floor if met or contest.info["reference"] != "exact" else 0.0


def _line(
    entry: Entry, x: np.ndarray, y: np.ndarray, band: np.ndarray | None = None, dots: bool = False
) -> Line:
    return Line(entry.name, x, y, entry.colour, DASHES[entry.dash % len(DASHES)], band, dots)


def _over_seeds(entry: Entry) -> Line:
    """Error against time. A seed that has stopped keeps its last error until the slowest one stops."""
    curves = [run.scored for run in entry.solved if len(run.scored["rel_l2"])]
    if len(curves) == 1:
        rows = curves[0]
        return _line(entry, _thin(rows["time_s"]), _thin(rows["rel_l2"]), dots=all(rows["from_scratch"]))
    logs = [_log_curve(rows) for rows in curves]
    start, stop = np.median([t[0] for t, _ in logs]), max(t[-1] for t, _ in logs)
    times = np.linspace(start, stop, MOST_POINTS)
    errors = np.exp([np.interp(times, *curve) for curve in logs])
    return _line(entry, np.exp(times), np.median(errors, axis=0), np.array([errors.min(0), errors.max(0)]))


def _log_curve(rows: Columns) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(rows["time_s"], kind="stable")
    return np.log(np.maximum(rows["time_s"][order], 1e-9)), np.log(np.maximum(rows["rel_l2"][order], 1e-17))


def _thin(values: np.ndarray, most: int = MOST_POINTS) -> np.ndarray:
    """Evenly spaced values, with the first and the last."""
    return values[np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(int)]
