"""Functions of position, held as SymPy trees and evaluated on NumPy arrays or tensors."""

from __future__ import annotations

import operator
import sys
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import scipy.special
import sympy

MAX_DIM = 100
X = sympy.symbols(f"x1:{MAX_DIM + 1}", real=True)
NORMAL = sympy.symbols(f"n1:{MAX_DIM + 1}", real=True)

_OPERATORS = {
    sympy.Add: operator.add,
    sympy.Mul: operator.mul,
    sympy.Mod: operator.mod,
    sympy.And: operator.and_,
    sympy.Or: operator.or_,
    sympy.Lt: operator.lt,
    sympy.Le: operator.le,
    sympy.Gt: operator.gt,
    sympy.Ge: operator.ge,
    sympy.Eq: operator.eq,
    sympy.Ne: operator.ne,
}
_RENAMED = {"Abs": "abs", "Min": "minimum", "Max": "maximum", "ceiling": "ceil", "Not": "logical_not"}


class exp(sympy.exp):
    """SymPy's own turns exp(1e4 (x − 1)) into exp(−1e4) exp(1e4 x), which is 0 × ∞. This one stays whole."""

    @classmethod
    def eval(cls, arg: Any) -> Any:
        return sympy.exp(arg) if arg.is_number else None

    def as_base_exp(self) -> tuple[Any, Any]:
        return self, sympy.S.One

    def _eval_power(self, other: Any) -> Any:
        return exp(self.args[0] * other)


def array_module(x: Any) -> Any:
    """NumPy, or torch if `x` is a tensor, in which case the caller has imported it already."""
    return sys.modules["torch"] if type(x).__module__.startswith("torch") else np


def to_numpy(x: Any) -> np.ndarray:
    return np.asarray(x if array_module(x) is np else x.detach().cpu(), dtype=float)


@dataclass(frozen=True)
class Expression:
    """A scalar function of the point x and, for derived boundary data, of the outward normal."""

    tree: sympy.Expr
    dim: int

    @classmethod
    def of(cls, value: float, dim: int) -> Expression:
        return cls(sympy.S(value), dim)

    def __call__(self, x: Any, normals: Any = None) -> Any:
        """Values (n,) at points (n, d). A tensor gives a tensor that autograd can differentiate."""
        xp = array_module(x)
        if xp is np:
            x = np.asarray(x, dtype=float)
        if x.ndim != 2 or x.shape[1] < self.dim:
            raise ValueError(f"points must have the shape (n, {self.dim}), not {tuple(x.shape)}")
        if self.constant is not None:
            return xp.full_like(x[:, 0], self.constant)
        known = {X[i]: x[:, i] for i in range(self.dim)}
        if normals is not None:
            known |= {NORMAL[i]: normals[:, i] for i in range(self.dim)}
        with np.errstate(all="ignore"):
            return _evaluate(self.tree, known, xp) + xp.zeros_like(x[:, 0])

    @cached_property
    def constant(self) -> float | None:
        """The value, if it is the same everywhere."""
        return float(self.tree) if self.tree.is_number else None

    def derivative(self, axis: int) -> Expression:
        """The derivative along an axis, away from kinks and jumps."""
        return Expression(_derivative(self.tree, X[axis]), self.dim)

    @cached_property
    def gradient(self) -> tuple[Expression, ...]:
        return tuple(self.derivative(axis) for axis in range(self.dim))

    def grad(self, x: Any) -> Any:
        """The gradient (n, d) at points (n, d)."""
        return array_module(x).stack([part(x) for part in self.gradient], 1)


def _derivative(tree: sympy.Expr, symbol: sympy.Symbol) -> sympy.Expr:
    """The chain rule over shared subtrees: much quicker than `diff`, and flat across steps."""
    seen: dict[Any, Any] = {}

    def d(node: Any) -> Any:
        if node not in seen:
            seen[node] = rule(node) if node.has_free(symbol) else sympy.S.Zero
        return seen[node]

    def product_rule(factors: list[Any]) -> Any:
        """By halves, so that n factors give about n log n, not n²."""
        if len(factors) == 1:
            return d(factors[0])
        left, right = factors[: len(factors) // 2], factors[len(factors) // 2 :]
        return sympy.Mul(product_rule(left), *right) + sympy.Mul(*left, product_rule(right))

    def rule(node: Any) -> Any:
        args = node.args
        if node.is_Symbol:
            return sympy.S.One
        if node.is_Add:
            return sympy.Add(*map(d, args))
        if node.is_Mul:
            fixed = [a for a in args if not a.has_free(symbol)]
            return sympy.Mul(*fixed, product_rule([a for a in args if a.has_free(symbol)]))
        if node.is_Pow:
            base, power = args
            return power * base ** (power - 1) * d(base) + (d(power) and node * sympy.log(base) * d(power))
        if node.func is sympy.Piecewise:
            return sympy.Piecewise(*((d(value), where) for value, where in args))
        if node.func in (sympy.sign, sympy.floor, sympy.ceiling, sympy.Heaviside):
            return sympy.S.Zero
        if node.func is sympy.Abs:
            return sympy.sign(args[0], evaluate=False) * d(args[0])
        if node.func is sympy.Mod:
            return d(args[0]) - sympy.floor(args[0] / args[1]) * d(args[1])
        return sympy.Add(*(node.fdiff(i + 1) * d(a) for i, a in enumerate(args)))

    return d(tree)


def _evaluate(node: Any, known: dict[Any, Any], xp: Any) -> Any:
    if node not in known:
        known[node] = _apply(node, known, xp)
    return known[node]


def _apply(node: Any, known: dict[Any, Any], xp: Any) -> Any:
    if node.is_Symbol:
        raise TypeError("these data depend on the outward normal: pass `normals` as well")
    if isinstance(node, sympy.Expr) and node.is_number:
        return float(node) if node.is_extended_real else float("nan")
    zero = xp.zeros_like(known[X[0]])
    if node is sympy.true or node is sympy.false:
        return (zero == 0) & bool(node)
    if node.func is sympy.Piecewise:
        result = zero + float("nan")
        for value, where in reversed(node.args):
            result = xp.where(_evaluate(where, known, xp), _evaluate(value, known, xp) + zero, result)
        return result
    args = [_evaluate(arg, known, xp) for arg in node.args]
    if node.is_Pow:
        return args[0] ** args[1]
    if node.func in _OPERATORS:
        return reduce(_OPERATORS[node.func], args)
    if node.func is sympy.ITE:
        return xp.where(*args)
    if node.func is sympy.Heaviside:
        return (xp.sign(args[0]) + 1) / 2
    name = _RENAMED.get(node.func.__name__, node.func.__name__)
    if name in ("cot", "coth"):  # SymPy rewrites tan(x + π/2) so
        return 1 / getattr(xp, name.replace("cot", "tan"))(args[0])
    function = getattr(xp, name, None) or getattr(scipy.special, name)
    args = [arg + zero if isinstance(arg, float) else arg for arg in args]
    return reduce(function, args) if len(args) > 1 else function(args[0])
