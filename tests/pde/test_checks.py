"""`check` names every fault, and refuses nothing that is legal."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stating import CENTRED, ELL, LINE, SQUARE, disc, on, problem, tables

from pdeduel.errors import BadInput
from pdeduel.pde import check, define_problem, hidden_interface, read_problem

INSULATED, DERIVED_FLUX = on("all", neumann=0), on("all", flux="exact")
RING = {**disc(0, 0, 2), "holes": [disc(0, 0, 1)]}
HALF = {"interval": [0.5, 1], "k": 10}
TIE = {"periodic": ["left", "right"]}
SLIVER = [[0.1, 0.1], [0.9, 0.9], [0.9, 0.900001]]

FAULTS = [
    (tables(k=0), "k must be positive, but is 0"),
    (tables(k="x - 0.5"), "k must be positive, but is -0.49"),
    (tables(k="(x - 0.3)^2"), "k must be positive, but is 0 at (0.3, "),
    (tables(k="abs(x - 0.3)", regions=[disc(0.7, 0.7, 0.1, k=2)]), "k must be positive, but is 0 at (0.3, "),
    (tables(regions=[{"polygon": SLIVER, "k": -1}]), "k must be positive, but is -1"),
    (tables(regions=[disc(5, 5, 1, k=2)]), "regions[0] lies outside the domain"),
    (tables(regions=[disc(0.5, 0.5, 0.1), disc(0.5, 0.5, 0.2)]), "or under later regions"),
    (tables(f="sqrt(x - 0.5)"), "f is not finite at"),
    (tables(f="1/(x - 0.3)"), "f is not finite near (0.3, "),
    (tables(CENTRED, f="x/r^2"), "f is not finite near (0, 0)"),
    (tables(c="1/hypot(x - 0.3, y - 0.6)"), "c is not finite near (0.3, 0.6)"),
    (tables(b=[0, "log(abs(y - 0.7))"]), "b is not finite near"),
    (tables({"interval": [0, 1e-9]}, f="1/(x - 3e-10)"), "f is not finite near (3e-10)"),
    (tables(SQUARE, on("all", dirichlet="1/r")), 'the condition "all" is not finite at (0, 0)'),
    (tables(SQUARE, on("all", dirichlet="1/(x - 0.3)")), 'the condition "all" is not finite near (0.3, '),
    (tables(SQUARE, on("all", robin={"a": 1, "b": "x - 0.3", "g": 0})), 'b of the condition "all" vanishes'),
    (tables(LINE, on("all", dirichlet=0), {"mean": 1}), "or by c, so remove the mean"),
    (tables(LINE, INSULATED, {"pin": {"at": 0, "value": 1}}, c=1), "remove the pin"),
    (tables(LINE, on("left", neumann=0), on("right", neumann=1)), "the imbalance is 1"),
    (tables(LINE, on("left", neumann=0), on("right", neumann=-1), k=3, f=1), "the imbalance is -2"),
    (tables(LINE, TIE, f="sin(pi*x)"), "∫f = 0.636619772"),
    (tables(SQUARE, on("all", flux=-0.25), f=1.00001), "the imbalance is 1e-05"),
    (tables(disc(0, 0, 1), on("all", neumann=-0.5), f=1.001), "the imbalance is 0.003141"),
    (tables(LINE, INSULATED, b=1, f=1), "a solution exists only for special data"),
    (tables(LINE, INSULATED, c="where(x > 5, 1, 0)", f=1), "nothing fixes u"),
    (tables({"cube": {"dim": 4, "range": [0, 1]}}), "above 3D no reference"),
    (tables(LINE, exact="x^2", f=2), "does not satisfy the equation, for f: at"),
    (tables(LINE, exact="x^2", f=2), "it implies -2, not 2"),
    (tables(LINE, on("all", dirichlet=300), exact="300 + x/1000"), "it implies 300.001, not 300"),
    (tables(LINE, on("left", neumann=1), on("right", dirichlet=1), exact="x"), "it implies -1, not 1"),
    (tables(LINE, on("left", dirichlet=0), on("right", flux=1), exact="x", k=4), "it implies 4, not 1"),
    (tables(LINE, TIE, exact="x"), 'periodic condition "periodic", for the value'),
    (tables(LINE, TIE, exact="x*(1 - x)", c=1, f="exact"), "for the flux"),
    (tables(LINE, DERIVED_FLUX, {"mean": 1}, exact="x"), "the mean: it implies 0.5, not 1"),
    (tables(LINE, DERIVED_FLUX, {"pin": {"at": 1, "value": 2}}, exact="x"), "the pin: at (1) it"),
    (tables(LINE, exact="x", regions=[HALF]), "continuity of the flux"),
    (tables(LINE, exact="x", k="where(x < 0.5, 1, 10)"), "it implies 1, not 10"),
    (tables(LINE, exact="where(x < 0.5, 0, 1)"), "continuity of u"),
    (tables(LINE, exact="abs(x - 0.3) - abs(x - 0.6)"), "continuity of the flux"),
    (tables({"box": [[0, 1]] * 3}, exact="max(x, z)"), "continuity of the flux"),
    (tables(RING, exact="theta"), "continuity of u"),
    (tables(CENTRED, exact="log(hypot(x - 0.1, y))"), "solution.exact: it is not finite near (0.1, 0)"),
]  # fmt: skip

LEGAL = {
    "a removable singularity": tables(CENTRED, f="sin(r)/r"),
    "a derived source that is 0/0 at the centre": tables(CENTRED, exact="r^3", f="exact"),
    "a pole in a hole": tables(RING, exact="log(r)"),
    "a pole in a tiny hole": tables({**CENTRED, "holes": [disc(0, 0, 1e-7)]}, f="1/r"),
    "a tall but finite peak": tables(f="1/(1e-12 + (x - 0.5)^2 + (y - 0.5)^2)"),
    "a singular corner": tables(ELL, exact="r^(2/3) * sin(2*mod(theta, 2*pi)/3)"),
    "an infinite flux at a corner": tables(
        SQUARE, on("left", neumann="exact"), on(["right", "top", "bottom"], dirichlet="exact"),
        exact="sqrt(r) * sin(theta/2)",
    ),
    "a limit given by hand": tables(SQUARE, on("all", dirichlet="where(r > 0, r^2*log(r), 0)")),
    "a thin layer": tables(LINE, k=1e-4, b=1, exact="exp((x - 1)/1e-4)"),
    "a tiny k": tables(k=1e-20),
    "a steep k": tables(LINE, k="exp(40*x)"),
    "a tiny region": tables(regions=[disc(0.3, 0.3, 1e-6, k=5)]),
    "a region that touches every side": tables(regions=[disc(0.5, 0.5, 0.5, k=3)]),
    "a region over everything": tables(regions=[disc(0, 0, 9, k=2)]),
    "a thin insulator": tables(
        LINE, exact="where(x < 1e-6, 1e6*x, 1 - 1e-6 + x)", regions=[{"interval": [0, 1e-6], "k": 1e-6}]
    ),
    "a great contrast": tables(
        LINE, exact="where(x < 0.5, x, 0.5 + (x - 0.5)*1e-9)", regions=[{"interval": [0.5, 1], "k": 1e9}]
    ),
    "a thin strip": tables({"rectangle": [[0, 1], [0, 1e-6]]}, exact="sin(x)*cos(1e6*y)", f="exact"),
    "a slanted sliver": tables({"polygon": SLIVER}, f=1),
    "map coordinates": tables(
        {"rectangle": [[5e6, 5e6 + 1]] * 2}, on("all", dirichlet=0), exact="sin(pi*x)*sin(pi*y)", f="exact"
    ),
    "a change of formula that is smooth": tables(CENTRED, exact="max(x, 0)^3 + abs(y)^3", f="exact"),
    "a bump": tables(CENTRED, exact="where(r < 0.5, exp(-1/(0.25 - r^2)), 0)", f="exact"),
    "zero": tables(exact=0),
    "twenty dimensions": tables({"cube": {"dim": 20, "range": [0, 1]}}, exact="prod(sin(xi))", f="exact"),
}  # fmt: skip

BALANCED = {
    "a ring": tables(RING, on("outer", flux=0.5), on("holes", flux=-1)),
    "a step in the source": tables(SQUARE, INSULATED, f="where(r < 0.5, 1, 0) - pi/16"),
    "a tiny heater": tables(SQUARE, on("all", flux=-0.25), regions=[disc(0.3, 0.3, 1e-4, f="1e8/pi")]),
    "a stirred cup": tables(disc(0, 0, 1), INSULATED, b=["-y", "x"], f="x"),
}


@pytest.mark.parametrize(("spec", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_fault_is_named(spec, message):
    stated = define_problem("p", **spec)
    with pytest.raises(BadInput, match="^p: .*" + re.escape(message)):
        check(stated)


@pytest.mark.parametrize("name", LEGAL)
def test_a_legal_problem_passes_without_a_note(name):
    assert check(define_problem("p", **LEGAL[name])) == []


@pytest.mark.parametrize("name", BALANCED)
def test_balanced_data_pass_and_are_said_to_float(name):
    [note] = check(define_problem("p", **BALANCED[name]))
    assert "only up to a constant" in note


@pytest.mark.parametrize(
    ("spec", "note"),
    [
        (tables(SQUARE, on("top", dirichlet=1), on(["left", "right", "bottom"], dirichlet=0)), "jump at"),
        (tables(c=-5), "resonance"),
        (tables(LINE, on("all", robin={"a": -1, "b": 1, "g": 0})), "resonance"),
        (tables(LINE, f="1/sqrt(x)"), "f is unbounded towards (0)"),
        (tables(k="where(x < 0.5, 1e-12, 1)"), "k jumps at (0.5, "),
    ],
)
def test_what_is_legal_but_risky_is_noted(spec, note):
    [found] = check(define_problem("p", **spec))
    assert note in found


def test_only_a_jump_off_the_outline_of_a_region_is_hidden():
    assert hidden_interface(problem(LINE, k="2 + sign(x - 0.25)")) == pytest.approx([0.25])
    assert hidden_interface(problem(LINE, k="1 + abs(x - 0.25)")) is None
    assert hidden_interface(problem(LINE, k="where(x < 0.5, 1, 2)", regions=[HALF])) is None


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(st.integers(-9, 9), st.sampled_from([0, -3, 1e4]), st.integers(-12, 12), st.sampled_from([0, 300]))
def test_the_verdict_is_the_same_in_any_units(length, shift, conductivity, offset):
    size = 10.0**length
    low = shift * size

    def plate(contrast):
        return problem(
            {"rectangle": [[low, low + size]] * 2, "holes": [disc(low + size / 4, low + size / 2, size / 9)]},
            on("holes", dirichlet="exact"),
            on("outer", flux="exact"),
            parameters={"s": f"(x - {low}) / {size}", "t": f"(y - {low}) / {size}", "k0": 10.0**conductivity},
            regions=[{"rectangle": [[low + size / 2, low + size], [low, low + size]], "k": f"{contrast}*k0"}],
            exact=f"{offset} + sin(t) * (s - 0.5) * where(s < 0.5, 4, 1)",
            k="k0",
            f="exact",
        )

    assert check(plate(4)) == []
    with pytest.raises(BadInput, match="continuity of the flux"):
        check(plate(4.01))


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[2].glob("problems/*.toml")), ids=lambda p: p.stem
)
def test_the_catalogue_is_well_posed(path):
    notes = check(read_problem(path))
    assert len(notes) == (path.stem == "poisson_1d_floating")
