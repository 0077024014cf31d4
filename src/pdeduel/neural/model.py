"""A network as a function on the problem's domain, in the problem's units."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from pdeduel.errors import BadInput, unknown
from pdeduel.neural.mlp import MLP
from pdeduel.pde import Domain
from pdeduel.solver import Solution

CACHE = 2**16  # numbers in a layer's jet, when points are taken a block at a time
CHUNK = 2**13  # points whose features are computed at once
DTYPES = {"float32": torch.float32, "float64": torch.float64}

JetFunction = Callable[[np.ndarray], np.ndarray]
"""Points (n, d) to the jet (d + 2, n, m) of m fixed functions: values, partial derivatives, Laplacians."""


def coordinates(domain: Domain, x: np.ndarray) -> np.ndarray:
    """The jet of the coordinates, with the bounding box mapped to [−1, 1] along each axis."""
    stretch = 2 / np.ptp(domain.bounds, axis=1)
    jet = np.zeros((domain.dim + 2, *x.shape))
    jet[0] = (x - domain.bounds.mean(1)) * stretch
    jet[1:-1] = np.eye(domain.dim)[:, None] * stretch
    return jet


@dataclass(frozen=True, eq=False)
class Sites:
    """Points made ready for a model: the jet of its `inputs`, and the output, or `head`, that each reads."""

    inputs: Tensor
    order: int
    head: Tensor | None
    frame: Tensor | None

    def __getitem__(self, part: slice) -> Sites:
        head = None if self.head is None else self.head[part]
        return Sites(
            self.inputs[:, part], self.order, head, None if self.frame is None else self.frame[:, part]
        )


class Model:
    """u(x) = offset + scale · net(features(x)), where the features default to `coordinates`.

    `net` maps (n, features) to (n,) or (n, heads), point by point. With `heads`, material i reads output
    i, so that u may kink. A net with a method `jet(inputs, order)` differentiates itself, as `MLP` does.
    A `frame` gives two fixed functions, G and D, and makes u = G + D · scale · net.
    """

    def __init__(
        self,
        net: nn.Module,
        domain: Domain,
        dtype: str = "float64",
        device: str = "cpu",
        offset: float = 0.0,
        scale: float = 1.0,
        features: JetFunction | None = None,
        heads: bool = False,
        frame: JetFunction | None = None,
    ) -> None:
        if dtype not in DTYPES:
            raise BadInput(unknown("dtype", str(dtype), DTYPES))
        self.dtype, self.device = DTYPES[dtype], find_device(device)
        self.net = net.to(self.device, self.dtype)
        self.domain, self.offset, self.scale, self.heads = domain, offset, scale, heads
        self.features = features or partial(coordinates, domain)
        self.frame = frame

    @property
    def weights(self) -> list[nn.Parameter]:
        return [p for p in self.net.parameters() if p.requires_grad]

    @property
    def outputs(self) -> int:
        return len(self.domain.regions) + 1 if self.heads else 1

    def flatten(self) -> Tensor:
        """Move the weights into one vector, and return it: changing it changes the network."""
        vector = nn.utils.parameters_to_vector(self.weights).detach()
        nn.utils.vector_to_parameters(vector, self.weights)
        return vector

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=self.dtype, device=self.device)

    def channels(self, order: int) -> int:
        return self.domain.dim + order if order else 1

    def sites(self, x: np.ndarray, order: int, material: np.ndarray | None = None) -> Sites:
        """Prepare points (n, d). Pass `material` (n,) for points that may lie on an interface."""
        head = None
        if self.heads:
            material = self.domain.material(x) if material is None else material
            head = torch.as_tensor(material, device=self.device)
        frame = self.tensor(self.frame(x)[: self.channels(order)]) if self.frame else None
        return Sites(self.tensor(self.features(x)[: self.channels(order)]), order, head, frame)

    def raw(self, sites: Sites, net: Callable[[Tensor], Tensor] | None = None) -> Tensor:
        """The jet (channels, n) of the network's output, before scaling; or that of a stand-in, `net`."""
        net = net or self.net
        jet = getattr(net, "jet", partial(chain_rule, net))(sites.inputs, sites.order)
        if sites.head is None:
            return jet[:, :, 0]
        return jet.gather(2, sites.head[None, :, None].expand(len(jet), -1, 1))[:, :, 0]

    def jet(self, x: np.ndarray | Sites, order: int = 0) -> Tensor:
        """(channels, n): u; then ∂u/∂x₁, … if `order` is 1; and then Δu if it is 2."""
        sites = x if isinstance(x, Sites) else self.sites(x, order)
        return self.finish(self.raw(sites), sites)

    def finish(self, raw: Tensor, sites: Sites) -> Tensor:
        """The jet of u, from that of the network's output; an affine map."""
        raw = raw * self.scale
        if sites.frame is None:
            raw[0] += self.offset
            return raw
        lift, factor = sites.frame.unbind(2)
        jet = lift + factor[0] * raw
        jet[1:] += factor[1:] * raw[0]
        if sites.order == 2:
            jet[-1] += 2 * (factor[1:-1] * raw[1:-1]).sum(0)
        return jet

    def blocks(self, sites: Sites) -> Iterator[slice]:
        """Runs of points whose jets stay in the CPU's cache; on a GPU, all at once."""
        channels, count = sites.inputs.shape[:2]
        size = count
        if self.device.type == "cpu":
            size = max(32, CACHE // (channels * self.net.width)) if type(self.net) is MLP else 2048
        return (slice(start, start + size) for start in range(0, count, size))

    @torch.no_grad()
    def evaluate(self, x: np.ndarray, order: int) -> np.ndarray:
        """The same as a float64 array, for any number of points."""
        x = np.asarray(x, dtype=float)
        jet = np.empty((self.channels(order), len(x)))
        for i in range(0, len(x), CHUNK):
            sites = self.sites(x[i : i + CHUNK], order)
            raw = torch.cat([self.raw(sites[part]) for part in self.blocks(sites)], 1)
            jet[:, i : i + CHUNK] = self.finish(raw.double(), sites).cpu().numpy()
        return jet

    def solution(self, step: int, losses: dict[str, float]) -> Solution:
        """A net that has no Laplacian says so with an attribute `smooth = False`."""
        if self.device.type != "cpu":
            torch.accelerator.synchronize(self.device)
        spare: list[tuple[np.ndarray, np.ndarray]] = []  # ∇u comes free with Δu, at the same points

        def laplacian(x: np.ndarray) -> np.ndarray:
            jet = self.evaluate(x, 2)
            spare[:] = [(np.array(x), jet[1:-1].T)]
            return jet[-1]

        def grad(x: np.ndarray) -> np.ndarray:
            return spare.pop()[1] if spare and np.array_equal(x, spare[0][0]) else self.evaluate(x, 1)[1:].T

        return Solution(
            u=lambda x: self.evaluate(x, 0)[0],
            grad=grad,
            laplacian=laplacian if getattr(self.net, "smooth", True) else None,
            dofs=sum(p.numel() for p in self.weights),
            step=step,
            losses=losses,
        )


def chain_rule(net: Callable[[Tensor], Tensor], h: Tensor, order: int) -> Tensor:
    """The jet of any function's outputs from that of its inputs, by forward-mode differentiation."""

    def outputs(z: Tensor) -> Tensor:
        return net(z).reshape(len(z), -1)

    def along(z: Tensor, direction: Tensor) -> Tensor:
        return torch.func.jvp(outputs, (z,), (direction,))[1]

    def twice_along(direction: Tensor) -> Tensor:
        return torch.func.jvp(lambda z: along(z, direction), (point,), (direction,))[1]

    point = h[0].clone()
    with torch.enable_grad():  # without it, SiLU and others take kernels that have no second derivative
        channels = [outputs(point), *(along(point, direction.clone()) for direction in h[1:])]
        if order == 2:
            channels[-1] = channels[-1] + sum(twice_along(direction.clone()) for direction in h[1:-1])
    return torch.stack(channels)


def find_device(name: str) -> torch.device:
    try:
        return torch.empty(1, device=name).cpu().new_empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0][:120]
        raise BadInput(
            f'the device "{name}" is not available ({cause}); use "cpu", or install a torch built for it'
        ) from None
