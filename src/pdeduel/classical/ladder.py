"""What the solvers share: their settings' checks, and the size at which a ladder ends."""

from __future__ import annotations

from typing import ClassVar

from pdeduel.errors import BadInput
from pdeduel.solver import Unsupported


class Classical:
    """A solver that uses no random numbers."""

    family: ClassVar[str] = "classical"
    seeded: ClassVar[bool] = False

    def _require(self, name: str, low: float, high: float, whole: bool = True) -> None:
        value, kind = getattr(self, name), "a whole number" if whole else "a number"
        if not (isinstance(value, int | float) and low <= value <= high and not (whole and value % 1)):
            raise BadInput(f"{name} must be {kind} from {low:,} to {high:,}, not {value!r}")
        if whole:  # so that 1e6 may be written for a count
            object.__setattr__(self, name, int(value))


def refuse_oversized(what: str, unknowns: float, bytes_each: float, gigabytes: float) -> None:
    """Skip, before anything is allocated, a discretisation that would take more than `gigabytes`."""
    if (needed := unknowns * bytes_each / 1e9) > gigabytes:
        raise Unsupported(
            f"{what} needs about {unknowns:.3g} unknowns and {needed:.3g} GB, "
            f"over the limit of {gigabytes:g} GB (the setting `gigabytes`)"
        )
