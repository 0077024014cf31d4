"""Numbers as the report writes them. A missing one is empty text."""

import math
import re


def scientific(value: float) -> str:
    """Two digits: 3.4e-5, or 0.99 close to one."""
    if not math.isfinite(value):
        return ""
    if value == 0 or 0.1 <= abs(value) < 10:
        return f"{value:.2g}"
    return re.sub(r"e\+?(-?)0?", r"e\1", f"{value:.1e}")


def accuracy(value: float) -> str:
    """A target, with no idle zero: 1e-4."""
    return scientific(value).replace(".0e", "e")


def rounded(value: float) -> str:
    """Two digits and no exponent: 0.31, 12, 4,200."""
    return f"{float(f'{value:.2g}'):,.10g}"


def seconds(value: float) -> str:
    if not math.isfinite(value):
        return ""
    return f"{rounded(1000 * value)} ms" if value < 0.995 else f"{rounded(value)} s"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
