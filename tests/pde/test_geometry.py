"""Domains, their samplers and their quadratures, against areas and the divergence theorem."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stating import CENTRED, LINE, SQUARE, disc, on, problem

from pdeduel.pde import Koch, quadrature


@st.composite
def plates(draw):
    """A star-shaped polygon with two holes and a region across its edge: moved, scaled, either way round."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    count, size = draw(st.integers(6, 14)), 10.0 ** draw(st.integers(-6, 6))
    middle = size * draw(st.sampled_from([0, 1000])) * rng.normal(size=2)
    angles = 2 * np.pi * (np.arange(count) + 0.5 * rng.random(count)) / count
    ring = middle + size * rng.uniform(1, 2, (count, 1)) * np.c_[np.cos(angles), np.sin(angles)]
    ring = ring[:: draw(st.sampled_from([1, -1]))]
    ring = np.r_[ring, ring[: draw(st.integers(0, 1))]]
    holes = [
        disc(*middle, size / 5),
        {"rectangle": middle[:, None] + size * np.array([[0.3, 0.5], [0, 0.2]])},
    ]
    region = disc(*(middle + size * np.array([1.1, 0])), size, k=3)
    return problem({"polygon": ring, "holes": holes}, regions=[region]), middle, size


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(plates())
def test_any_plate_is_consistent(case):
    plate, middle, size = case
    domain, rng = plate.domain, np.random.default_rng(0)
    wall, inside = domain.boundary.quadrature(400), quadrature(plate, 2000)
    assert wall.weights @ ((wall.x - middle) * wall.normals).sum(1) / 2 / domain.measure == pytest.approx(1)
    s, t = ((wall.x - middle) / size).T
    through = wall.weights @ (s**3 * wall.normals[:, 0] + t * wall.normals[:, 1]) / size
    assert inside.weights @ (3 * ((inside.x - middle)[:, 0] / size) ** 2 + 1) / size**2 == pytest.approx(
        through, 1e-4
    )
    assert domain.contains(inside.x).all() and domain.contains(domain.sample(200, rng).x).all()

    spots = domain.boundary.sample(100, rng)
    assert domain.covers(spots.x).all() and not domain.covers(spots.x + 1e-5 * size * spots.normals).any()
    assert domain.contains(domain.inward(spots.x, spots.normals)).all()
    piece, gap = domain.boundary.nearest(spots.x)
    assert (piece == spots.piece).all() and gap.max() < 1e-10 * size

    seam = domain.interfaces.pieces.sample(50, rng)
    assert (plate.k_behind(seam.x, seam.normals) == 3).all() and (
        plate.k_behind(seam.x, -seam.normals) == 1
    ).all()


@pytest.mark.parametrize("order", [1, -1])
def test_edges_are_named_in_the_order_typed(order):
    ring = np.array([[0, 0], [2, 0], [2, 1], [0, 3]])[::order]
    domain = problem({"polygon": ring}).domain
    for i in range(4):
        edge = domain.boundary[domain.part(f"edge{i}")].quadrature(4)
        np.testing.assert_allclose(edge.x.mean(0), (ring[i] + ring[(i + 1) % 4]) / 2)


@pytest.mark.parametrize(
    ("domain", "name", "normal"),
    [
        (LINE, "left", [-1]),
        (LINE, "right", [1]),
        (SQUARE, "left", [-1, 0]),
        (SQUARE, "top", [0, 1]),
        ({"box": [[0, 1]] * 2}, "x2_min", [0, -1]),
        ({"cube": {"dim": 4, "range": [0, 1]}}, "x3_max", [0, 0, 1, 0]),
        ({**CENTRED, "holes": [{"rectangle": [[0, 0.5]] * 2, "name": "slot"}]}, "slot.left", [1, 0]),
    ],
)
def test_normals_point_out_of_the_domain(domain, name, normal):
    domain = problem(domain).domain
    assert (domain.boundary[domain.part(name)].sample(5, np.random.default_rng(0)).normals == normal).all()


