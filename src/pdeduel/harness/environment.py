"""What a result depends on besides its case: hardware, threads, libraries and the engine's own source."""

import hashlib
import json
import os
import platform
import sys
from functools import cache
from pathlib import Path
from typing import Any

import psutil

from pdeduel.errors import BadInput

_LIBRARIES = (
    "pdeduel numpy scipy torch scikit_fem pyamg pythoncdt shapely sympy pandas "
    "fenics_dolfinx ngsolve deepxde scimba"
)


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()[:20]


def file_digest(path: Path | str) -> str:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:20]
    except OSError:
        return ""


@cache
def engine_digest(parts: tuple[str, ...] = ("pde", "classical", "neural", "harness")) -> str:
    """A hash of the source that computes results."""
    package = Path(__file__).parents[1]
    files = [
        package / "solver.py",
        *(path for part in parts for path in sorted((package / part).rglob("*.py"))),
    ]
    return digest([file_digest(path) for path in files])


def installed() -> dict[str, str]:
    """Versions by distribution, read off folder names: far quicker than reading their metadata."""
    folders = [path for entry in reversed(sys.path) for path in Path(entry).glob("*.dist-info")]
    return {name.lower(): version for name, _, version in (path.stem.partition("-") for path in folders)}


def libraries() -> dict[str, str]:
    """The versions of Python and of the numerical libraries."""
    versions = installed()
    found = {name.replace("_", "-"): versions[name] for name in _LIBRARIES.split() if name in versions}
    return {"python": platform.python_version(), **found}


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads() -> int:
    """How many threads each solver gets: `PDEDUEL_THREADS`, or one."""
    value = os.environ.get("PDEDUEL_THREADS") or "1"
    if not value.isdecimal() or int(value) < 1:
        raise BadInput(f'PDEDUEL_THREADS must be a whole number from 1, not "{value}"')
    return int(value)


@cache
def hardware() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    memory = psutil.virtual_memory().total / 2**30
    processor = models[0] if models else platform.processor() or "unknown processor"
    return f"{processor}, {cores()} cores, {memory:.0f} GiB, {platform.system()} {platform.machine()}"
