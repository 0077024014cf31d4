"""Text to expressions, by an allow-listed walk of Python's syntax tree. Nothing is ever executed."""

from __future__ import annotations

import ast
import math
import re
import unicodedata
import warnings
from collections.abc import Callable, Mapping
from itertools import islice
from keyword import iskeyword
from typing import Any

import sympy

from pdeduel.errors import BadInput, unknown
from pdeduel.pde.expression import Expression, X, exp

MAX_LENGTH = 10_000
MAX_NESTING = 40
MAX_NODES = 10_000
MAX_TERMS = 500
MAX_ARGUMENTS = 12
MAX_CHOICES_IN_TEST = 4
_TOO_LARGE = f"the expression is too large; the limit is {MAX_NODES:,} operations"


def _power(base: sympy.Expr, power: sympy.Expr) -> sympy.Expr:
    if power.is_Rational and abs(power) > 32 and not base.is_number:
        power = sympy.Float(power)  # or SymPy may multiply it out, to learn whether it is real
    return exp(power) if base is sympy.E else base**power


_UNARY = "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh log sqrt sign floor erf erfc"
_FUNCTIONS: dict[str, tuple[Callable[..., Any], int | None]] = {
    **{name: (getattr(sympy, name), 1) for name in _UNARY.split()},
    **{f"arc{name}": (getattr(sympy, f"a{name}"), 1) for name in ("sin", "cos", "tan")},
    "exp": (exp, 1),
    "ln": (sympy.log, 1),
    "log10": (lambda x: sympy.log(x, 10), 1),
    "abs": (lambda x: abs(x) if x.is_number else sympy.Abs(x, evaluate=False), 1),
    "ceil": (sympy.ceiling, 1),
    "heaviside": (sympy.Heaviside, 1),
    "atan2": (sympy.atan2, 2),
    "arctan2": (sympy.atan2, 2),
    "hypot": (lambda a, b: sympy.sqrt(a**2 + b**2), 2),
    "mod": (lambda a, b: a - b * sympy.floor(a / b), 2),
    "pow": (_power, 2),
    "min": (lambda *args: sympy.Min(*args, evaluate=all(a.is_number for a in args)), None),
    "max": (lambda *args: sympy.Max(*args, evaluate=all(a.is_number for a in args)), None),
}
_OVER_AXES = {"sum": sympy.Add, "prod": sympy.Mul}
_COMPARISONS = {ast.Lt: sympy.Lt, ast.LtE: sympy.Le, ast.Gt: sympy.Gt, ast.GtE: sympy.Ge}
_SPELLINGS = str.maketrans({"^": "**", "−": "-", "×": "*", "·": "*", "π": "pi", "θ": "theta"})
_RAISED = re.compile("[⁻⁺]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_RESERVED = re.compile(r"[xyzr]|x\d+|xi|theta|pi|exact")


class Scope:
    """The names that a problem's expressions may use: coordinates, constants and parameters."""

    def __init__(self, dim: int, parameters: Mapping[str, float | str] | None = None) -> None:
        self.dim = dim
        self._parameters = {_spell(name): value for name, value in (parameters or {}).items()}
        for name in self._parameters:
            if _RESERVED.fullmatch(name) or name in _FUNCTIONS or iskeyword(name) or not name.isidentifier():
                raise BadInput(f'parameters.{name}: "{name}" is reserved or is not a plain name; rename it')
        axes = X[:dim]
        self._names = {"pi": sympy.pi, "e": sympy.E, **dict(zip("xyz", axes, strict=False))}
        self._names |= {str(axis): axis for axis in axes}
        if dim >= 1:
            self._names["r"] = sympy.sqrt(sympy.Add(*(axis**2 for axis in axes)))
        if dim >= 2:
            self._names["theta"] = sympy.atan2(axes[1], axes[0])
        self._nodes = 0
        self._open: list[str] = []

    def expression(self, value: float | str) -> Expression:
        self._nodes, self._open = 0, []
        try:
            return Expression(self._parse(value, 0), self.dim)
        except BadInput:
            raise
        except RecursionError:
            raise BadInput("the expression is too intricate; simplify its tests") from None
        except (ArithmeticError, TypeError, ValueError):  # SymPy, on 1/0 < x and the like
            raise BadInput(f'"{str(value)[:80]}" has no finite real value') from None

    def number(self, value: float | str) -> float:
        if not isinstance(value, str) and math.isfinite(value):
            return float(value)
        constant = self.expression(value).constant
        if constant is None:
            raise BadInput(f'"{value}" varies with position, but a number is needed here')
        return constant

    def integer(self, value: float | str, low: int, high: int) -> int:
        number = self.number(value)
        if not (number.is_integer() and low <= number <= high):
            raise BadInput(f"must be a whole number from {low} to the limit of {high}, not {number:g}")
        return int(number)

    def _parse(self, value: float | str, depth: int) -> sympy.Expr:
        if not isinstance(value, str):
            return _number(value)
        if len(value) > MAX_LENGTH:
            raise BadInput(f"the expression has {len(value):,} characters; the limit is {MAX_LENGTH:,}")
        if "#" in value:
            raise BadInput("an expression cannot hold a comment; put # after the closing quote")
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(" ".join(_spell(value).split()), mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            cause = getattr(error, "msg", "it is not plain text, or is nested too deeply")
            hint = "write products with *, as in 2*x, and close every bracket"
            raise BadInput(f'cannot read "{value[:80]}" ({cause}); {hint}') from None
        return self._walk(tree.body, depth)

    def _walk(self, node: ast.expr, depth: int) -> sympy.Expr:
        self._nodes += 1
        if depth > MAX_NESTING:
            raise BadInput(f"the expression is nested too deeply; the limit is {MAX_NESTING} levels")
        if self._nodes > MAX_NODES:
            raise BadInput(_TOO_LARGE)
        return _tame(self._build(node, depth + 1))

    def _build(self, node: ast.expr, depth: int) -> sympy.Expr:
        match node:
            case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
                return _number(value)
            case ast.Name(id=name):
                return self._name(name, depth)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as op, operand=operand):
                return self._walk(operand, depth) * (-1 if isinstance(op, ast.USub) else 1)
            case ast.BinOp(op=ast.Pow(), left=left, right=right):
                return _power(self._walk(left, depth), self._walk(right, depth))
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                terms = _chain(node, ast.Add, ast.Sub)
                return sympy.Add(*(sign * self._walk(term, depth) for term, sign in terms))
            case ast.BinOp(op=ast.Mult() | ast.Div()):
                terms = _chain(node, ast.Mult, ast.Div)
                return sympy.Mul(*(self._walk(term, depth) ** sign for term, sign in terms))
            case (
                ast.IfExp(test=test, body=yes, orelse=no)
                | ast.Call(func=ast.Name(id="where"), args=[test, yes, no], keywords=[])
            ):
                first = (self._walk(yes, depth), self._test(test, depth))
                return sympy.Piecewise(first, (self._walk(no, depth), True))
            case ast.Call(func=ast.Name(id=name), args=args, keywords=[]):
                return self._call(name, args, depth)
            case ast.Tuple():
                raise BadInput("a comma is out of place; write decimals with a point, as in 0.5")
            case ast.Compare():
                raise BadInput("a comparison is not a number; write where(x < 1, a, b)")
        raise BadInput("only numbers, names, + - * / ^ and plain functions such as sin(x) are allowed")

    def _name(self, name: str, depth: int) -> sympy.Expr:
        if name in self._open:
            raise BadInput(f'parameter "{name}" is defined in terms of itself')
        if name in self._parameters:
            self._open.append(name)
            value = self._parse(self._parameters[name], depth)
            self._open.pop()
            return value
        if name not in self._names:
            if _RESERVED.fullmatch(name) and name not in ("exact", "xi"):
                where = f"in {self.dim}D" if self.dim else "here, where a number is needed"
                raise BadInput(f'there is no coordinate "{name}" {where}')
            raise BadInput(unknown("name", name, [*self._parameters, *self._names]))
        return self._names[name]

    def _call(self, name: str, args: list[ast.expr], depth: int) -> sympy.Expr:
        if name in _OVER_AXES and len(args) == 1:
            outer, terms = self._names, []
            for axis in X[: self.dim]:
                self._names = outer | {"xi": axis}
                terms.append(self._walk(args[0], depth))
            self._names = outer
            return _OVER_AXES[name](*terms)
        if name in ("where", *_OVER_AXES):
            raise BadInput(f"{name} takes {'3 arguments' if name == 'where' else '1 argument'}")
        if name not in _FUNCTIONS:
            raise BadInput(unknown("function", name, [*_FUNCTIONS, *_OVER_AXES, "where"]))
        function, count = _FUNCTIONS[name]
        if len(args) != count and (count or not args):
            raise BadInput(f"{name} takes {count or 'some'} argument{'s' * (count != 1)}, not {len(args)}")
        if len(args) > MAX_ARGUMENTS:
            raise BadInput(f"{name} has too many arguments; the limit is {MAX_ARGUMENTS}")
        return function(*(self._walk(arg, depth) for arg in args))

    def _test(self, node: ast.expr, depth: int) -> Any:
        match node:
            case ast.BoolOp(op=op, values=values) if depth <= MAX_NESTING:
                join = sympy.And if isinstance(op, ast.And) else sympy.Or
                return join(*(self._test(value, depth + 1) for value in values))
            case ast.Compare(ops=ops) if all(type(op) in _COMPARISONS for op in ops):
                sides = [self._walk(side, depth) for side in (node.left, *node.comparators)]
                if sum(side.count(sympy.Rel) for side in sides) > MAX_CHOICES_IN_TEST:
                    raise BadInput(f"a test holds too many other tests; the limit is {MAX_CHOICES_IN_TEST}")
                return sympy.And(*(_COMPARISONS[type(op)](*sides[i : i + 2]) for i, op in enumerate(ops)))
        raise BadInput('a test compares with <, <=, > or >=, and joins comparisons with "and" or "or"')


def _spell(text: str) -> str:
    """Python's spelling. It normalises names, so that the micro sign becomes a Greek mu."""
    text = unicodedata.normalize("NFKC", _RAISED.sub(r"^(\g<0>)", text))
    return re.sub(r"\blambda\b", "λ", text.translate(_SPELLINGS))


def _chain(node: ast.expr, direct: type, inverse: type) -> list[tuple[ast.expr, int]]:
    """The terms of a + b − c, or the factors of a * b / c, each with its sign: a long sum is not nesting."""
    terms = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, direct | inverse):
        terms.append((node.right, 1 if isinstance(node.op, direct) else -1))
        node = node.left
    if len(terms) >= MAX_TERMS:
        raise BadInput(f"a sum or product has too many terms; the limit is {MAX_TERMS}")
    return [(node, 1), *reversed(terms)]


def _number(value: float) -> sympy.Expr:
    if not abs(value) < 1e308:
        raise BadInput("a number is too large, or is not finite")
    return sympy.Integer(value) if value == int(value) and abs(value) <= 1e4 else sympy.Float(value)


def _tame(tree: sympy.Expr) -> sympy.Expr:
    """Refuse what is not finite and real, and round large fractions, whose exact powers never finish."""
    if any(True for _ in islice(sympy.preorder_traversal(tree), MAX_NODES, MAX_NODES + 1)):
        raise BadInput(_TOO_LARGE)
    if tree.has(sympy.zoo, sympy.nan, sympy.oo, -sympy.oo, sympy.I):
        raise ArithmeticError
    numbers = tree.atoms(sympy.Number)
    if not all(math.isfinite(float(n)) for n in (numbers | {tree} if tree.is_number else numbers)):
        raise ArithmeticError
    if tree.is_number and (tree.count_ops() > 8 or abs(float(tree)) > 1e4):
        return sympy.Float(float(tree))
    large = {n: sympy.Float(float(n)) for n in numbers if n.is_Rational and max(abs(n.p), n.q) > 10_000}
    return tree.xreplace(large) if large else tree
