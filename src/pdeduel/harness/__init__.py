"""The harness owns the clock and the scoring: it plans cases, runs them, and stores what they yield."""

from pdeduel.harness.clock import Clock
from pdeduel.harness.planning import Case, plan
from pdeduel.harness.running import Run, run_case
from pdeduel.harness.store import collect

__all__ = ["Case", "Clock", "Run", "collect", "plan", "run_case"]
