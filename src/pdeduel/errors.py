"""The one error that users cause, and can cure."""

from collections.abc import Iterable
from difflib import get_close_matches


class BadInput(ValueError):
    """A file, name or option is wrong. The message names the place, the cause and the cure."""


def unknown(kind: str, word: str, options: Iterable[str]) -> str:
    """Say that `word` is not among `options`, and offer the nearest one, or else the first few."""
    names = list(options)
    folded = {name.lower(): name for name in names}
    if near := get_close_matches(word.lower(), folded, n=1):
        return f'no {kind} "{word}"; did you mean "{folded[near[0]]}"?'
    return f'no {kind} "{word}"; ' + (f"choose from {listing(names, 12)}" if names else "there are none")


def listing(names: Iterable[str], most: int = 6) -> str:
    """Join names with commas, cutting a long list short."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
