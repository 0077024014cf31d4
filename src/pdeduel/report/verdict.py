"""Who wins, and what a careful reader should be told. Every sentence is computed from the table."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pdeduel.errors import listing
from pdeduel.report.entries import Contest, Entry, Timing
from pdeduel.report.wording import accuracy, count, rounded, scientific, seconds

ACCURACIES = (1e-1, 1e-2, 1e-4, 1e-6, 1e-8)
LARGE = 1e-2  # an error that a small residual should not be allowed to hide
COLLAPSED = 0.5  # answering zero everywhere scores 1
STRONG = ("fem", "peer_ngsolve")  # adaptive or hp: strong whatever order they are seen to have
HIGH_ORDER = 3.5


@dataclass(frozen=True)
class Race:
    """The race to one accuracy.

    `leaders` is the fastest contestant and all within the spread of it. `family` is theirs if they share one,
    "tie" if they do not, and empty if nobody is ranked. `lines` tell what the other families needed.
    """

    target: float
    lines: list[str]
    leaders: tuple[Entry, ...] = ()
    time: float = math.nan
    family: str = ""

    @property
    def named(self) -> list[Entry]:
        """Two leaders at most: the fastest, and the next from another family if there is one."""
        rest = sorted(self.leaders[1:], key=lambda entry: entry.family == self.leaders[0].family)
        return [*self.leaders[:1], *rest[:1]]


def race(contest: Contest, target: float) -> Race:
    if not any(entry.values("rel_l2") for entry in contest.entries):
        return Race(target, ["not scored"])
    if contest.at_floor(target):
        return Race(target, ["at the reference's floor"])
    times = {entry: entry.timing(target) for entry in contest.solved}
    ranked = sorted(times, key=lambda entry: (times[entry].median, entry.best))
    first = times[ranked[0]]
    if math.isinf(first.median):
        return Race(target, ["nobody reaches it"])
    leaders = tuple(e for e in ranked if math.isfinite(times[e].median) and times[e].low <= first.high)
    families = {entry.family for entry in leaders}
    rivals = {entry.family: entry for entry in reversed(ranked) if entry.family not in families}
    if len(families) > 1:
        lines = ["too close to call"]
    elif not rivals and len(leaders) < len(ranked):  # one family only: its runner-up is the rival
        rivals, lines = {"": next(entry for entry in ranked if entry not in leaders)}, []
    else:
        lines = []
    lines += [_behind(contest, entry, times[entry], first) for entry in ranked if entry in rivals.values()]
    return Race(target, lines, leaders, first.median, ranked[0].family if len(families) == 1 else "tie")


def _behind(contest: Contest, entry: Entry, timing: Timing, first: Timing) -> str:
    if math.isfinite(timing.median):
        factor = f"{rounded(timing.median / first.median)}× " if first.median else ""
        return f"{factor}sooner than {entry.name} ({seconds(timing.median)})"
    if math.isinf(entry.best):
        return f"{entry.name} has no result on half of its seeds or more"
    return f"{entry.name} gets only to {scientific(entry.best)}"


def headline(contests: list[Contest], races: list[list[Race]]) -> str:
    """The score over all problems and accuracies, counting only problems on which families meet."""
    score = Counter(
        one.family
        for contest, row in zip(contests, races, strict=True)
        if len({entry.family for entry in contest.solved}) > 1
        for one in row
        if one.family
    )
    if not score:
        return "No race here has solvers of two families in it, so neither family wins."
    total, ties = score.total(), score.pop("tie", 0)
    parts = [f"a {family} solver is first in {wins}" for family, wins in score.most_common()]
    parts += [f"{ties} {'is' if ties == 1 else 'are'} too close to call"] * (ties > 0)
    return f"Of {count(total, 'race')} to an accuracy, {'; '.join(parts)}."


def summary(contest: Contest) -> str:
    """The most accurate contestant, and the race to the best accuracy that two families reach."""
    scored = sorted((e for e in contest.solved if math.isfinite(e.best)), key=lambda entry: entry.best)
    if not scored:
        return "No errors were measured." if contest.solved else "No solver gave a solution."
    top = scored[0]
    if floored := [entry.name for entry in scored if contest.at_floor(entry.best)]:
        text = f"At the reference's floor ({scientific(contest.floor)}), and not ranked: {listing(floored)}."
    else:
        text = f"The least error is {scientific(top.best)}, by {top.name}."
    if rival := next((entry for entry in scored if entry.family != top.family), None):
        target = max(rival.best, math.nextafter(contest.floor, math.inf))
        met = race(contest, target)
        who = " and ".join(entry.name for entry in met.named)
        verb = "takes" if len(met.leaders) == 1 else "take about"
        text += (
            f" To {scientific(target)}, the best at which two families can be compared, "
            f"{who} {verb} {seconds(met.time)}: "
            f"{'; '.join(met.lines)}."
        )
    return text


@dataclass(frozen=True)
class Caution:
    """`label` flags the problem on the first screen; `text` explains it in the problem's section."""

    label: str
    text: str


