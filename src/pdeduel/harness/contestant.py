"""A solver with its settings: found, loaded and described."""

from __future__ import annotations

import dataclasses
import json
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from pdeduel import catalog
from pdeduel.errors import BadInput, unknown
from pdeduel.harness.environment import digest, file_digest
from pdeduel.solver import Solver


@dataclass(frozen=True)
class Description:
    """What can be said of a solver without running it. The defaults are those of a bare function."""

    family: str = "neural"
    seeded: bool = True
    about: str = ""
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Contestant:
    """A solver file, or a solver object, and the settings to replace in it."""

    name: str
    source: Path | Solver
    changes: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, solver: str | Path | Solver, name: str | None = None) -> Contestant:
        if isinstance(solver, str | Path):
            path = catalog.find("solver", solver)
            return cls(name or path.stem, path)
        if not callable(solver):
            raise BadInput(f"a solver is a name, a path or a callable, not {solver!r}")
        return cls(name or str(getattr(solver, "__name__", type(solver).__name__)), solver)

    @property
    def own_file(self) -> Path | None:
        """The file, unless it is a built-in one."""
        mine = isinstance(self.source, Path) and self.source.parent != catalog.built_in("solver")
        return self.source if mine and isinstance(self.source, Path) else None

    def load(self) -> Solver:
        solver: Any = self.source
        if isinstance(solver, Path):
            solver = getattr(_module(solver, file_digest(solver)), "solver", None)
            if not callable(solver) or isinstance(solver, type):
                raise BadInput(
                    f"{self.source}: define `solver`, a function or an object that takes (problem, seed)"
                )
        if not self.changes:
            return solver
        current = _settings(solver)
        for key in self.changes.keys() - current.keys():
            raise BadInput(f"{self.name}: {unknown('setting', key, current)}")
        changes = {
            key: _like(value, current[key], f"{self.name}.{key}") for key, value in self.changes.items()
        }
        try:
            return dataclasses.replace(solver, **changes)
        except BadInput as error:
            raise BadInput(f"{self.name}: {error}") from None

    def describe(self) -> Description:
        """Load the solver. A fault in its imports or set-up is left for its runs to report."""
        try:
            solver = self.load()
        except BadInput:
            raise
        except (Exception, SystemExit):
            return Description()
        family = getattr(solver, "family", "neural")
        if family not in ("classical", "neural", "hybrid"):
            raise BadInput(f'{self.name}: family must be "classical", "neural" or "hybrid", not {family!r}')
        source = self.source
        about = (_module(source, file_digest(source)) if isinstance(source, Path) else solver).__doc__
        settings = json.loads(json.dumps(_settings(solver), default=_readable, skipkeys=True))
        return Description(family, bool(getattr(solver, "seeded", True)), (about or "").strip(), settings)


@cache
def _module(path: Path, version: str) -> ModuleType:
    """Run a solver file, once for each `version` of its text. It can import what lies beside it or in the
    working directory, but that never shadows an installed package."""
    try:
        code = compile(path.read_bytes(), str(path), "exec", dont_inherit=True)
    except SyntaxError as error:
        raise BadInput(f"{path}, line {error.lineno}: {error.msg}") from None
    if path.parent != catalog.built_in("solver"):
        sys.path += [str(folder) for folder in (path.parent, Path.cwd()) if str(folder) not in sys.path]
    module = ModuleType(f"pdeduel_solver_{digest(str(path))}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    try:
        exec(code, module.__dict__)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    return module


def _settings(solver: Any) -> dict[str, Any]:
    if not dataclasses.is_dataclass(solver):
        return {}
    return {one.name: getattr(solver, one.name) for one in dataclasses.fields(solver) if one.init}


def _readable(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    return re.sub(r" at 0x[0-9a-f]+", "", getattr(value, "__qualname__", None) or repr(value))


def _like(value: Any, current: Any, place: str) -> Any:
    """A new value for a setting, as the same kind of thing as its present one."""
    number = isinstance(value, int | float) and not isinstance(value, bool)
    if isinstance(current, tuple):
        if not (number or isinstance(value, list | tuple)):
            raise BadInput(f"{place} takes a list, such as {list(current)}, not {value!r}")
        return (value,) if number else tuple(value)
    if type(current) in (int, float) and value is not None:
        if not number:
            raise BadInput(f"{place} takes a number, such as {current}, not {value!r}")
        return int(value) if type(current) is int and float(value).is_integer() else value
    for kind in (bool, str, Mapping):
        if isinstance(current, kind) and not isinstance(value, kind) and value is not None:
            raise BadInput(f"{place} takes a value like {_readable(current)}, not {value!r}")
    return value
