"""An optimiser that also chooses the network: a wide, shallow one while that pays, and then a deep one.

The residuals are linear in the last layer, so one Gauss–Newton step on that layer alone lands on its
minimum. With enough random sine units under it, that resolves a smooth u to round-off. Peaks, fronts and
corners need units that move, and so Levenberg–Marquardt on all the weights of a deep network.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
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

BEYOND_DEEP = 1e-11  # a loss that the deep network does not reach in its steps
MARGIN = 2  # at equal loss the wide network is the more accurate, since its residual oscillates faster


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

    steps: int = 500
    widest: int = 3000

    @torch.no_grad()
    def __call__(self, model: Model, objective: Objective) -> Steps:
        assert isinstance(objective, Sampled)
        deep, loss = model.net, objective.loss
        widest = max(min(self.widest, 600 * model.domain.dim**3) // model.outputs, 4)
        record: list[Candidate] = []
        for width, new in _widening(model, objective, widest):
            record.append(best := min([new, *record[-1:]], key=lambda candidate: candidate.loss))
            model.net = best.net
            yield best.terms
            if best.loss < 100 * floor(model):
                return f"{ROUND_OFF}, from solving for the last layer alone"
            if len(record) == self.steps:
                return None
            flat = len(record) > 4 and best.loss > record[-5].loss / 4
            if flat and (width > widest / 4 or best.loss < 1e-18):
                break
        if best.loss < BEYOND_DEEP:
            return "stalled: solved for the last layer of the widest network worth trying"
        model.net = deep
        objective.resize(loss.points, loss.boundary_points)
        reason = yield from _race(model, objective, best, self.steps - len(record))
        if objective.redraw() < best.loss / MARGIN:
            return reason
        model.net = best.net
        objective.resize(loss.points, loss.boundary_points)
        return "stalled: a deep network did no better than solving for the last layer of a wide one"


def _widening(model: Model, objective: Sampled, widest: int) -> Iterator[tuple[int, Candidate]]:
    """At each width, try the frequency that the last width suggests, and one to the side of it."""
    dim, narrowest = model.domain.dim, min(16, widest)
    frequency, sideways = 4 / dim**1.25, 1.5
    for width in np.geomspace(narrowest, widest, round(math.log(widest / narrowest, 1.5)) + 1).round():
        objective.resize(*points_for(int(width) * model.outputs, dim))
        losses = []
        for trial in (frequency, frequency * sideways):
            model.net = _sine_layer(model, int(width), trial, objective.rng)
            solved = least_squares(objective.residuals.last_columns(), objective.residuals.data)
            nn.utils.vector_to_parameters(solved, model.weights[-2:])
            candidate = Candidate(model.net, objective.validate())
            losses.append(candidate.loss)
            yield width, candidate
        if losses[1] < losses[0]:
            frequency *= sideways
        else:
            sideways = 1 / sideways
        frequency *= 1.5 ** (1 / dim)


def _race(model: Model, objective: Sampled, rival: Candidate, most: int) -> Steps:
    """Train the model's network, showing the rival until it is passed, unless it never will be."""
    deep, steps, record = model.net, LevenbergMarquardt(most)(model, objective), [math.inf]
    while record[-1] < rival.loss / MARGIN or _projected(record, most) < rival.loss / (3 * MARGIN):
        try:
            terms = next(steps)
        except StopIteration as stop:
            return stop.value
        record.append(min(record[-1], total(terms)))
        if total(terms) > rival.loss / MARGIN:
            model.net, terms = rival.net, rival.terms
        yield terms
        model.net = deep
    return "stalled: the loss falls too slowly"


def _projected(record: list[float], steps: int) -> float:
    """Where the loss would end, falling as a power of the steps as it has been; 0 at first."""
    done = len(record) - 1
    return 0 if done < 96 else record[-1] * (record[-1] / record[done // 2]) ** math.log2(steps / done)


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
