"""An optimiser that also chooses the network: a wide, shallow one while that pays, and then a deep one.

The residuals are linear in the last layer, so one Gauss–Newton step on that layer alone lands on its
minimum. With enough random sine units under it, that resolves a smooth u to round-off. Peaks, fronts and
corners need units that move, and so Levenberg–Marquardt on all the weights of a deep network.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.linalg import block_diag
from torch import nn

from pdeduel.neural.collocation import Sampled, points_for
from pdeduel.neural.features import Features, corner_series, hole_series
from pdeduel.neural.marquardt import ROUND_OFF, LevenbergMarquardt, floor
from pdeduel.neural.mlp import MLP
from pdeduel.neural.model import JetFunction, Model
from pdeduel.neural.trainer import Objective, Steps, Terms, seeded, total

BEYOND_DEEP = 1e-11  # a loss that the deep network does not reach in its steps
MARGIN = 2  # at equal loss the wide network is the more accurate, since its residual oscillates faster


@dataclass(frozen=True)
class Candidate:
    """A network, and its terms on points that it was not fitted to."""

    net: nn.Module
    features: JetFunction
    terms: Terms

    def install(self, model: Model) -> Terms:
        model.net, model.features = self.net, self.features
        return self.terms

    @property
    def loss(self) -> float:
        return total(self.terms)


@dataclass(frozen=True)
class Growing:
    """The model's own network is the deep one. Each step shows the best network so far."""

    steps: int = 500
    widest: int = 3000
    series: bool = True

    @torch.no_grad()
    def __call__(self, model: Model, objective: Objective) -> Steps:
        assert isinstance(objective, Sampled)
        loss = objective.loss
        reason = yield from self._stages(model, objective)
        objective.resize(loss.points, loss.boundary_points)  # the points must suit the network that is kept
        return reason

    def _stages(self, model: Model, objective: Sampled) -> Steps:
        deep, loss = Candidate(model.net, model.features, {}), objective.loss
        widest = max(min(self.widest, 600 * model.domain.dim**3) // model.outputs, 4)
        record: list[Candidate] = []
        for width, new in _widening(model, objective, widest, self.series):
            record.append(best := min([new, *record[-1:]], key=lambda candidate: candidate.loss))
            yield best.install(model)
            if best.loss < 100 * floor(model):
                return f"{ROUND_OFF}, from solving for the last layer alone"
            if len(record) == self.steps:
                return None
            flat = len(record) > 4 and best.loss > record[-5].loss / 4
            if flat and (width > widest / 4 or best.loss < 1e7 * floor(model)):
                break
        if best.loss < max(BEYOND_DEEP, 1e4 * floor(model)):
            return "stalled: solved for the last layer of the widest network worth trying"
        deep.install(model)
        objective.resize(loss.points, loss.boundary_points)
        reason = yield from _race(model, objective, deep, best, self.steps - len(record))
        if objective.redraw() < best.loss / MARGIN:
            return reason
        best.install(model)
        return "stalled: a deep network did no better than solving for the last layer of a wide one"


def _widening(model: Model, objective: Sampled, widest: int, series: bool) -> Iterator[tuple[int, Candidate]]:
    """At each width, try the frequency that the last width suggests, and one to the side of it."""
    dim, narrowest = model.domain.dim, min(16, widest)
    inputs = model.features
    assert isinstance(inputs, Features)
    frequency, sideways = 4 / dim**1.25, 1.7
    inputs = replace(inputs, terms=tuple(hole_series(model.domain) if series else ()))
    multipoles = sum(term(model.domain.bounds.T).shape[2] for term in inputs.terms)
    for width in np.geomspace(narrowest, widest, round(math.log(widest / narrowest, 1.5)) + 1).round():
        if series and width > 300:  # by now a smooth u is resolved, and corners may be what is left
            inputs, series = replace(inputs, terms=(*inputs.terms, *corner_series(objective.problem))), False
        model.features = inputs
        inside, outside = points_for(int(width) * model.outputs, dim)
        # Only the boundary holds a harmonic term in check, and every hole must get its share of the points.
        objective.resize(inside, outside + 16 * multipoles * model.outputs)
        losses, held_out = [], objective.held_out()
        for trial in (frequency, frequency * sideways):
            net = _sine_layer(model, inputs.sizes, objective, int(width), trial)
            model.net, model.features = net, inputs
            objective.residuals.solve_last_layer()
            candidate = Candidate(net, inputs, held_out())
            losses.append(candidate.loss)
            yield width, candidate
        # Low frequencies flatter a network that is still too narrow, so they must win by more.
        if losses[1] < losses[0] / (1 if sideways > 1 else 3):
            frequency *= sideways
        else:
            sideways = 1 / sideways
        frequency *= 1.5 ** (1 / dim)


def _race(model: Model, objective: Sampled, deep: Candidate, rival: Candidate, most: int) -> Steps:
    """Train the model's network, showing the rival until it is passed, unless it never will be."""
    steps, record = LevenbergMarquardt(most)(model, objective), [math.inf]
    while record[-1] < rival.loss / MARGIN or _projected(record, most) < rival.loss / (3 * MARGIN):
        try:
            terms = next(steps)
        except StopIteration as stop:
            return stop.value
        record.append(min(record[-1], total(terms)))
        yield terms if total(terms) < rival.loss / MARGIN else rival.install(model)
        deep.install(model)
    return "stalled: the loss falls too slowly"


def _projected(record: list[float], steps: int) -> float:
    """Where the loss would end, falling as a power of the steps as it has been; 0 at first."""
    done = len(record) - 1
    return 0 if done < 96 else record[-1] * (record[-1] / record[done // 2]) ** math.log2(steps / done)


def _sine_layer(
    model: Model, sizes: tuple[int, ...], objective: Sampled, width: int, frequency: float
) -> MLP:
    """Units sin(w·z + φ), each of which reads one group of features. Most read the coordinates."""
    rng, inputs = objective.rng, objective.residuals.sites.inputs.shape[2]
    local = min(0.1 * (len(sizes) - 1), 0.35)
    group = np.ceil((np.arange(width) / width - 1 + local) / (local or 1) * (len(sizes) - 1)).clip(0)
    reach = np.where(group == 0, frequency, math.sqrt(width) / 12)
    reads = group[:, None] == np.repeat(np.arange(len(sizes)), sizes)
    # Each term of a series passes through a unit of its own, where the sine is still a straight line.
    straight = 1e-6 * np.eye(inputs - sum(sizes))
    weights = block_diag(rng.uniform(-1, 1, reads.shape) * reads * reach[:, None], straight)
    with seeded(0):
        net = MLP(inputs, (len(weights),), model.outputs, "sin").to(model.device, model.dtype)
    weight, bias, *_ = net.parameters()
    weight.copy_(model.tensor(weights))
    bias.copy_(model.tensor(np.r_[rng.uniform(-np.pi, np.pi, width), np.zeros(len(straight))]))
    return net
