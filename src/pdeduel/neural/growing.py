"""An optimiser that also chooses the network: a wide, shallow one while that pays, and then a deep one.

The residuals are linear in the last layer, so one Gauss–Newton step on that layer alone lands on its
minimum. With enough random sine units under it, that resolves a smooth u to round-off. Peaks, fronts and
corners need units that move, and so Levenberg–Marquardt on all the weights of a deep network.
"""

from __future__ import annotations

import math
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from pdeduel.neural.collocation import Sampled, points_for
from pdeduel.neural.features import Features
from pdeduel.neural.least_squares import least_squares
from pdeduel.neural.marquardt import ROUND_OFF, LevenbergMarquardt, floor
from pdeduel.neural.mlp import MLP
from pdeduel.neural.model import Model
from pdeduel.neural.trainer import Objective, Steps, Terms, seeded, total


@dataclass(frozen=True)
class Candidate:
    """A network, and its terms on points that it was not fitted to."""

    net: nn.Module
    terms: Terms

    @property
    def loss(self) -> float:
        return total(self.terms)


@dataclass(frozen=True)
class Growing:
    """The model's own network is the deep one. Each step shows the best network so far."""

    steps: int = 800
    widest: int = 3000

    @torch.no_grad()
    def __call__(self, model: Model, objective: Objective) -> Steps:
        assert isinstance(objective, Sampled)
        deep, loss = model.net, objective.loss
        shallow, used, reason = yield from self._widen(model, objective)
        if reason or used == self.steps:
            return reason
        model.net = deep
        objective.resize(loss.points, loss.boundary_points)
        steps, record = LevenbergMarquardt(self.steps - used)(model, objective), [math.inf]
        while not _hopeless(record, self.steps - used, shallow.loss):
            try:
                terms = next(steps)
            except StopIteration as stop:
                reason = stop.value
                break
            record.append(min(record[-1], total(terms)))
            model.net, terms = (deep, terms) if total(terms) < shallow.loss else (shallow.net, shallow.terms)
            yield terms
            model.net = deep
        if objective.redraw() < shallow.loss:
            return reason
        model.net = shallow.net
        objective.resize(loss.points, loss.boundary_points)
        return "stalled: a deep network did no better than solving for the last layer of a wide one"

    def _widen(
        self, model: Model, objective: Sampled
    ) -> Generator[Terms, None, tuple[Candidate, int, str | None]]:
        """At each width, try the frequency that the last width suggests, and one to the side of it."""
        dim, heads = model.domain.dim, model.outputs
        widest = min(self.widest, 600 * dim**3) // heads
        widths = np.geomspace(min(16, widest), widest, max(round(math.log(widest / 16, 1.5)), 0) + 1).round()
        frequency, sideways = 4 / dim**1.25, 1.5
        best: Candidate | None = None
        record: list[float] = []
        for width in map(int, widths):
            objective.resize(*points_for(width * heads, dim))
            pair = []
            for trial in (frequency, frequency * sideways):
                model.net = _sine_layer(model, width, trial, objective.rng)
                solved = least_squares(objective.residuals.last_columns(), objective.residuals.data)
                nn.utils.vector_to_parameters(solved, model.weights[-2:])
                pair.append(new := Candidate(model.net, objective.validate()))
                best = new if best is None or new.loss < best.loss else best
                model.net = best.net
                record.append(best.loss)
                yield best.terms
                near = (
                    best.loss < 1e6 * floor(model) < 1e-12 and len(record) > 4 and best.loss > record[-5] / 10
                )
                if best.loss < floor(model) or near:
                    return best, len(record), f"{ROUND_OFF}, from solving for the last layer alone"
                if len(record) == self.steps:
                    return best, len(record), None
            if width * heads > widest * heads / 5 and len(record) > 4 and record[-1] > record[-5] / 4:
                break
            if pair[1].loss < pair[0].loss:
                frequency *= sideways
            else:
                sideways = 1 / sideways
            frequency *= 1.5 ** (1 / dim)
        assert best
        return best, len(record), None


def _sine_layer(model: Model, width: int, frequency: float, rng: np.random.Generator) -> nn.Module:
    """Units sin(w·z + φ), each of which reads one group of features. Most read the coordinates."""
    assert isinstance(model.features, Features)
    sizes = model.features.sizes
    local = min(0.1 * (len(sizes) - 1), 0.35)
    group = np.ceil((np.arange(width) / width - 1 + local) / (local or 1) * (len(sizes) - 1)).clip(0)
    reach = np.where(group == 0, frequency, math.sqrt(width) / 12)
    reads = group[:, None] == np.repeat(np.arange(len(sizes)), sizes)
    with seeded(0):
        net = MLP(sum(sizes), (width,), model.outputs, "sin").to(model.device, model.dtype)
    weight, bias, *_ = net.parameters()
    weight.copy_(model.tensor(rng.uniform(-1, 1, reads.shape) * reads * reach[:, None]))
    bias.copy_(model.tensor(rng.uniform(-np.pi, np.pi, width)))
    return net


def _hopeless(record: list[float], steps: int, rival: float) -> bool:
    """Whether the loss, falling as a power of the steps as it has been, would end above its rival's."""
    done = len(record) - 1
    return done >= 96 and record[-1] * (record[-1] / record[done // 2]) ** math.log2(steps / done) > rival
