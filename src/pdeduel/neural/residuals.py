"""Rows applied to a model: the residual vector, its named sums of squares, and its Jacobian."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from pdeduel.neural.least_squares import least_squares
from pdeduel.neural.mlp import MLP
from pdeduel.neural.model import Model, Sites, chain_rule
from pdeduel.neural.rows import Rows
from pdeduel.neural.trainer import Terms


class Residuals:
    """r = A · (the network's jet at all the points) − data, where A is sparse and holds every scale."""

    def __init__(self, model: Model, terms: list[Rows]) -> None:
        self.model, self.terms = model, terms
        self.counts = [len(rows) for rows in terms]
        starts = np.cumsum([0, *self.counts])
        index = [np.tile(np.arange(len(t)) + i, len(t.x)) for t, i in zip(terms, starts, strict=False)]
        self.row = torch.as_tensor(np.concatenate(index), device=model.device)

        def joined(name: str) -> np.ndarray:
            return np.concatenate([block for rows in terms for block in getattr(rows, name)])

        self.sites = model.sites(joined("x"), 2, joined("material"))
        root = torch.as_tensor(np.sqrt(np.concatenate([rows.weight for rows in terms])), device=model.device)
        on_u = root.new_tensor(joined("coefficients").T) * root[self.row]
        # u is affine in the network's output: fold that map into the rows, in float64.
        with torch.enable_grad():
            raw = torch.zeros(on_u.shape, dtype=on_u.dtype, device=on_u.device, requires_grad=True)
            fixed = (on_u * model.finish(raw, self.sites)).sum(0)
            self.coefficients = torch.autograd.grad(fixed.sum(), raw)[0].to(model.dtype).contiguous()
        data = root * root.new_tensor(np.concatenate([rows.data for rows in terms]))
        self.data = data.index_add(0, self.row, -fixed.detach()).to(model.dtype)
        if not (self.data.isfinite().all() and self.coefficients.isfinite().all()):
            raise FloatingPointError("the problem's data are not finite at some collocation points")

    def __call__(self) -> Terms:
        return self.named(self.vector())

    def named(self, vector: Tensor) -> Terms:
        parts = vector.square().split(self.counts)
        return {rows.name: part.sum() for rows, part in zip(self.terms, parts, strict=True)}

    def vector(self) -> Tensor:
        values = [(self.model.raw(sites) * factors).sum(0) for sites, factors, _ in self._blocks()]
        return (-self.data).index_add(0, self.row, torch.cat(values))

    @torch.inference_mode()
    def gradient(self, net: MLP) -> tuple[Terms, Tensor]:
        """The terms, and the gradient of their sum as one vector, with no graph to build and walk."""
        jet, tape = net.record(self.sites.inputs, 2)
        factors = self._by_head(self.sites, self.coefficients)
        r = (-self.data).index_add_(0, self.row, (jet * factors).sum((0, 2)))
        gradients, _ = net.gradients(tape, factors * (2 * r)[self.row, None], 2)
        return self.named(r), torch.cat([gradient.flatten() for gradient in gradients])

    @torch.no_grad()
    def jacobian(self) -> Tensor:
        """∂r/∂weights, (rows, weights)."""
        jacobian = self.data.new_zeros(len(self.data), sum(p.numel() for p in self.model.weights))
        for sites, factors, row in self._blocks():
            if net := self.mlp:
                tape = net.record(sites.inputs, 2)[1]
                jacobian.index_add_(0, row, net.jacobian(tape, self._by_head(sites, factors), 2))
            else:
                jacobian.index_add_(0, row, self._general_jacobian(sites, factors))
        return jacobian

    @torch.no_grad()
    def _last_columns(self) -> Tensor:
        """The Jacobian's columns for an MLP's last layer, in which r is linear."""
        assert self.mlp
        columns = self.data.new_zeros(len(self.data), sum(p.numel() for p in self.model.weights[-2:]))
        for sites, factors, row in self._blocks():
            tape = self.mlp.record(sites.inputs, 2)[1]
            columns.index_add_(0, row, self.mlp.jacobian(tape[-1:], self._by_head(sites, factors), 2))
        return columns

    def solve_last_layer(self) -> None:
        """Give an MLP the last layer that minimises the loss."""
        solved = least_squares(self._last_columns(), self.data)
        torch.nn.utils.vector_to_parameters(solved, self.model.weights[-2:])

    @property
    def mlp(self) -> MLP | None:
        """The network, if it is our own with nothing frozen, so that its Jacobian is known."""
        net = self.model.net
        return net if type(net) is MLP and all(p.requires_grad for p in net.parameters()) else None

    def _blocks(self) -> Iterator[tuple[Sites, Tensor, Tensor]]:
        for part in self.model.blocks(self.sites):
            yield self.sites[part], self.coefficients[:, part], self.row[part]

    def _by_head(self, sites: Sites, factors: Tensor) -> Tensor:
        if sites.head is None:
            return factors[:, :, None]
        return factors[:, :, None] * torch.nn.functional.one_hot(sites.head, self.model.outputs)

    def _general_jacobian(self, sites: Sites, factors: Tensor) -> Tensor:
        net = self.model.net
        weights = {name: p.detach() for name, p in net.named_parameters() if p.requires_grad}

        def at_point(weights: dict[str, Tensor], inputs: Tensor, adjoint: Tensor) -> Tensor:
            jet = chain_rule(partial(torch.func.functional_call, net, weights), inputs[:, None], 2)
            return (jet[:, 0] * adjoint).sum()

        each = torch.vmap(torch.func.grad(at_point), (None, 1, 1))
        gradients = each(weights, sites.inputs, self._by_head(sites, factors))
        return torch.cat([g.reshape(len(g), -1) for g in gradients.values()], 1)
