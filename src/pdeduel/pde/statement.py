"""A problem as plain data for people to read: LaTeX formulas and an outline to draw."""

from typing import Any

import numpy as np
import sympy

from pdeduel.errors import listing
from pdeduel.pde.boundary import Curves, as_points
from pdeduel.pde.conditions import Condition, Mean, Pin
from pdeduel.pde.expression import NORMAL, Expression, X
from pdeduel.pde.problem import Problem
from pdeduel.pde.shapes import Shape, show_point

_LONGEST = 60  # operations; a longer derived datum is named, not written out


def statement(problem: Problem) -> list[dict[str, str]]:
    """Lines of `latex`, which holds no user's words, and of plain text that says `where` each holds."""
    lines, background = [], "the background material" if problem.domain.regions else "the domain"
    for i, material in enumerate([background, *problem.domain.regions]):
        k, c, f = (coefficient.by_material[i] for coefficient in (problem.k, problem.c, problem.f))
        if k.constant is None:
            left = rf"-\nabla\cdot({_factor(k)}\nabla u)"
        else:
            left = f"-{_factor(k)}" + ("u''" if problem.dim == 1 else r"\Delta u")
        if not problem.symmetric:
            left += rf" + ({', '.join(map(_latex, problem.velocity))})\cdot\nabla u"
        if c.constant != 0:
            left += f" + {_factor(c)}u"
        lines.append((f"{left} = {_latex(f, 'f')}", f"in {material}"))
    lines += [(_condition(condition), f"on {listing(condition.on)}") for condition in problem.conditions]
    lines += [
        (r"u \text{ and its flux match}", "across {} and {}".format(*tie.on)) for tie in problem.periodic
    ]
    match problem.gauge:
        case Pin(at=point, value=value):
            lines.append((f"u = {value:.10g}", f"at {show_point(point)}"))
        case Mean(value=value):
            lines.append((rf"\bar u = {value:.10g}", "the mean over the domain"))
    if problem.answer.exact is not None:
        lines.append((f"u = {_latex(problem.answer.exact, 'u')}", "the exact solution"))
    return [{"latex": latex, "where": where} for latex, where in lines]


def outline(shape: Shape) -> np.ndarray:
    """A plane shape as an anticlockwise ring of points (n, 2), with circles finely divided."""
    curves = shape.boundary
    assert isinstance(curves, Curves)
    if curves.sweep.any():
        return as_points(curves.position(np.repeat(np.arange(4), 32), np.tile(np.arange(32) / 32, 4)))
    if len(curves) == 4:  # a rectangle's sides are not in order
        order = [0]
        while len(order) < 4:
            order.append(int(np.argmin(abs(curves.start - curves.end[order[-1]]))))
        return as_points(curves.start[order])
    return as_points(curves.start if curves.end[0] == curves.start[1] else curves.start[::-1])


def _latex(expression: Expression, name: str = "g") -> str:
    tree: Any = expression.tree
    if tree.has(*NORMAL[: expression.dim]) or _longer(tree, 4 * _LONGEST) or tree.count_ops() > _LONGEST:
        return rf"{name}(x) \text{{ (too long to show, or derived from the exact solution)}}"
    names = dict(zip(X, "xyz", strict=False)) if expression.dim <= 3 else {}
    rounded = tree.xreplace({number: _short(number) for number in tree.atoms(sympy.Float)})
    return sympy.latex(rounded, symbol_names=names, inv_trig_style="full", ln_notation=True)


def _short(number: sympy.Float) -> sympy.Number:
    whole = float(number).is_integer() and 1 <= abs(number) < 1e7
    return sympy.Integer(number) if whole else sympy.Float(number, 10)


def _longer(tree: Any, most: int) -> bool:
    return any(i >= most for i, _ in zip(range(most + 1), sympy.preorder_traversal(tree), strict=False))


def _factor(expression: Expression) -> str:
    if expression.constant == 1:
        return ""
    bare = not expression.tree.is_Add and not expression.tree.could_extract_minus_sign()
    return _latex(expression) + r"\," if bare else rf"\left({_latex(expression)}\right)"


def _condition(condition: Condition) -> str:
    slope = "k\\," * (condition.kind == "flux") + r"\partial u/\partial n"
    terms = [
        _factor(factor) + term
        for factor, term in ((condition.a, "u"), (condition.b, slope))
        if factor.constant != 0
    ]
    return f"{' + '.join(terms)} = {_latex(condition.g)}"
