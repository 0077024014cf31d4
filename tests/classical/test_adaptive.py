"""Adaptive elements meet published values, and the reference's last difference bounds its error."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from stating import LINE, SQUARE, disc, on, problem

from pdeduel.classical import AdaptiveElements, reference
from pdeduel.pde import read_problem

PROBLEMS = Path(__file__).parents[2] / "problems"
SIZES = [40_000, pytest.param(AdaptiveElements.max_unknowns, marks=pytest.mark.slow)]
KOCH = {
    (0.25, 0): 0.1427804,
    (0.5, 0): 0.6372522,
    (0, 0.5): -0.4896861,
    (0, 0.9): -0.9765994,
    (0.3, 0.4): -0.1964408,
    (0.75, 0.43): 0.4834752,
}


def named(name):
    return read_problem(PROBLEMS / f"{name}.toml")


def last(stated, size):
    *_, solution = AdaptiveElements(max_unknowns=size)(stated.blind())
    return solution


def distance(stated, u, v):
    x = stated.domain.sample(5000, np.random.default_rng(0)).x
    return np.linalg.norm(u(x) - v(x)) / np.linalg.norm(v(x))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(
    ("name", "within"), [("l_shape", 1e-8), ("torsion", 1e-8), ("pinnacle_2d_c", 1e-6), ("nafems_t4", 1e-4)]
)
def test_published_values(name, within, size):
    stated = named(name)
    probes = stated.answer.probes
    assert last(stated, size).u(probes[:, :-1]) == pytest.approx(probes[:, -1], abs=within, rel=0)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("name", ["nist_peak", "nist_wave_front", "nist_corner", "nist_boundary_layer"])
def test_peaks_fronts_corners_and_layers(name, size):
    stated = named(name)
    assert distance(stated, last(stated, size).u, stated.answer.exact) < 1e-6


def test_a_jump_in_dirichlet_values_does_not_starve_the_rest():
    conditions = on("bottom", dirichlet=0), on(["left", "right", "top"], dirichlet="exact")
    stated = problem(SQUARE, *conditions, exact="theta + sin(9*x) * sin(9*y)", f="exact")
    assert distance(stated, last(stated, 20_000).u, stated.answer.exact) < 1e-6


def test_a_change_of_condition_along_a_straight_side():
    conditions = on("edge0", neumann=0), on([f"edge{i}" for i in range(1, 5)], dirichlet="exact")
    domain = {"polygon": [[-1, 0], [0, 0], [1, 0], [1, 1], [-1, 1]]}
    stated = problem(domain, *conditions, exact="sqrt(r) * sin(atan2(abs(y), x) / 2)")
    assert distance(stated, last(stated, 20_000).u, stated.answer.exact) < 1e-7


def test_round_off_stays_small_under_a_high_contrast():
    exact = "where(x < 0.5, sin(x - 0.5), sin(x - 0.5) / 1e8) + 1"
    conditions = on("left", dirichlet="exact"), on("right", flux="exact")
    stated = problem(LINE, *conditions, exact=exact, f="exact", regions=[{"interval": [0.5, 1], "k": 1e8}])
    assert distance(stated, last(stated, 20_000).u, stated.answer.exact) < 1e-10


@pytest.mark.parametrize(("scale", "shift"), [(1e-5, 0), (1e4, 0), (1, 1000)])
def test_units_and_origin_do_not_matter(scale, shift):
    def centre_value(scale, shift):
        corners = shift + scale * np.array([[0, 0], [2, 0], [2, 1], [1, 1], [1, 2], [0, 2]])
        hole = disc(shift + 0.5 * scale, shift + 1.4 * scale, 0.2 * scale)
        stated = problem({"polygon": corners.tolist(), "holes": [hole]}, f=scale**-2)
        return last(stated, 15_000).u(np.full((1, 2), shift + 0.7 * scale))

    assert centre_value(scale, shift) == pytest.approx(centre_value(1, 0), rel=1e-6)


def test_an_indefinite_problem():
    stated = problem(SQUARE, exact="sin(12*x + 9*y)", c=-300, f="exact")
    assert distance(stated, last(stated, 20_000).u, stated.answer.exact) < 1e-5


def test_it_stops_early_on_a_polynomial():
    stated = problem(SQUARE, exact="x^2 * y", f="exact")
    solutions = list(AdaptiveElements()(stated.blind()))
    assert solutions[-1].dofs < 20_000 and not solutions[-1].from_scratch
    assert distance(stated, solutions[-1].u, stated.answer.exact) < 1e-13


@pytest.mark.slow
def test_an_inclusion_that_touches_the_boundary():
    stated = problem(SQUARE, exact="sin(3*x) * exp(y)", f="exact", regions=[disc(0.41, 0.2, 0.2, c=9)])
    assert distance(stated, last(stated, 250_000).u, stated.answer.exact) < 1e-8


@pytest.mark.parametrize(
    "name",
    ["grossmann_1d", *(pytest.param(n, marks=pytest.mark.slow) for n in ("nist_corner", "two_materials"))],
)
def test_each_difference_of_references_bounds_the_error(name):
    stated = named(name)
    solutions = list(reference(stated.blind()))
    for coarse, fine in pairwise(solutions):
        assert distance(stated, fine.u, stated.answer.exact) < distance(stated, coarse.u, fine.u) + 1e-11


def test_one_solve_on_the_snowflake_is_near_its_published_values():
    assert last(named("koch"), 1).u(np.array(list(KOCH))) == pytest.approx(list(KOCH.values()), abs=2e-4)


@pytest.mark.slow
def test_the_snowflake_reference():
    *_, solution = reference(named("koch").blind())
    assert solution.u(np.array(list(KOCH))) == pytest.approx(list(KOCH.values()), abs=1e-6, rel=0)