def cautions(contest: Contest) -> list[Caution]:
    checks = (_floating, _collapsed, _hidden_error, _weak_baseline, _broken)
    return [caution for check in checks for caution in check(contest)]


def _floating(contest: Contest) -> Iterator[Caution]:
    if not contest.info["floating"]:
        return
    text = "This problem defines u only up to a constant. Errors are of the shape; the offset is given apart."
    offsets = {entry.name: values for entry in contest.solved if len(values := entry.values("offset")) > 1}
    spans = [f"{min(values):+.3g} to {max(values):+.3g} for {name}" for name, values in offsets.items()]
    text += (
        " No residual or loss term can see it" + f": over seeds it is {listing(spans, 3)}" * bool(spans) + "."
    )
    yield Caution("up to a constant", text)


def _collapsed(contest: Contest) -> Iterator[Caution]:
    for entry in contest.solved:
        if (error := entry.median("rel_l2")) >= COLLAPSED:
            text = f"{entry.name} has collapsed: its error is {scientific(error)}, where u = 0 would score 1."
            kin = min((e for e in contest.solved if e.solver == entry.solver), key=lambda e: e.best)
            if kin is not entry and kin.best < COLLAPSED:
                text += f" With other settings, as {kin.name}, it reaches {scientific(kin.best)}."
            yield Caution(f"{entry.name} collapses", text)


def _hidden_error(contest: Contest) -> Iterator[Caution]:
    """A residual has units, so small is relative: to the error, to its peak, or to a better solution's."""
    lasts = {entry: entry.typical.last for entry in contest.solved}
    strong = [last for last in lasts.values() if last["residual_kind"] == "strong"]
    for entry, last in lasts.items():
        error, residual = last["rel_l2"], last["residual"]
        if not error >= LARGE or contest.at_floor(error) or math.isnan(residual):
            continue
        scales = [error]
        if last["residual_kind"] == "strong":
            scales += [np.nanmax(entry.typical.rows["residual"]) / 10]
            scales += [other["residual"] for other in strong if other["rel_l2"] <= error / 10]
        if residual <= max(scales) / 10:
            yield Caution(
                "residual hides error",
                f"{entry.name} has a small {last['residual_kind']} residual, {scientific(residual)}, "
                f"which hides a large error, {scientific(error)}.",
            )


def _weak_baseline(contest: Contest) -> Iterator[Caution]:
    classical = [entry for entry in contest.solved if entry.family == "classical"]
    if len(classical) == len(contest.solved):
        return
    if any(entry.solver in STRONG or contest.order(entry) >= HIGH_ORDER for entry in classical):
        return
    ran = (
        f"{listing(e.name for e in classical)} showed no high order" if classical else "none gave a solution"
    )
    cure = contest.info["dim"] <= 3 and all(entry.solver != STRONG[0] for entry in contest.entries)
    yield Caution(
        "no strong classical baseline",
        f"This comparison lacks a strong classical baseline: {ran}."
        + f" Add --solver {STRONG[0]} before claiming a win." * cure,
    )


def _broken(contest: Contest) -> Iterator[Caution]:
    bad = {e: [run for run in e.runs if run.end["status"] in ("failed", "timeout")] for e in contest.entries}
    if names := [
        f"{e.name} in {len(runs)} of {count(len(e.runs), 'run')}" for e, runs in bad.items() if runs
    ]:
        kept = " Solutions yielded before that still count." * any(
            r.last for runs in bad.values() for r in runs
        )
        yield Caution("failed runs", f"Failed or timed out: {listing(names)}.{kept}")


def crossover(series: list[Contest], target: float) -> str:
    """Which family is first in which dimension, for instances of a problem that differ in dimension."""
    dims: dict[str, list[str]] = {}
    for contest in series:
        dims.setdefault(race(contest, target).family, []).append(f"{contest.info['dim']}D")
    words = {"": "nobody is ranked", "tie": "it is too close to call"}
    parts = [f"{words.get(f, f'a {f} solver is first')} in {', '.join(d)}" for f, d in dims.items()]
    return f"To an error of {accuracy(target)}, {'; '.join(parts)}."
