"""Does the gate catch real faults, and stay quiet without them?

    pytest benchmarks/test_gate_calibration.py --targets -s

Run as a script, with PROBLEM/SOLVER arguments, it prints their entries: the reruns are such processes.
"""

import itertools
import os
import platform
import subprocess
import sys
from dataclasses import replace
from functools import cache

import pytest

pytestmark = pytest.mark.targets

# Every rerun has the quick cases. They take turns at the slower ones.
QUICK = [
    *(f"poisson_1d_neumann/{solver}" for solver in ("fd", "fem_p1", "fem_p2", "fem", "pinn")),
    *("poisson_1d_periodic/fd", "poisson_1d_periodic/pinn", "poisson_2d_sine/pinn"),
]
IN_TURN = [
    *(f"poisson_1d_{kind}/pinn_adam" for kind in ("dirichlet", "neumann", "periodic")),
    "nist_corner/fem",
    "poisson_2d_sine/fem_p2",
]


def measure(name, plant=dict):
    """The entry of a case, after `plant` has spoilt the code, or returned settings to edit in its solver."""
    from pdeduel import harness, tracking
    from pdeduel.harness.environment import libraries

    problem, solver = name.split("/")
    (case,) = harness.plan(problem, solver)
    run = harness.run_case(replace(case, solver=replace(case.solver, changes=plant())))
    return tracking.make_entry(run.rows, run.info, case.problem.fingerprint, case.problem.dim, libraries())


sound = cache(measure)


def flipped_neumann_sign(patch):
    from pdeduel.pde import Problem

    robin = Problem.robin

    def flipped(problem, condition, x, normals):
        a, b, g = robin(problem, condition, x, normals)
        return a, b, -g if condition.kind == "neumann" else g

    patch.setattr(Problem, "robin", flipped)
    return {}


def lost_order(patch):
    """Each midside value becomes the mean of its ends: the unknowns stay, and the order falls to 2."""
    from pdeduel.classical import elements

    galerkin = elements.galerkin

    def straightened(space):
        field, solved = galerkin(space)
        nodes = space.element.nodes
        vertices = space.dofs[:, nodes.argmax(0)]
        field.values[space.dofs] = field.values[vertices] @ nodes.T
        return field, solved

    patch.setattr(elements, "galerkin", straightened)
    return {}


def float32(patch):
    return {"dtype": "float32"}


def thirty_steps(patch):
    return {"steps": 30}


def dropped_slope_term(patch):
    """Planted in 2D: on an interval the equation and the matching values already imply matching slopes."""
    from pdeduel.neural import collocation

    rows = collocation.condition_rows

    def without_slopes(*arguments):
        return (term for term in rows(*arguments) if not term.name.endswith(".slope"))

    patch.setattr(collocation, "condition_rows", without_slopes)
    return {}


@pytest.mark.parametrize(
    ("fault", "name"),
    [
        *((flipped_neumann_sign, f"poisson_1d_neumann/{solver}") for solver in ("fd", "fem_p2", "pinn")),
        (lost_order, "poisson_1d_neumann/fem_p2"),
        (float32, "poisson_1d_neumann/pinn"),
        (thirty_steps, "poisson_1d_dirichlet/pinn_adam"),
        (dropped_slope_term, "poisson_2d_periodic/pinn"),
    ],
)
def test_a_planted_fault_is_caught(fault, name, monkeypatch):
    from pdeduel.tracking import judge

    old = sound(name)
    verdict = judge(old, measure(name, lambda: fault(monkeypatch)))
    print(f"\n{fault.__name__}, {name}: {old.rel_l2:.1e} became {verdict.new.rel_l2:.1e}; {verdict.detail}")
    assert verdict.outcome == "worse", verdict.explain()


def environments():
    """Twenty mixtures of thread count and of the code paths of torch, MKL and OpenBLAS."""
    x86 = platform.machine() in ("x86_64", "AMD64")
    paths = itertools.product(("", "avx2" * x86, "default"), ("AUTO", "COMPATIBLE"), ("1", "2"))
    kernels = itertools.cycle(["", "Haswell", "Sandybridge", "Nehalem", "Prescott"] if x86 else [""])
    for (aten, mkl, threads), kernel in itertools.islice(zip(itertools.cycle(paths), kernels), 20):
        names = ("ATEN_CPU_CAPABILITY", "MKL_CBWR", "PDEDUEL_THREADS", "OMP_NUM_THREADS", "OPENBLAS_CORETYPE")
        yield {
            name: value
            for name, value in zip(names, (aten, mkl, threads, threads, kernel), strict=True)
            if value
        }


def test_twenty_reruns_raise_no_alarm():
    from pdeduel.tracking import judge, sheet
    from pdeduel.tracking.gate import limit

    found = {}
    for environment, slow in zip(environments(), itertools.cycle([*IN_TURN, None, None])):
        names = QUICK + [slow] * bool(slow)
        env = os.environ | environment | {"OMP_WAIT_POLICY": "passive", "OPENBLAS_THREAD_TIMEOUT": "4"}
        printed = subprocess.run(
            [sys.executable, __file__, *names], env=env, stdout=subprocess.PIPE, check=True
        )
        for entry in sheet.parse(printed.stdout, "a rerun").values():
            found.setdefault(f"{entry.problem}/{entry.solver}", []).append(entry)
    alarms = []
    for name, reruns in found.items():
        runs = [sound(name), *reruns]
        # Any of these could have been the baseline, so every pair is judged.
        alarms += [v.explain() for pair in itertools.permutations(runs, 2) if (v := judge(*pair)).fails]
        low, high = min(runs, key=lambda run: run.rel_l2), max(run.rel_l2 for run in runs)
        most = limit(low.rel_l2, low.ratio, low.floor, low.reference_error)
        print(f"\n{name}: {low.rel_l2:.3e} to {high:.3e} in {len(runs)} runs; limit {most:.3e}", end="")
    assert not alarms, alarms[0]


if __name__ == "__main__":
    from pdeduel.tracking import sheet

    sys.stdout.buffer.write(sheet.render(map(measure, sys.argv[1:]), {}).encode())
