"""The one training loop: a model, a loss and an optimiser in, solutions out."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from pdeduel.neural.model import Model
from pdeduel.pde import Problem
from pdeduel.solver import Solutions

Terms = Mapping[str, Tensor]

Network = Callable[[int, int], nn.Module]
"""Builds a network from its numbers of inputs and outputs."""

Objective = Callable[[], Terms]
"""The named, weighted terms whose sum is minimised. It may draw new points at every call."""

Loss = Callable[[Problem, Model, np.random.Generator], Objective]

Steps = Generator[Terms, None, str | None]
"""The terms, once for each step taken; the return value says why there are no more."""


class Optimiser(Protocol):
    """Changes `model.weights` in place, at most `steps` times."""

    @property
    def steps(self) -> int: ...

    def __call__(self, model: Model, objective: Objective) -> Steps: ...


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Let torch draw from a stream of its own, and leave the global one as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def train(
    problem: Problem, seed: int, build: Callable[[], Model], loss: Loss, optimiser: Optimiser
) -> Solutions:
    """Yield up to 40 solutions, spaced geometrically in steps, and always the last."""
    with seeded(seed):
        model = build()
        objective = loss(problem, model, np.random.default_rng(seed))
    due = set(np.geomspace(1, max(optimiser.steps, 1), 39).round())
    steps, step, shown = optimiser(model, objective), 0, -1
    while True:
        try:
            terms, step = next(steps), step + 1
        except StopIteration as stop:
            # An optimiser may go back to its best weights as it stops, so they are always shown.
            yield model.solution(max(step, shown + 1), _numbers(objective()))
            return stop.value or f"took all {step:,} steps"
        if step in due and step < optimiser.steps:
            yield model.solution(shown := step, _numbers(terms))


def total(terms: Terms) -> float:
    return sum(float(term.detach()) for term in terms.values())


def _numbers(terms: Terms) -> dict[str, float]:
    numbers = {name: float(term.detach()) for name, term in terms.items()}
    for name, number in numbers.items():
        if not math.isfinite(number):
            raise FloatingPointError(f'training diverged: the loss term "{name}" is {number}')
    return numbers
