"""scimba: a PINN trained by energy natural gradient, in float64, on fresh points at every step."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
import torch

from pdeduel import Problem, Solution, Solutions, Unsupported, require


@contextmanager
def borrowed_torch(seed: int = 0) -> Iterator[None]:
    """scimba works through torch's default dtype, device and generator. Lend them, and take them back."""
    dtype, device = torch.get_default_dtype(), torch.get_default_device()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        torch.set_default_dtype(torch.float64)
        try:
            yield
        finally:
            torch.set_default_dtype(dtype)
            torch.set_default_device(None if device.type == "cpu" else device)


with borrowed_torch():
    require("scimba_torch", "pip install scimba")
    spaces, domains, sampling, parameters, networks, pinns, equations = (
        import_module(f"scimba_torch.{name}")
        for name in (
            "approximation_space.nn_space",
            "domain.meshless_domain",
            "integration.monte_carlo",
            "integration.monte_carlo_parameters",
            "neural_nets.coordinates_based_nets.mlp",
            "numerical_solvers.elliptic_pde.pinns",
            "physical_models.elliptic_pde.abstract_elliptic_pde",
        )
    )


class Poisson(equations.StrongFormEllipticPDE):  # type: ignore[name-defined]
    """−Δu = f/k with u = g, twice as scimba wants it: on batches, and pointwise for its Gram matrix."""

    def __init__(self, space: Any, problem: Problem) -> None:
        super().__init__(space, linear=True, residual_size=1, bc_residual_size=1)
        self.problem = problem

    def rhs(self, w: Any, x: Any, mu: Any) -> torch.Tensor:
        return (self.problem.f(x.x.detach()) / self.problem.k.constant)[:, None]

    def operator(self, w: Any, x: Any, mu: Any) -> torch.Tensor:
        def slope(values: torch.Tensor) -> torch.Tensor:
            return torch.autograd.grad(values.sum(), x.x, create_graph=True)[0]

        first = slope(w.w)
        return -torch.stack([slope(first[:, i])[:, i] for i in range(self.problem.dim)]).sum(0)[:, None]

    def bc_rhs(self, w: Any, x: Any, n: Any, mu: Any) -> torch.Tensor:
        points = x.x.detach().numpy()
        pieces = self.problem.domain.boundary.nearest(points)[0]
        return torch.from_numpy(self.problem.dirichlet(points, pieces))[:, None]

    def bc_operator(self, w: Any, x: Any, n: Any, mu: Any) -> torch.Tensor:
        return w.w

    def functional_operator(self, func: Any, x: Any, mu: Any, theta: Any) -> torch.Tensor:
        return -torch.func.jacrev(torch.func.jacrev(func))(x, mu, theta)[0].diagonal().sum()[None]

    def functional_operator_bc(self, func: Any, x: Any, n: Any, mu: Any, theta: Any) -> torch.Tensor:
        return func(x, mu, theta)


@dataclass(frozen=True)
class Scimba:
    hidden: tuple[int, ...] = (64,)
    points: int = 600
    boundary_points: int = 120
    boundary_weight: float = 30.0
    built_in: bool = True  # a constant boundary value goes into the network, in place of a penalty
    algorithm: str = "ENG"
    regularization: float = 1e-8
    adaptive: bool = True  # let scimba's line search raise and lower the regularization
    steps: int = 200

    family: ClassVar[str] = "neural"

    def warm_up(self, problem: Problem) -> None:
        """torch.func imports much on first use."""
        next(self(problem, 0))

    def __call__(self, problem: Problem, seed: int) -> Solutions:
        plain = problem.k.constant is not None and problem.c.constant == 0 and problem.symmetric
        dirichlet = not problem.periodic and all(each.kind == "dirichlet" for each in problem.conditions)
        if not (plain and dirichlet and problem.domain.is_box):
            raise Unsupported("this adapter takes Poisson's equation on a box, with Dirichlet conditions")
        rng, done = np.random.default_rng(seed), 0
        with borrowed_torch(seed):
            pinn, network = self.build(problem)

        def u(x: np.ndarray) -> np.ndarray:
            with torch.no_grad():
                return network(torch.tensor(x))[:, 0].numpy()

        while done < self.steps:
            chunk = min(1 + done // 8, self.steps - done)
            with borrowed_torch(int(rng.integers(2**31))):
                sizes = {"n_collocation": self.points, "n_bc_collocation": self.boundary_points}
                pinn.solve_nnstep(first_call=done == 0, epochs=chunk, silent=True, **sizes)
            done += chunk
            yield Solution(u, pinn.space.ndof, done, losses={"total": pinn.best_loss})
        return f"took {done:,} steps"

    def build(self, problem: Problem) -> tuple[Any, Any]:
        bounds = torch.tensor(problem.domain.bounds)
        middle, half = bounds.mean(1), bounds.diff()[:, 0] / 2
        values = {condition.g.constant for condition in problem.conditions}
        value = values.pop() if self.built_in and len(values) == 1 else None

        # scimba calls these with labelled batches, and with the plain tensors of single points.
        def before(x: Any, mu: Any = None) -> torch.Tensor:
            return (getattr(x, "x", x) - middle) / half

        def after(output: torch.Tensor, x: Any, mu: Any = None) -> torch.Tensor:
            return output if value is None else value + output * math.prod((1 - before(x) ** 2).split(1, -1))

        shape = {1: domains.Segment1D, 2: domains.Square2D}.get(problem.dim, domains.HypercubeND)
        box = shape(bounds, is_main_domain=True)
        samplers = [sampling.DomainSampler(box), parameters.UniformParametricSampler([])]
        space = spaces.NNxSpace(
            *(1, 0, networks.GenericMLP, box, sampling.TensorizedSampler(samplers)),
            layer_sizes=list(self.hidden),
            pre_processing=before,
            post_processing=after,
        )
        pinn = pinns.NaturalGradientPinnsElliptic(
            Poisson(space, problem),
            bc_type="weak" if value is None else "strong",
            bc_weight=self.boundary_weight,
            ng_algo=self.algorithm,
            matrix_regularization=self.regularization,
            adaptive_matrix_regularization=self.adaptive,
            functional_pre_processing=before,
            functional_post_processing=lambda func, x, mu, theta: after(func(x, mu, theta), x),
        )
        return pinn, lambda x: after(space(before(x)), x)


solver = Scimba()
