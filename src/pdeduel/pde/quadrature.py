"""Integration over a whole domain."""

import numpy as np

from pdeduel.pde.boundary import Points
from pdeduel.pde.meshing import triangulate
from pdeduel.pde.problem import Problem
from pdeduel.pde.rules import cube_rule, line_rule, product_rule, simplex_rule


def quadrature(problem: Problem, n: int = 1000) -> Points:
    """A Gauss rule of roughly `n` points that respects holes, arcs and interfaces.

    An intricate outline takes more points than were asked for. Above 3D the rule is quasi-Monte Carlo.
    """
    domain = problem.domain
    if domain.dim > 2:
        t, weights = cube_rule(domain.dim, n)
        return Points(domain.bounds[:, 0] + t * np.ptp(domain.bounds, axis=1), weights * domain.measure)
    if lines := domain.grid_lines():
        rules = []
        for line in lines:
            t, weights = line_rule(max(8, round(n ** (1 / domain.dim) / (len(line) - 1))))
            rules.append(
                ((line[:-1, None] + np.outer(np.diff(line), t)).ravel(), np.outer(np.diff(line), weights))
            )
        return Points(*product_rule(rules))
    mesh = triangulate(problem, np.sqrt(domain.measure * 100 / n))
    bary, weights = simplex_rule(2, 2 * int(np.clip(np.sqrt(n / len(mesh.cells)), 2, 8)) - 1)
    cells = np.arange(len(mesh.cells))
    return Points(mesh.place(cells, bary).reshape(-1, 2), (mesh.densities(cells, bary) * weights).ravel())
