"""From names and options to the list of cases. Everything is checked here, before anything is solved."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pdeduel import catalog
from pdeduel.errors import BadInput
from pdeduel.harness.contestant import Contestant, Description
from pdeduel.harness.environment import threads
from pdeduel.pde import Problem, check, read_problem
from pdeduel.solver import Solver
from pdeduel.sweeps import MAX_CASES, Changes, combinations, label, spelled

ProblemLike = str | Path | Problem
SolverLike = str | Path | Solver


@dataclass(frozen=True, eq=False)
class Case:
    """One solver on one problem with one seed. The `swept` values are those that `--set` gave each."""

    problem: Problem
    notes: list[str]
    problem_swept: Changes
    solver: Contestant
    description: Description
    solver_swept: Changes
    seed: int
    budget: float | None
    reference: bool

    @property
    def key(self) -> tuple[str, str, str, int]:
        """Problem, solver, variant and seed."""
        sides = ((self.problem.name, self.problem_swept), (self.solver.name, self.solver_swept))
        variant = "; ".join(f"{name}.{change}" for name, swept in sides for change in spelled(swept))
        return self.problem.name, self.solver.name, variant, self.seed

    @property
    def instance(self) -> str:
        return label(self.problem.name, self.problem_swept)

    @property
    def contestant(self) -> str:
        return label(self.solver.name, self.solver_swept)

    def __str__(self) -> str:
        return f"{self.instance} · {self.contestant}" + (f" · seed {self.seed}" * self.description.seeded)


def plan(
    problems: ProblemLike | Iterable[ProblemLike],
    solvers: SolverLike | Iterable[SolverLike] | Mapping[str, SolverLike],
    seeds: int | Iterable[int] = 1,
    settings: Mapping[str, Any] | None = None,
    budget: float | None = None,
    device: str | None = None,
    reference: bool = True,
    describe: Callable[[Contestant], Description] = Contestant.describe,
) -> list[Case]:
    """Every problem against every solver, for each combination of `settings` ({"koch.level": [4, 5]}).

    `describe` loads a solver, in this process unless another way is given.
    """
    threads()
    if budget is not None and not 0 < budget < math.inf:
        raise BadInput(f"the budget must be a positive number of seconds, not {budget}")
    if isinstance(seeds, int) and not 1 <= seeds <= MAX_CASES:
        raise BadInput(f"the number of seeds must be from 1 to {MAX_CASES:,}, not {seeds}")
    seeds = list(range(seeds)) if isinstance(seeds, int) else list(dict.fromkeys(map(int, seeds)))
    if min(seeds, default=-1) < 0:
        raise BadInput("give at least one seed, and none below zero")
    found = [one if isinstance(one, Problem) else catalog.find("problem", one) for one in _several(problems)]
    sources = _by_name(
        "problem", [(one.name if isinstance(one, Problem) else one.stem, one) for one in found]
    )
    if isinstance(solvers, Mapping):
        entered = [Contestant.of(solver, name) for name, solver in solvers.items()]
    else:
        entered = [Contestant.of(solver) for solver in _several(solvers)]
    entrants = _by_name("solver", [(one.name, one) for one in entered])
    sweeps = combinations(settings or {}, [*sources, *entrants])
    count = len(seeds) * math.prod(sum(len(sweeps[name]) for name in side) for side in (sources, entrants))
    if count > MAX_CASES:
        raise BadInput(f"that makes {count:,} runs; the limit is {MAX_CASES:,}")

    instances = []
    for name, source in sources.items():
        for swept in sweeps[name]:
            if isinstance(source, Problem) and swept:
                raise BadInput(
                    f"{name} is already built; define one problem for each value, under its own name"
                )
            problem = source if isinstance(source, Problem) else read_problem(source, swept)
            instances.append((problem, check(problem), swept))
    contestants = []
    for name, entrant in entrants.items():
        plain = describe(entrant)
        placed = {"device": device} if device and "device" in plain.settings else {}
        for swept in sweeps[name]:
            changed = replace(entrant, changes=placed | _nested(swept, plain.settings))
            contestants.append((changed, describe(changed) if changed.changes else plain, swept))
    if device not in (None, "cpu") and not any(one.changes.get("device") for one, _, _ in contestants):
        raise BadInput(f'none of these solvers has a device setting, so none would run on "{device}"')
    return [
        Case(*instance, *contestant, seed, budget, reference)
        for instance in instances
        for contestant in contestants
        for seed in (seeds if contestant[1].seeded else [0])
    ]


def _several(things: Any) -> list[Any]:
    return list(things) if isinstance(things, Iterable) and not isinstance(things, str) else [things]


def _by_name(kind: str, named: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, thing in named:
        if found.setdefault(name, thing) != thing:
            raise BadInput(f'two different {kind}s are called "{name}"; rename one')
    if not found:
        raise BadInput(f"give at least one {kind}")
    return found


def _nested(swept: Changes, current: Changes) -> Changes:
    """Turn {"weights.inlet": 10} into a change of one entry of the setting `weights`."""
    changes: Changes = {}
    for key, value in swept.items():
        setting, dot, entry = key.partition(".")
        present = changes.get(setting, current.get(setting)) or {}
        changes |= {setting: present | {entry: value}} if dot and isinstance(present, dict) else {key: value}
    return changes


def one_case(cases: list[Case]) -> Case:
    if len(cases) > 1:
        raise BadInput("`solve` takes one value for each setting; `run` sweeps several")
    return cases[0]
