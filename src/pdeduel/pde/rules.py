"""Quadrature rules on the unit cube and the unit simplex. Weights sum to one."""

from functools import cache

import numpy as np
from scipy.special import roots_jacobi

Rule = tuple[np.ndarray, np.ndarray]


def product_rule(rules: list[Rule]) -> Rule:
    """The tensor product of one-dimensional rules."""
    points, weights = np.zeros((1, 0)), np.ones(1)
    for t, w in rules:
        points = np.column_stack([np.repeat(points, len(t), 0), np.tile(t, len(points))])
        weights = np.outer(weights, w).ravel()
    return points, weights


@cache
def _gauss(count: int, power: int = 0) -> Rule:
    t, w = roots_jacobi(count, power, 0)
    return (t + 1) / 2, w / w.sum()


def line_rule(n: int) -> Rule:
    """About `n` Gauss points on [0, 1], in panels of at most 16."""
    panels = -(-n // 16)
    t, w = _gauss(-(-n // panels))
    return ((np.arange(panels)[:, None] + t) / panels).ravel(), np.tile(w, panels) / panels


def sobol(dim: int, n: int, seed: int) -> np.ndarray:
    """Scrambled Sobol points: the power of two at or above `n`."""
    from scipy.stats import qmc  # slow to import, and needed only in higher dimensions

    return qmc.Sobol(dim, rng=seed).random_base2(int(np.ceil(np.log2(n))))


def cube_rule(dim: int, n: int) -> Rule:
    """About `n` points in [0, 1]^dim: Gauss up to three dimensions, quasi-Monte Carlo above."""
    if dim > 3:
        points = sobol(dim, n, 0)
        return points, np.full(len(points), 1 / len(points))
    return product_rule([line_rule(max(2, round(n ** (1 / dim)))) for _ in range(dim)])


def collapse(t: np.ndarray) -> np.ndarray:
    """Map the cube (n, d) onto the simplex, as barycentric coordinates (n, d + 1)."""
    rest = np.cumprod(np.column_stack([np.ones(len(t)), 1 - t]), 1)
    return np.column_stack([rest[:, -1], t * rest[:, :-1]])


@cache
def simplex_rule(dim: int, degree: int) -> Rule:
    """Barycentric points (q, dim + 1) and weights, exact for polynomials of the given degree."""
    points, weights = product_rule([_gauss(degree // 2 + 1, dim - 1 - i) for i in range(dim)])
    return collapse(points), weights
