"""Sweeps of parameters and settings, and the names that they give to variants."""

import itertools
import json
import math
from collections.abc import Mapping
from typing import Any

from pdeduel.errors import BadInput, unknown

MAX_CASES = 100_000
Changes = dict[str, Any]


def combinations(settings: Mapping[str, Any], names: list[str]) -> dict[str, list[Changes]]:
    """For each problem or solver, every combination of the values that it is given."""
    options: dict[str, dict[str, list[Any]]] = {name: {} for name in names}
    for target, values in settings.items():
        owners = [name for name in names if target.startswith(f"{name}.")]
        if len(owners) > len(set(owners)):
            raise BadInput(f'"{owners[0]}" names both a problem and a solver; rename one to set {target}')
        if not owners:
            cause = unknown("problem or solver in this run called", target.partition(".")[0], names)
            raise BadInput(
                f"{target}: {cause}" if "." in target else f"{target}: write NAME.KEY, as in koch.level"
            )
        name = max(owners, key=len)
        values = list(values) if isinstance(values, list | range) else [values]
        if not values:
            raise BadInput(f"{target}: give at least one value")
        options[name][target.removeprefix(f"{name}.")] = list(
            {repr(value): value for value in values}.values()
        )
    if any(math.prod(map(len, keys.values())) > MAX_CASES for keys in options.values()):
        raise BadInput(f"those settings make more than the limit of {MAX_CASES:,} runs")
    return {
        name: [dict(zip(keys, values, strict=True)) for values in itertools.product(*keys.values())]
        for name, keys in options.items()
    }


def spelled(swept: Changes) -> list[str]:
    def text(value: Any) -> str:
        return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), default=str)

    return [f"{key}={text(value)}" for key, value in sorted(swept.items())]


def label(name: str, swept: Changes) -> str:
    return f"{name} ({', '.join(spelled(swept))})" if swept else name
