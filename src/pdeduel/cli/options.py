"""Reading the values of `--set` and `--at`."""

import ast
import math
import re
from typing import Any

from pdeduel.errors import BadInput

_WORDS = {"true": True, "false": False, "none": None}


def parse_settings(options: list[str] | None) -> dict[str, list[Any]]:
    """{"koch.level": [4, 5]} from "koch.level=4,5". Commas inside brackets belong to one value."""
    settings: dict[str, list[Any]] = {}
    for option in options or []:
        target, _, text = option.partition("=")
        if not text.strip():
            raise BadInput(f'--set {option}: write NAME.KEY=V1,V2, as in "koch.level=4,5"')
        values, depth = [""], 0
        for piece in re.split(r"([,()\[\]{}])", text):
            depth += (piece in ("(", "[", "{")) - (piece in (")", "]", "}"))
            if piece == "," and depth == 0:
                values.append("")
            else:
                values[-1] += piece
        if depth or not all(value.strip() for value in values):
            raise BadInput(f"--set {option}: a bracket is unmatched, or a value is empty")
        settings.setdefault(target.strip(), []).extend(_value(value.strip()) for value in values)
    return settings


def _value(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return _WORDS.get(text.lower(), text)


def parse_point(text: str, dim: int) -> list[float]:
    try:
        point = [float(part) for part in text.strip("()[] ").split(",")]
    except ValueError:
        point = []
    if len(point) != dim or not all(map(math.isfinite, point)):
        example = ",".join(["0.5"] * dim)
        raise BadInput(
            f"--at={text}: a point of this problem is {dim} number{'s' * (dim > 1)}, as in --at={example}"
        )
    return point
