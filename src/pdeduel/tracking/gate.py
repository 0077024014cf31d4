"""Did a case get worse? The rule, and the words that explain its verdict."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pdeduel.results import FLOOR
from pdeduel.tracking.entries import Entry

MACHINE = ("hardware", "device", "threads", "jobs")
FAILING = ("worse", "failed", "new skip", "vanished")


def limit(error: Any, ratio: Any, floor: Any, reference_error: Any) -> Any:
    """The largest error that is no worse than `error`. Takes numbers or arrays."""
    return ratio * error + floor + FLOOR * reference_error


@dataclass(frozen=True)
class Verdict:
    """`outcome` is in FAILING, or is same, better, new, changed, skipped, missing package or no reference."""

    outcome: str
    old: Entry | None
    new: Entry
    detail: str = ""

    @property
    def fails(self) -> bool:
        return self.outcome in FAILING

    @property
    def advice(self) -> str:
        """A large change of time, on like hardware. It never fails the gate."""
        old, new = self.old, self.new
        if old is None or self.outcome not in ("same", "better", "worse"):
            return ""
        if any(old.environment.get(name) != new.environment.get(name) for name in MACHINE):
            return ""
        short, long = sorted([old.time_s, new.time_s])
        if not (short > 0 and long > 1.5 * short + 0.1):
            return ""
        return f"{long / short:.1f}× {'slower' if new.time_s > old.time_s else 'faster'}"

    def explain(self) -> str:
        old, new = self.old, self.new
        lines = [f"{new.name}: {self.outcome}" + (f" ({self.detail})" if self.detail else "")]
        lines += [f"  {word}: {_describe(entry)}" for word, entry in (("was", old), ("now", new)) if entry]
        if old and new.status != "vanished":
            lines.append(f"  settings that differ: {_differences(old.settings, new.settings)}")
            lines.append(f"  libraries and machine: {_differences(old.environment, new.environment)}")
        return "\n".join(lines)


def judge(old: Entry | None, new: Entry) -> Verdict:
    """Use the new entry's tolerance and the old reference's uncertainty: no fault can raise that."""

    def verdict(outcome: str, detail: str = "") -> Verdict:
        return Verdict(outcome, old, new, detail)

    if new.status == "missing":
        return verdict("missing package")
    if new.status == "vanished":
        return verdict("vanished")
    if new.status not in ("ok", "skipped") or math.isinf(new.rel_l2):
        return verdict("failed")
    if old and old.status in ("ok", "skipped") and old.fingerprint != new.fingerprint:
        return verdict("changed", "the problem's statement differs, so the errors are not compared")
    if new.status == "skipped":
        return verdict("new skip" if old and old.status == "ok" else "skipped")
    if old is None or old.status != "ok" or math.isnan(old.rel_l2):
        return verdict("no reference" if math.isnan(new.rel_l2) else "new")
    if math.isnan(new.rel_l2):
        return verdict("failed", "it has no error to compare: NaN, or no reference")
    tolerance = new.ratio, new.floor, old.reference_error
    most = limit(old.rel_l2, *tolerance)
    if new.rel_l2 > most:
        return verdict("worse", f"error {new.rel_l2:.3e}, over the limit of {most:.3e}")
    if new.ladder and new.dofs > 1.25 * old.dofs > 0:
        dofs, errors = np.log(sorted(new.ladder)).T
        error = math.exp(np.interp(math.log(old.dofs), dofs, errors))
        if error > most:
            return verdict("worse", f"error {error:.3e} at the old {old.dofs:,} unknowns, over {most:.3e}")
    return verdict("better" if old.rel_l2 > limit(new.rel_l2, *tolerance) else "same")


def _describe(entry: Entry) -> str:
    if entry.status != "ok":
        return f"{entry.status}: {entry.reason}"
    work = f"{entry.dofs:,} unknowns, step {entry.step:,}"
    return f"error {entry.rel_l2:.3e} with {work}; stopped: {entry.reason or 'no reason given'}"


def _differences(old: dict[str, Any], new: dict[str, Any]) -> str:
    names = [name for name in sorted(old | new) if old.get(name) != new.get(name)]
    changes = (f"{name} {old.get(name, 'absent')} → {new.get(name, 'absent')}" for name in names)
    return "; ".join(changes) or "no difference"
