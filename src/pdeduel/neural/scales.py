"""The size of u and of the domain, read off the data, so that training does not depend on units."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pdeduel.pde import Problem


@dataclass(frozen=True)
class Scales:
    """u is about `offset` ± `scale`, and varies over about `length`."""

    offset: float
    scale: float
    length: float


def scales(problem: Problem) -> Scales:
    domain, rng = problem.domain, np.random.default_rng(0)
    length = float(np.mean(np.ptp(domain.bounds, axis=1) ** -2.0) ** -0.5 / 2)
    # The equation and each condition are read as `hold` · u + `give` · (a change in u) = `data`.
    x = domain.sample(256, rng).x
    give = 2 * domain.dim * problem.k(x) / length**2 + np.linalg.norm(problem.b(x), axis=1) / length
    relations = [(problem.c(x), give, problem.f(x))]
    for condition in problem.conditions:
        points = condition.boundary.sample(64, rng)
        a, b, g = problem.robin(condition, points.x, points.normals)
        relations.append((a, abs(b) / length, g))
    shares = [(hold / (abs(hold) + give), data / (abs(hold) + give)) for hold, give, data in relations]
    if problem.gauge:
        offset = problem.gauge.value
    else:
        grip = sum(np.mean(hold**2) for hold, _ in shares)
        offset = sum(np.mean(hold * data) for hold, data in shares) / grip if grip else 0.0
    scale = max(np.sqrt(np.mean((data - hold * offset) ** 2)) for hold, data in shares)
    return Scales(float(offset), float(scale if scale > 1e-12 * abs(offset) else abs(offset) or 1), length)
