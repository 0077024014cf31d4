"""A network that is a sum of trainable grids: in effect, multilevel finite elements."""

from __future__ import annotations

from itertools import product

import numpy as np
import torch
from torch import Tensor, nn

from pdeduel.errors import BadInput

MAX_NODES = 2**25


class GridFeatures(nn.Module):
    """Multilinear grids over [−1, 1]^dim with 4, 8, … cells a side, summed; level r is scaled by r^−`power`.

    Levels up to `cells` cover everything. Each of `extra` finer ones has only the nodes within `reach` cells
    of the points `near` (m, dim). The sum is continuous but kinked, so it has no Laplacian.
    """

    smooth = False

    def __init__(
        self,
        dim: int,
        cells: int,
        extra: int = 0,
        near: np.ndarray | None = None,
        reach: int = 4,
        power: float = 0.5,
    ) -> None:
        super().__init__()
        if (
            dim > 3
            or cells < 4
            or cells & (cells - 1)
            or extra < 0
            or (cells * 2**extra + 1) ** dim > MAX_NODES
        ):
            raise BadInput(
                f"cannot lay {cells} cells and {extra} finer levels in {dim}D: use a power of two from 4, "
                f"at most three dimensions, and at most {MAX_NODES:,} nodes in the finest level"
            )
        self.dim, self.cells, self.power = dim, cells, power
        sides = [2**level + 1 for level in range(2, cells.bit_length())]
        self.grids = nn.ParameterList(torch.zeros((1, 1) + (side,) * dim) for side in sides)
        self.patches = nn.ModuleList()
        if near is not None and len(near):
            self.patches.extend(_Patches(cells * 2**level, near, reach) for level in range(1, extra + 1))

    def forward(self, x: Tensor) -> Tensor:
        return self.jet(x[None], 0)[0]

    def jet(self, h: Tensor, order: int) -> Tensor:
        """The value, and the gradient if `order` is 1, from the jet (channels, n, dim) of the inputs."""
        if order > 1:
            raise BadInput(
                "grids have no second derivatives: train them on an energy, not on the strong form"
            )
        # Nested grids add up exactly on the finest of them, which is then read once.
        total, mode = self.grids[0], ("linear", "bilinear", "trilinear")[self.dim - 1]
        for grid in list(self.grids)[1:]:
            total = nn.functional.interpolate(total, grid.shape[2:], mode=mode, align_corners=True)
            total = total.add(grid, alpha=((grid.shape[-1] - 1) / 4) ** -self.power)
        x = h[0].T.contiguous()
        jet = _read(total.flatten(), None, self.cells, x)
        for level in self.patches.children():
            assert isinstance(level, _Patches)
            values = nn.functional.pad(level.values * (level.cells / 4) ** -self.power, (1, 0))
            jet = jet + _read(values, level.slots, level.cells, x)
        return torch.cat([jet[:1], (h[1:].transpose(1, 2) * jet[1:]).sum(1)])[:, :, None]


class _Patches(nn.Module):
    """`slots` numbers the nodes that have `values` from one; all others are held at zero."""

    slots: Tensor

    def __init__(self, cells: int, near: np.ndarray, reach: int) -> None:
        super().__init__()
        dim = near.shape[1]
        around = np.array(list(product(range(-reach, reach + 1), repeat=dim)))
        centres = np.unique(np.rint((near + 1) / 2 * cells).astype(int), axis=0)
        used = np.zeros((cells + 1,) * dim, dtype=bool)
        used[tuple(np.clip(centres[:, None] + around, 0, cells).T)] = True
        self.cells, self.values = cells, nn.Parameter(torch.zeros(int(used.sum())))
        self.register_buffer("slots", torch.as_tensor(np.cumsum(used, dtype=np.int32) * used.ravel()))


def _read(values: Tensor, slots: Tensor | None, cells: int, x: Tensor) -> Tensor:
    """The value and gradient (1 + d, n), at points (d, n), of one grid."""
    t = (x + 1) * (cells / 2)
    cell = t.floor().clamp_(0, cells - 1)
    nodes = torch.zeros_like(x[:1], dtype=torch.long)
    for index in cell.long():
        nodes = torch.add(index, nodes, alpha=cells + 1)
        nodes = torch.cat([nodes, nodes + 1])
    nodes = nodes.flatten() if slots is None else slots.index_select(0, nodes.flatten()).long()
    jet = [values.index_select(0, nodes).view((2,) * len(x) + (-1,))]
    for fraction in (t - cell).flip(0):  # the last axis varies slowest
        ends = [channel.unbind(0) for channel in jet]
        value, *slopes = (torch.lerp(low, high, fraction) for low, high in ends)
        jet = [value, (ends[0][1] - ends[0][0]) * (cells / 2), *slopes]
    return torch.stack(jet)
