"""One solution's row of metrics."""

import time
from typing import Any

import numpy as np

from pdeduel.harness.points import REPLICAS, SEED
from pdeduel.harness.reference import Reference
from pdeduel.pde import Problem
from pdeduel.pde.expression import to_numpy
from pdeduel.pde.shapes import show_point
from pdeduel.solver import Function, Solution


class BadSolution(Exception):
    """What a solver yielded breaks the contract."""


def evaluate(function: Function, x: np.ndarray, name: str = "u") -> np.ndarray:
    """Call a solution's function on a copy of the points, and insist on the right shape and finite values."""
    wanted = x.shape if name == "grad" else x.shape[:1]
    if not len(x):
        return np.empty(wanted)
    result = function(x.copy())
    if result is None:
        raise BadSolution(f"Solution.{name} returned None; it must return an array of shape {wanted}")
    values = to_numpy(result)
    if values.shape != wanted:
        raise BadSolution(
            f"Solution.{name} returned shape {values.shape} for points {x.shape}; it must be {wanted}"
        )
    if not np.isfinite(values).all():
        bad = ~np.isfinite(values.reshape(len(x), -1)).all(1)
        kind = "NaN" if np.isnan(values).any() else "infinity"
        count = f"{bad.sum():,} of {len(x):,} points"
        raise BadSolution(f"Solution.{name} gave {kind} at {count}, such as {show_point(x[bad][0])}")
    return values


class Scorer:
    """Gives each of a run's solutions the metrics whose inputs it provides.

    A solver that shows its best so far repeats itself, so the same values of u get the same metrics.
    """

    def __init__(self, problem: Problem, reference: Reference) -> None:
        self.problem, self.reference = problem, reference
        self._last: tuple[Any, dict[str, Any]] = None, {}

    def __call__(self, solution: Solution) -> dict[str, Any]:
        row: dict[str, Any] = {}
        if solution.residual is not None:
            row |= {"residual": float(solution.residual), "residual_kind": "algebraic"}
        if self.reference.points is None:
            return row
        start = time.perf_counter()
        u = evaluate(solution.u, self.reference.points.x)
        row["eval_s"] = time.perf_counter() - start
        seen = u.tobytes(), solution.grad is None, solution.laplacian is None
        if seen != self._last[0]:
            self._last = seen, _metrics(self.problem, self.reference, solution, u)
        return row | self._last[1]


def _metrics(problem: Problem, reference: Reference, solution: Solution, u: np.ndarray) -> dict[str, Any]:
    points, truth = reference.points, reference.u
    assert points is not None and truth is not None
    row: dict[str, Any] = {"reference_error": reference.uncertainty}
    error = u - truth
    if problem.floating:
        row["offset"] = points.mean(error)
        error = error - row["offset"]
    norm = points.mean(truth**2) or 1.0
    row |= {"rel_l2": float(np.sqrt(points.mean(error**2) / norm)), "max_error": float(abs(error).max())}
    if reference.kind != "data":
        shares = (points.weights * error**2).reshape(-1, REPLICAS).sum(0) * REPLICAS / points.weights.sum()
        row["sampling_error"] = float(np.sqrt(shares / norm).std(ddof=1) / np.sqrt(REPLICAS))
    laplacian = evaluate(solution.laplacian, points.x, "laplacian") if solution.laplacian else None
    grad = evaluate(solution.grad, points.x, "grad") if solution.grad else None
    if grad is not None and reference.grad is not None:
        energy = points.mean((reference.grad**2).sum(1))
        flat = energy <= 1e-20 * norm / problem.domain.size**2
        row["rel_h1"] = float(
            np.sqrt(points.mean(((grad - reference.grad) ** 2).sum(1)) / (1.0 if flat else energy))
        )
    driftless = problem.symmetric and all(k.constant is not None for k in problem.k.by_material)
    if laplacian is not None and (grad is not None or driftless):
        defect = problem.residual(points.x, u, np.zeros_like(points.x) if grad is None else grad, laplacian)
        row |= {"residual": float(np.sqrt(points.mean(defect**2))), "residual_kind": "strong"}
    return row | {"boundary_error": _boundary_error(problem, solution)}


def _boundary_error(problem: Problem, solution: Solution) -> float | None:
    """The RMS over the boundary of a u + b ∂u/∂n − g, and of the jump in u across periodic pairs."""
    rng, whole, total = np.random.default_rng(SEED), problem.domain.boundary, 0.0

    def count(measure: float) -> int:
        return 16 + int(max(2048, min(2 * len(whole), 20_000)) * measure / whole.measure)

    for condition in problem.conditions:
        wall = condition.boundary.sample(count(condition.boundary.measure), rng)
        a, b, g = problem.robin(condition, wall.x, wall.normals)
        defect = a * evaluate(solution.u, wall.x) - g
        if condition.kind != "dirichlet":
            if solution.grad is None:
                return None
            behind = problem.domain.inward(wall.x, wall.normals) if problem.domain.regions else wall.x
            defect += b * (evaluate(solution.grad, behind, "grad") * wall.normals).sum(1)
        total += wall.weights @ defect**2
    for tie in problem.periodic:
        wall = tie.boundary.sample(count(tie.boundary.measure), rng)
        total += (
            2 * wall.weights @ (evaluate(solution.u, wall.x) - evaluate(solution.u, wall.x + tie.shift)) ** 2
        )
    return float(np.sqrt(total / whole.measure))
