"""The snowflake's lattice, meshes, skips and settings."""

import numpy as np
import pytest
from scipy import sparse
from stating import ELL, SQUARE, disc, on, problem

from pdeduel.classical import AdaptiveElements, FiniteDifferences, FiniteElements
from pdeduel.classical.multigrid import geometric
from pdeduel.errors import BadInput
from pdeduel.pde import Lattice, lattice_mesh, triangulate
from pdeduel.pde.corners import corners
from pdeduel.pde.rules import simplex_rule
from pdeduel.solver import Unsupported


def snowflake(level):
    return problem({"koch": {"level": level}}, on("all", dirichlet="cos(2*theta)"))


@pytest.mark.parametrize(("level", "points", "triangles"), [(1, 1, 12), (3, 469, 1128), (5, 45_397, 93_864)])
def test_differences_and_linear_elements_agree_on_the_lattice(level, points, triangles):
    stated = snowflake(level)
    *_, fd = FiniteDifferences(max_unknowns=1)(stated)  # the outline's own lattice is never left out
    p1 = next(FiniteElements(1)(stated))
    assert (fd.dofs, p1.dofs, len(lattice_mesh(stated).cells)) == (points, points, triangles)
    rng, lattice = np.random.default_rng(0), Lattice.over(stated.domain)
    inside, rim = stated.domain.sample(500, rng).x, stated.domain.boundary.sample(500, rng).x
    x = np.concatenate([lattice.points(lattice.interior[::7]), inside, rim])
    assert abs(fd.u(x) - p1.u(x)).max() < 1e-8
    assert abs(fd.grad(inside) - p1.grad(inside)).max() < 1e-6


def test_differences_climb_to_the_snowflake_s_lattice_by_those_of_lower_levels():
    stated = problem({"koch": {"level": 4}}, exact="exp(x) * sin(y)")
    rungs, x = (
        list(FiniteDifferences(max_unknowns=1)(stated)),
        stated.domain.sample(2000, np.random.default_rng(0)).x,
    )
    errors = np.array([np.std(rung.u(x) - stated.answer.exact(x)) for rung in rungs])
    assert [rung.dofs for rung in rungs] == [37, 469, 4789]
    assert (errors[:-1] / errors[1:] > 3**1.7).all()


@pytest.mark.parametrize("divisions", [4, 8])
def test_a_cycle_on_the_lattice_s_own_levels_is_symmetric_and_cuts_the_error_at_any_size(divisions):
    lattice, rng = Lattice.over(snowflake(3).domain, divisions), np.random.default_rng(0)
    nodes, size = lattice.interior, lattice.shape[0] * lattice.shape[1]
    arms = [sign * lattice.stride(step) for step in lattice.steps for sign in (1, -1)]
    everywhere = sparse.diags_array([6.0] + [-1.0] * 6, offsets=[0, *arms], shape=(size, size), format="csr")
    matrix = everywhere[nodes][:, nodes]
    cycle = geometric(*np.divmod(nodes, lattice.shape[1]), matrix)
    a, error = rng.normal(size=(2, len(nodes)))
    assert a @ cycle(error) == pytest.approx(error @ cycle(a))
    for _ in range(20):
        error /= np.linalg.norm(error)
        error -= cycle(matrix @ error)
    assert np.linalg.norm(error) < 0.5


def test_large_quadratic_systems_keep_their_order_under_multigrid():
    stated = problem(SQUARE, exact="exp(x) * sin(3*y)", k="1 + x", c=50, f="exact")
    *_, factored, iterated = FiniteElements(2, max_unknowns=30_000)(stated)
    x = stated.domain.sample(5000, np.random.default_rng(0)).x
    coarse, fine = (np.std(rung.u(x) - stated.answer.exact(x)) for rung in (factored, iterated))
    assert factored.residual < 1e-12 < iterated.residual < 2e-10
    assert coarse / fine == pytest.approx(8, rel=0.1)


def test_refined_meshes_conform_and_keep_each_material_s_area():
    stated = problem(SQUARE | {"holes": [disc(0.2, 0.7, 0.1)]}, regions=[disc(1, 0, 0.5, k=2)])
    mesh, rng = triangulate(stated, 0.25), np.random.default_rng(0)
    for _ in range(5):
        mesh = mesh.bisected(rng.random(len(mesh.cells)) < 0.2)[0]
    mesh = mesh.subdivided()
    alone = np.bincount(mesh.edges[0].ravel())[mesh.edges[0]] == 1
    assert (alone == ((mesh.labels >= 0) & (mesh.labels < len(stated.domain.boundary)))).all()
    bary, weights = simplex_rule(2, 8)
    areas = np.bincount(mesh.material, mesh.densities(np.arange(len(mesh.cells)), bary) @ weights)
    assert areas == pytest.approx([1 - np.pi / 100 - np.pi / 16, np.pi / 16], rel=1e-8)


def test_corner_exponents():
    found = corners(
        problem(ELL, on("edge2", neumann=0), on([f"edge{i}" for i in (0, 1, 3, 4, 5)], dirichlet=0))
    )
    exponents = dict(zip(map(tuple, found.x.tolist()), found.exponent, strict=True))
    assert [exponents[at] for at in ((0, 0), (1, 0), (1, 1))] == pytest.approx([2 / 3, 2, 1])


@pytest.mark.parametrize("solver", [FiniteDifferences(), FiniteElements(2), AdaptiveElements()], ids=repr)
def test_data_with_no_value_at_a_corner(solver):
    solution = next(solver(problem(SQUARE, exact="r^2 * log(r)", f="exact")))
    assert solution.u(np.zeros((1, 2))) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    ("solver", "stated", "reason"),
    [
        (FiniteDifferences(), problem(ELL, on("all", neumann=0), c=1), "need Dirichlet data"),
        (FiniteDifferences(), problem(regions=[disc(0.5, 0.5, 0.2, k=2)]), "along the grid lines"),
        (FiniteDifferences(), problem({"box": [[0, 1]] * 20}), r"3.49e\+09 nodes and about .* GB"),
        (FiniteElements(2, gigabytes=0.01), snowflake(4), "nodes and about .* GB"),
        (AdaptiveElements(gigabytes=1e-6), problem(), "nodes and about .* GB"),
        (AdaptiveElements(), problem({"box": [[0, 1]] * 4}), "up to three dimensions"),
    ],
)
def test_skips_give_their_reason(solver, stated, reason):
    with pytest.raises(Unsupported, match=reason):
        next(solver(stated))


@pytest.mark.parametrize(
    "settings", [{"degree": 0}, {"degree": 2.5}, {"max_unknowns": "many"}, {"growth": 1}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(BadInput, match=next(iter(settings))):
        AdaptiveElements(**settings)
