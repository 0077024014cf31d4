"""A multilayer perceptron that carries derivatives forward with its values.

A jet is a tensor (channels, n, features). Its channels are the value; or that and the d partial derivatives;
or those and the Laplacian: orders 0, 1 and 2.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from pdeduel.errors import BadInput, unknown

Tape = list[tuple[Tensor, ...]]


def _tanh(z: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    value = z.tanh()
    slope = 1 - value * value
    return value, slope, (value * slope).mul_(-2)


def _sin(z: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    value = z.sin()
    return value, z.cos(), -value


# By their names in torch: σ, σ′ and σ″ at once; and σ‴ from σ′.
ACTIVATIONS = {"tanh": (_tanh, lambda slope: (4 - 6 * slope).mul_(slope)), "sin": (_sin, torch.neg)}


class MLP(nn.Module):
    """Layers as `nn.Linear` draws them; the first is then scaled by `gain`, for finer features."""

    def __init__(
        self, inputs: int, hidden: Sequence[int], outputs: int = 1, activation: str = "tanh", gain: float = 1
    ) -> None:
        super().__init__()
        if activation not in ACTIVATIONS:
            raise BadInput(unknown("activation", activation, ACTIVATIONS))
        self.activation, self.width = activation, max([inputs, *hidden])
        layers = [nn.Linear(a, b, dtype=torch.float32) for a, b in pairwise([inputs, *hidden, outputs])]
        self.layers = nn.ModuleList(layers)
        with torch.no_grad():
            for weights in layers[0].parameters():
                weights.mul_(gain)

    def forward(self, x: Tensor) -> Tensor:
        for weight, bias in self._pairs()[:-1]:
            x = getattr(torch, self.activation)(nn.functional.linear(x, weight, bias))
        return self.layers[-1](x)

    def jet(self, h: Tensor, order: int) -> Tensor:
        """The jet of the outputs, from that of the inputs. Autograd can differentiate it once."""
        if not torch.is_grad_enabled():
            return self.record(h, order)[0] if order else self.forward(h[0])[None]
        return _Jet.apply(self, order, h, *(p for pair in self._pairs() for p in pair))

    def record(self, h: Tensor, order: int) -> tuple[Tensor, Tape]:
        """The jet of the outputs, and what `pull_back` needs. The tape ends with the last layer's input."""
        *hidden, last = self._pairs()
        tape: Tape = []
        for weight, bias in hidden:
            z = _affine(h, weight, bias)
            value, slope, bend = ACTIVATIONS[self.activation][0](z[0])
            speed = z[1:-1].square().sum(0) if order == 2 else value
            tape.append((h, z, slope, bend, speed))
            h = z * slope
            h[0] = value
            if order == 2:
                h[-1].addcmul_(bend, speed)
        return _affine(h, *last), [*tape, (h,)]

    def pull_back(self, tape: Tape, adjoint: Tensor, order: int) -> Iterator[tuple[Tensor, Tensor]]:
        """For each layer from the last: the jet that enters it, and the adjoint of the one that leaves it."""
        yield tape[-1][0], adjoint
        for (weight, _), (h, z, slope, bend, speed) in zip(self._pairs()[::-1], tape[-2::-1], strict=False):
            after = adjoint @ weight
            adjoint = after * slope
            if order > 0:
                adjoint[0].addcmul_(bend, (after[1:] * z[1:]).sum(0))
            if order == 2:
                adjoint[0].addcmul_(after[-1] * speed, ACTIVATIONS[self.activation][1](slope))
                adjoint[1:-1].addcmul_(after[-1] * bend, z[1:-1], value=2)
            yield h, adjoint

    def gradients(self, tape: Tape, adjoint: Tensor, order: int) -> tuple[list[Tensor], Tensor]:
        """The gradient of Σ adjoint · jet for each of `parameters()`, and the first layer's adjoint."""
        gradients: list[Tensor] = []
        for h, pulled in self.pull_back(tape, adjoint, order):
            gradients[:0] = pulled.flatten(0, 1).T @ h.flatten(0, 1), pulled[0].sum(0)
        return gradients, pulled

    def jacobian(self, tape: Tape, adjoint: Tensor, order: int) -> Tensor:
        """(n, weights): the gradient of Σ adjoint · jet at each point, in the order of `parameters()`.

        The end of a tape gives the columns of the last layers alone.
        """
        stop = sum(weight.numel() + bias.numel() for weight, bias in self._pairs()[-len(tape) :])
        rows = adjoint.new_empty(adjoint.shape[1], stop)
        for h, pulled in self.pull_back(tape, adjoint, order):
            middle = stop - pulled.shape[2]
            start = middle - pulled.shape[2] * h.shape[2]
            rows[:, middle:stop] = pulled[0]
            rows[:, start:middle] = torch.bmm(pulled.permute(1, 2, 0), h.transpose(0, 1)).flatten(1)
            stop = start
        return rows

    def _pairs(self) -> list[tuple[Any, Any]]:
        return [(layer.weight, layer.bias) for layer in self.layers]


def _affine(h: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    z = h @ weight.T
    z[0].add_(bias)
    return z


class _Jet(torch.autograd.Function):
    """One node in autograd's graph, in place of a dozen for each layer."""

    @staticmethod
    def forward(ctx: Any, net: MLP, order: int, h: Tensor, *_: Tensor) -> Tensor:
        jet, tape = net.record(h, order)
        ctx.saved = net, order, tape
        return jet

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, adjoint: Tensor) -> tuple[Tensor | None, ...]:
        net, order, tape = ctx.saved
        gradients, pulled = net.gradients(tape, adjoint, order)
        return None, None, pulled @ net.layers[0].weight if ctx.needs_input_grad[2] else None, *gradients
