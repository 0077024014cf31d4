"""Numbers as the report writes them. A missing one is empty text."""

import math
import re

_EXPONENT = re.compile(r"e\+?(-?)0?")


def scientific(value: float) -> str:
    """Two digits: 3.4e-5, or 0.99 close to one."""
    if not math.isfinite(value):
        return ""
    if value == 0 or 0.1 <= abs(value) < 1000:
        return rounded(value)
    return _EXPONENT.sub(r"e\1", f"{value:.1e}")


def accuracy(value: float) -> str:
    """A target, with one digit: 1e-4."""
    return _EXPONENT.sub(r"e\1", f"{value:.0e}").removesuffix("e0")


def rounded(value: float) -> str:
    """Two digits and no exponent: 0.31, 12, 4,200."""
    return f"{float(f'{value:.2g}'):,.10g}"


def seconds(value: float) -> str:
    if not math.isfinite(value):
        return ""
    return f"{rounded(1000 * value)} ms" if value < 0.995 else f"{rounded(value)} s"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
