"""The checks that every neural solver makes of its settings, before anything is trained."""

from __future__ import annotations

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from pdeduel.errors import BadInput, unknown
from pdeduel.neural.mlp import ACTIVATIONS
from pdeduel.neural.model import DTYPES, find_device

_COUNTS = ("hidden", "steps", "points", "boundary_points", "cells", "extra", "batch", "divisions")
_SIZES = ("gain", "penalty", "rate", "boundary_weight")


def check_settings(solver: Any, **choices: Collection[str]) -> None:
    """Check a dataclass's fields by their names. `choices` lists the words that further ones may be."""
    choices |= {"activation": ACTIVATIONS, "dtype": DTYPES}
    given = [(name, value) for name, value in vars(solver).items() if name != "hidden"]
    given += [("hidden", width) for width in widths(solver.hidden)] if hasattr(solver, "hidden") else []
    for name, value in given:
        if value is None and getattr(type(solver), name, None) is None:  # it follows from the problem
            continue
        if name in _COUNTS and not (isinstance(value, Integral) and int(value) >= (name != "extra")):
            raise BadInput(f"{name}: {value!r} is not a positive whole number")
        if name in _SIZES and not (isinstance(value, Real) and 0 < float(value) < math.inf):
            raise BadInput(f"{name}: {value!r} is not a positive number")
        if name in choices and not callable(value) and str(value) not in choices[name]:
            raise BadInput(unknown(name, str(value), choices[name]))
    find_device(solver.device)


def widths(hidden: Any) -> tuple[int, ...]:
    """One number stands for one layer."""
    return tuple(hidden) if isinstance(hidden, tuple | list) and hidden else (hidden,)
