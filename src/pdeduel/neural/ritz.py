"""The Deep Ritz method: train a network to minimise the problem's energy."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from pdeduel.neural.grids import GridFeatures
from pdeduel.neural.mlp import MLP
from pdeduel.neural.model import Model, coordinates
from pdeduel.neural.optimisers import Adam
from pdeduel.neural.ritz_energy import Energy, require_energy
from pdeduel.neural.ritz_points import aligned_rule
from pdeduel.neural.ritz_soap import Soap
from pdeduel.neural.scales import scales
from pdeduel.neural.settings import check_settings, widths
from pdeduel.neural.trainer import Network, Optimiser, train
from pdeduel.pde import Problem
from pdeduel.pde.corners import corners
from pdeduel.solver import Solutions, Unsupported

ROUGH = 100  # singular corners, beyond which an outline counts as rough


@dataclass(frozen=True)
class Ritz:
    """A plain network on the `Energy`, trained by `Soap`. Settings left at None follow from the problem.

    Each material has an output of its own, so that u may kink. `network` and `optimiser` replace ours.
    """

    hidden: tuple[int, ...] | None = None
    gain: float | None = None
    steps: int | None = None
    points: int | None = None
    penalty: float | None = None
    rate: float = 2e-2
    activation: str = "sin"
    network: Network | None = None
    optimiser: Optimiser | None = None
    dtype: str = "float32"
    device: str = "cpu"

    def __post_init__(self) -> None:
        check_settings(self)

    def __call__(self, problem: Problem, seed: int) -> Solutions:
        require_energy(problem)
        singular, materials = len(singular_corners(problem)), 1 + len(problem.domain.regions)
        # A network can follow a boundary only down to its own resolution; a stiffer penalty locks it there.
        if singular > ROUGH:
            it = _filled(self, hidden=(64, 64, 64), gain=40, steps=4000, points=3000, penalty=600)
        elif singular or problem.domain.holes:
            it = _filled(self, hidden=(32, 32, 32), gain=10, steps=2000, points=1500, penalty=2000)
        elif problem.dim > 3:  # a first layer must have several units for each direction
            it = _filled(
                self, hidden=(max(32, 5 * problem.dim), 32), gain=1, steps=2000, points=256, penalty=1e4
            )
        else:
            points = 200 if problem.dim == 1 else 1000
            it = _filled(self, hidden=(32, 32), gain=4, steps=2000, points=points, penalty=1e4)

        def build() -> Model:
            size, heads = scales(problem), materials if len(problem.domain.interfaces.pieces) else 1
            if self.network:
                net = self.network(problem.dim, heads)
            else:
                net = MLP(problem.dim, widths(it.hidden), heads, it.activation, it.gain)
            return Model(net, problem.domain, it.dtype, it.device, size.offset, size.scale, heads=heads > 1)

        optimiser = self.optimiser or Soap(it.steps, it.rate)
        energy = Energy(
            it.penalty, it.points, it.points * max(problem.dim, 2) // 4, ramp=optimiser.steps // 2
        )
        return (yield from train(problem, seed, build, energy, optimiser))


@dataclass(frozen=True)
class GridRitz:
    """`GridFeatures` on the `Energy`, trained by Adam. Settings left at None follow from the problem.

    The full grids have up to `cells` cells a side; `extra` finer levels surround the singular corners.
    """

    family: ClassVar[str] = "hybrid"

    cells: int | None = None
    extra: int | None = None
    steps: int | None = None
    points: int | None = None
    penalty: float | None = None
    rate: float = 1e-2
    dtype: str = "float32"
    device: str = "cpu"

    def __post_init__(self) -> None:
        check_settings(self)

    def __call__(self, problem: Problem, seed: int) -> Solutions:
        require_energy(problem)
        if problem.dim > 3:
            raise Unsupported(f"grids in {problem.dim} dimensions are too large; `ritz` needs none")
        near = singular_corners(problem)
        if len(near) > ROUGH:
            it = _filled(self, cells=128, extra=4, steps=4000, points=80000, penalty=2e4)
        else:
            cells, points = ((256, 1000), (128, 16000), (16, 1000))[problem.dim - 1]
            it = _filled(
                self,
                cells=cells,
                extra=0,
                steps=800,
                points=points,
                penalty=1e4 if problem.domain.is_box else 3000,
            )

        def build() -> Model:
            size = scales(problem)
            net = GridFeatures(problem.dim, it.cells, it.extra, coordinates(problem.domain, near)[0])
            return Model(net, problem.domain, it.dtype, it.device, size.offset, size.scale)

        rim = max(it.points // 16, 2 * len(problem.domain.boundary))
        energy = Energy(
            it.penalty, it.points, rim, ramp=it.steps // 2, rule=partial(aligned_rule, cells=it.cells)
        )
        adam = Adam(it.steps, it.rate, decay=True, betas=(0.9, 0.99), eps=1e-12)
        return (yield from train(problem, seed, build, energy, adam))


def singular_corners(problem: Problem) -> np.ndarray:
    """The points (m, d) at which ∇u may be unbounded."""
    found = corners(problem)
    return found.x[found.exponent < 0.95]


def _filled(settings: Any, **defaults: Any) -> Any:
    return replace(
        settings, **{name: value for name, value in defaults.items() if getattr(settings, name) is None}
    )
