"""Each method converges at its theoretical order, under every condition that it takes."""

import numpy as np
import pytest
from stating import CENTRED, ELL, LINE, SQUARE, disc, on, problem

from pdeduel.classical import FiniteDifferences, FiniteElements
from pdeduel.pde import Problem, quadrature

METHODS = {
    "fd": (lambda size: FiniteDifferences(max_unknowns=size), 2),
    "p1": (lambda size: FiniteElements(1, max_unknowns=size), 2),
    "p2": (lambda size: FiniteElements(2, max_unknowns=size), 3),
    "p4": (lambda size: FiniteElements(4, max_unknowns=size), 5),
}
KINDS = {
    "dirichlet": {"dirichlet": "exact"},
    "neumann": {"neumann": "exact"},
    "flux": {"flux": "exact"},
    "robin": {"robin": {"a": "2 + x", "b": 0.5, "g": "exact"}},
}
WAVE = "sin(2*x + 1) * exp(y/2) + x*y"
CUBE = {"box": [[0, 1], [0, 1], [0, 1]]}


def order(method, stated, size=5000):
    """The slope of the L2 error between the last two rungs. A floating constant is taken out."""
    *_, coarse, fine = METHODS[method][0](size)(stated.blind())
    rule = stated.domain.sample(6000, np.random.default_rng(0))
    misses = [solution.u(rule.x) - stated.answer.exact(rule.x) for solution in (coarse, fine)]
    errors = [miss.std() if stated.floating else np.sqrt((miss**2).mean()) for miss in misses]
    assert fine.from_scratch and fine.residual < 1e-8
    return np.log2(errors[0] / errors[1])


def assert_order(method, stated, size=5000):
    assert order(method, stated, size) == pytest.approx(METHODS[method][1], abs=0.25)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("domain", "exact"), [(LINE, "sin(5*x + 1)"), (SQUARE, WAVE)], ids=["1d", "2d"])
def test_every_condition_with_every_term(method, kind, domain, exact):
    b = [1] if domain is LINE else ["y", -1]
    stated = problem(domain, on("all", **KINDS[kind]), exact=exact, k="2 + x", b=b, c="1 + x^2", f="exact")
    assert_order(method, stated)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("b", [0, 2])
@pytest.mark.parametrize("gauge", [[], [{"mean": 1}], [{"pin": {"at": [0.5], "value": 1}}]], ids=str)
@pytest.mark.parametrize("ends", [on("all", neumann="exact"), {"periodic": ["left", "right"]}], ids=str)
def test_a_free_constant(method, b, gauge, ends):
    stated = problem(LINE, ends, *gauge, exact="1 + sin(2*pi*x) + sin(4*pi*x)/3", b=[b], f="exact")
    assert order(method, stated) > METHODS[method][1] - 0.25


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rest", [on(["top", "bottom"], dirichlet="exact"), {"periodic": ["bottom", "top"]}])
def test_periodic_edges(method, rest):
    exact = "sin(2*pi*x + 1) * cos(2*pi*y + 2)"
    assert_order(method, problem(SQUARE, {"periodic": ["left", "right"]}, rest, exact=exact, f="exact"))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("domain", [LINE, SQUARE], ids=["1d", "2d"])
def test_a_straight_interface(method, domain):
    region = {"interval": [0.3, 1]} if domain is LINE else {"rectangle": [[0.3, 1], [0, 1]]}
    exact = "where(x < 0.3, 5, 1) * sin(4*(x - 0.3))" + ("" if domain is LINE else " * cos(y)")
    stated = problem(domain, exact=exact, f="exact", regions=[region | {"k": 5}])
    assert_order(method, stated, 7000)


@pytest.mark.parametrize("method", ["p1", "p2", "p4"])
def test_a_round_interface(method):
    exact = "where(r < 0.5, 2*x / 11, x * (1 - 9/11 * 0.25 / r^2))"
    stated = problem(CENTRED, exact=exact, regions=[disc(0, 0, 0.5, k=10)])
    assert order(method, stated, 10_000) > METHODS[method][1] - 0.4


@pytest.mark.parametrize(
    ("method", "kind"), [("fd", "dirichlet")] + [(m, k) for m in ("p1", "p2", "p4") for k in KINDS]
)
def test_circles(method, kind):
    domain = disc(0.1, 0, 1, holes=[disc(0.3, 0.2, 0.35)])
    conditions = on("outer", **KINDS[kind]), on("holes", **KINDS[kind])
    stated = problem(domain, *conditions, exact=WAVE, k="2 + x", b=[1, "x"], c=1, f="exact")
    assert order(method, stated, 12_000) > METHODS[method][1] - 0.3


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "domain", [ELL, {"polygon": [[0, 0], [1.3, 0.2], [0.6, 0.5], [0.4, 1.1]]}, {"koch": {"level": 1}}]
)
def test_polygons(method, domain):
    assert_order(method, problem(domain, exact=WAVE, k="2 + x", b=[1, "x"], c=-2, f="exact"))


@pytest.mark.parametrize(("method", "size"), [("fd", 1250), ("p1", 2000), ("p2", 5000), ("p4", 5000)])
def test_three_dimensions(method, size):
    conditions = on("x1_min", dirichlet="exact"), on("x1_max", **KINDS["robin"])
    conditions += on(["x2_min", "x2_max"], neumann="exact"), on(["x3_min", "x3_max"], flux="exact")
    stated = problem(CUBE, *conditions, exact="sin(x + 2*y) * exp(z)", k="1 + y", f="exact")
    ratio = {"fd": 16 / 11, "p1": 11 / 8, "p2": 8 / 6, "p4": 4 / 3}[method]  # of the last two grids
    assert order(method, stated, size) / np.log2(ratio) == pytest.approx(METHODS[method][1], abs=0.35)


def test_differences_in_four_dimensions():
    stated = problem({"box": [[0, 1]] * 4}, exact="sin(x1 + 2*x2) * exp(x3*x4)", b=[1, 0, 0, 1], f="exact")
    assert order("fd", stated, 1750) / np.log2(8 / 6) == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("domain", [LINE, SQUARE], ids=["1d", "2d"])
def test_a_flipped_normal_ruins_the_order(method, domain, monkeypatch):
    stated = problem(domain, on("all", **KINDS["robin"]), exact="sin(5*x + 1)", f="exact")
    natural = Problem.natural
    monkeypatch.setattr(Problem, "natural", lambda self, where, x, normals: natural(self, where, x, -normals))
    assert abs(order(method, stated, 3000)) < 0.5


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("domain", [SQUARE, disc(0, 0, 1), {"koch": {"level": 1}}])
def test_gradients_converge_one_order_lower(method, domain):
    stated = problem(domain, exact=WAVE, f="exact")
    x = quadrature(stated, 3000).x
    *_, coarse, fine = METHODS[method][0](6000)(stated.blind())
    errors = [np.linalg.norm(solution.grad(x) - stated.answer.exact.grad(x)) for solution in (coarse, fine)]
    assert np.log2(errors[0] / errors[1]) > METHODS[method][1] - 1.4