@pytest.mark.parametrize(
    ("domain", "mean_square"),
    [
        ({**disc(0, 0, 1), "holes": [disc(0, 0, 0.9999)]}, 0.5),
        ({"polygon": [[0, 0], [1, 1], [1, 1.00001]]}, 0.5),
        (disc(0, 0, 1), 0.25),
    ],
)
def test_samples_are_uniform_even_where_the_bounding_box_is_almost_empty(domain, mean_square):
    domain = problem(domain).domain
    points = domain.sample(20_000, np.random.default_rng(0))
    assert domain.contains(points.x).all() and points.weights.sum() == pytest.approx(domain.measure)
    assert points.mean(points.x[:, 0] ** 2) == pytest.approx(mean_square, abs=0.01)


def test_many_holes_and_regions_are_told_apart():
    centers = np.array([[i, j] for i in range(1, 6) for j in range(1, 6)]) / 6
    regions = [disc(*center, 0.1, k=i + 2) for i, center in enumerate(centers)]
    plate = problem({**SQUARE, "holes": [disc(*center, 0.03) for center in centers]}, regions=regions)
    x = np.random.default_rng(0).random((3000, 2))
    gaps = np.linalg.norm(x[:, None] - centers, axis=2)
    assert (plate.domain.contains(x) == (gaps.min(1) > 0.03)).all()
    assert (plate.k(x) == np.where(gaps < 0.1, np.arange(25) + 2, 1).max(1)).all()


def test_the_snowflake():
    flake = Koch.at_level(5)
    assert len(flake.boundary) == 3072
    np.testing.assert_allclose(flake.boundary.sizes, 3**0.5 / 3**5)
    assert flake.measure == pytest.approx(3 * 3**0.5 / 4 * (8 - 3 * (4 / 9) ** 5) / 5)


@pytest.mark.parametrize("tensors", [False, True])
def test_the_exact_solution_leaves_no_residual_in_any_form(tensors):
    import torch

    plate = problem(
        {**CENTRED, "holes": [disc(0, 0, 0.3)]},
        on("left", dirichlet="exact"),
        on("holes", flux="(2 + x) * -(2*x^2 + y)/r"),
        on(["right", "top", "bottom"], robin={"a": "2 + y", "b": 3, "g": "exact"}),
        regions=[disc(0.6, 0.6, 0.3, c=7)],
        k="2 + x", b=["y", 1], c=1, f="exact", exact="x^2 + y",
    )  # fmt: skip
    cast, u = torch.tensor if tensors else np.asarray, plate.answer.exact
    x = cast(plate.domain.sample(200, np.random.default_rng(0)).x)
    assert abs(plate.residual(x, u(x), u.grad(x), 2)).max() < 1e-12
    c = 1 + 6 * ((x[:, 0] - 0.6) ** 2 + (x[:, 1] - 0.6) ** 2 < 0.09)
    by_hand = -4 - 4 * x[:, 0] + 2 * x[:, 0] * x[:, 1] + 1 + c * u(x)
    assert abs(plate.f(x) - by_hand).max() < 1e-12
    for condition in plate.conditions:
        wall = condition.boundary.quadrature(20)
        x, normals = cast(wall.x), cast(wall.normals)
        slope = (u.grad(x) * normals).sum(1)
        a, b, g = plate.robin(condition, x, normals)
        assert abs(a * u(x) + b * slope - g).max() < 1e-12
        if condition.kind != "dirichlet":
            alpha, q = plate.natural(condition, x, normals)
            assert abs(plate.k(x) * slope + alpha * u(x) - q).max() < 1e-12


def test_a_coefficient_has_its_limit_where_its_formula_is_zero_over_zero():
    assert problem(CENTRED, f="sin(r)/r").f(np.zeros((1, 2))) == pytest.approx([1])
