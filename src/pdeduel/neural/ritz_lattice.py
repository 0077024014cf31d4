"""The textbook variational loss: two unweighted sums over a lattice."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pdeduel.neural.mlp import MLP
from pdeduel.neural.model import Model
from pdeduel.neural.optimisers import Adam
from pdeduel.neural.scales import scales
from pdeduel.neural.settings import check_settings, widths
from pdeduel.neural.trainer import Objective, Terms, train
from pdeduel.pde import Koch, Lattice, Problem
from pdeduel.solver import Solutions, Unsupported

UNITS = ("spacing", "circumradius")


@dataclass(frozen=True)
class LatticeRitz:
    """Σ|∇u|² over the interior nodes plus Σ(u − g)² over the boundary's, with lengths measured in `unit`.

    This is the energy of ∂u/∂n + β(u − g) = 0, where β depends on the unit: about 1/h in spacings, which is
    nearly Dirichlet's condition, and about h in circumradii, where u collapses to a constant.
    Each step estimates both sums from `batch` nodes. The snowflake has its own lattice; any other domain
    gets a square one, `divisions` cells across, and boundary points one spacing apart.
    """

    unit: str = "spacing"
    hidden: tuple[int, ...] = (32, 32, 32)
    activation: str = "sin"
    gain: float = 16.0
    steps: int = 3000
    batch: int = 1024
    rate: float = 1e-2
    divisions: int = 256
    dtype: str = "float32"
    device: str = "cpu"

    def __post_init__(self) -> None:
        check_settings(self, unit=UNITS)

    def __call__(self, problem: Problem, seed: int) -> Solutions:
        laplace = problem.symmetric and problem.k.constant and problem.c.constant == problem.f.constant == 0
        dirichlet = not problem.periodic and all(part.kind == "dirichlet" for part in problem.conditions)
        if not (problem.dim == 2 and laplace and dirichlet):
            raise Unsupported(
                "the lattice loss states only Laplace's equation in the plane, with Dirichlet data"
            )

        def build() -> Model:
            size, net = (
                scales(problem),
                MLP(2, widths(self.hidden), activation=self.activation, gain=self.gain),
            )
            return Model(net, problem.domain, self.dtype, self.device, size.offset, size.scale)

        return (yield from train(problem, seed, build, self.loss, Adam(self.steps, self.rate, decay=True)))

    def loss(self, problem: Problem, model: Model, rng: np.random.Generator) -> Objective:
        """The two sums, for u in units of `model.scale`."""
        domain = problem.domain
        if isinstance(domain.outer, Koch) and not domain.holes:
            lattice = Lattice.over(domain)
            rim, pieces = lattice.points(lattice.on_boundary[0]), lattice.on_boundary[1]
        else:
            lattice = Lattice.over(domain, 1 if isinstance(domain.outer, Koch) else self.divisions)
            at = domain.boundary.sample(round(domain.boundary.measure / lattice.spacing), rng)
            rim, pieces = at.x, at.piece
        inside = lattice.points(lattice.interior)
        if not len(inside):
            raise Unsupported("no node of the lattice lies inside the domain")
        radius = np.linalg.norm(rim - domain.bounds.mean(1), axis=1).max()
        unit = lattice.spacing if self.unit == "spacing" else radius
        g = model.tensor((problem.dirichlet(rim, pieces) - model.offset) / model.scale)

        def terms() -> Terms:
            i, j = (rng.choice(len(x), min(self.batch, len(x)), replace=False) for x in (inside, rim))
            slopes = model.raw(model.sites(inside[i], 1))[1:] * unit
            misfit = model.raw(model.sites(rim[j], 0))[0] - g[j]
            return {
                "energy": slopes.square().sum() * (len(inside) / len(i)),
                "boundary": misfit.square().sum() * (len(rim) / len(j)),
            }

        return terms
