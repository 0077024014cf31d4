"""Problem files: what they mean, and what is said of those that are wrong."""

import contextlib
import copy
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stating import LINE, SQUARE, disc, on, problem, tables

from pdeduel.errors import BadInput
from pdeduel.pde import check, define_problem, read_problem
from pdeduel.pde.statement import statement

CATALOGUE = Path(__file__).parents[2] / "problems"
FREE, FIXED = on("all", neumann=0), on("all", dirichlet=0)


def holed(*holes):
    return tables({**SQUARE, "holes": holes})


FAULTS = [
    ({}, "domain: is missing"),
    (tables(equations={}), 'no key "equations"; did you mean "equation"?'),
    (tables({"rectangel": []}), 'domain: no key "rectangel"; did you mean "rectangle"?'),
    (tables({**SQUARE, **LINE}), "but has interval and rectangle"),
    (tables({"rectangle": [0, 1]}), "domain.rectangle[0]: must be a list"),
    (tables({"rectangle": [[0, 0], [1, 1]]}), "[0, 0] is empty"),
    (tables({"interval": [0, 10**400]}), "too large"),
    (tables({"interval": [1e9, 1e9 + 1]}), "above 1e-8 of the largest coordinate"),
    (tables({"interval": [0, "x"]}), "where a number is needed"),
    (tables(disc(0, 0, -1)), "the radius must be positive"),
    (tables({"polygon": [[0, 0], [1, 1], [1, 0], [0, 1]]}), "crosses or touches itself at (0.5, 0.5)"),
    (tables({"polygon": [[0, 0], [1, 1], [0, 0]]}), "three different vertices"),
    (tables({"koch": {"level": 30}}), "the limit of 8"),
    (tables({"cube": {"dim": 1000, "range": [0, 1]}}), "the limit of 100"),
    (tables({"koch": {"level": 8}}, regions=[{"koch": {"level": 8}}] * 99), "the limit of 250,000"),
    (holed(disc(3, 3, 0.1)), 'hole "hole0" lies outside the domain'),
    (holed(disc(0.5, 0.5, 9)), 'hole "hole0" lies outside the domain'),
    (holed(disc(0.5, 0.5, 0.5)), "overlaps or touches the outer boundary"),
    (holed(disc(0.4, 0.5, 0.2), disc(0.6, 0.5, 0.2)), 'overlaps or touches hole "hole1"'),
    (holed(disc(0.5, 0.5, 0.2), disc(0.5, 0.5, 0.1)), 'hole "hole1" lies inside hole "hole0"'),
    (holed(disc(0.5, 0.5, 0.2, name="left")), '"left" already names a boundary part'),
    (holed(disc(0.2, 0.5, 0.1, name="a"), disc(0.7, 0.5, 0.1, name="a")), 'two holes are called "a"'),
    (holed(LINE), "this shape is 1D, but the domain is 2D"),
    (tables(regions=[disc(0, 0, 1e-12)]), "regions[0]: it is too small"),
    (tables({**LINE, "holes": [disc(0, 0, 1)]}), "holes need a 2D domain"),
    (tables(k=True), "equation.k: must be a number"),
    (tables(k="exact", exact="x"), "only f and the g of a condition"),
    (tables(f="exact"), 'equation.f: "exact" needs the solution'),
    (tables(b=[1, 2, 3]), "equation.b: needs one entry for each of the 2 axes"),
    (tables(f=lambda x: x), "cannot use a function"),
    (tables(parameters={"x": 1}), '"x" is reserved'),
    (tables(conditions=FIXED), "double brackets"),
    (tables(SQUARE, on("rigth", dirichlet=0)), '[0].on: no boundary part "rigth"; did you mean "right"'),
    (tables(SQUARE, on(["left", "top"], dirichlet=0)), "no condition on right, bottom"),
    (tables({**SQUARE, "holes": [disc(0.5, 0.5, 0.1)]}, on("outer", dirichlet=0)), "no condition on hole0"),
    (tables(SQUARE, FIXED, on("top", neumann=0)), "top already has a condition, in conditions[0]"),
    (tables(SQUARE, {"dirichlet": 0}), "needs `on`"),
    (tables(SQUARE, FREE, on("top", mean=0)), "takes no `on`"),
    (tables(SQUARE, on("all", robin={"a": 0, "b": 0, "g": 1})), "a and b are both zero"),
    (tables(SQUARE, on("all", dirichlet=0, name="equation")), '"equation" is taken'),
    (tables(SQUARE, FREE, {"mean": 0}, {"mean": 1}), "keep one"),
    (tables(SQUARE, FREE, {"pin": {"at": [2, 0], "value": 0}}), "(2, 0) is outside the domain"),
    (tables(SQUARE, {"periodic": ["left", "top"]}), "straight, parallel and facing apart"),
    (tables({"rectangle": [[0, 2], [0, 1]]}, {"periodic": ["left", "top"]}), "their sizes are 1 and 2"),
    (tables(solution={"exact": "x", "data": "u.csv"}), "exact or data, not both"),
    (tables(solution={"data": "absent.csv"}), "cannot read absent.csv"),
    (tables(solution={"probes": [{"at": [0], "value": 0}]}), "solution.probes[0]: `at` needs 2 coordinates"),
]  # fmt: skip


@pytest.mark.parametrize(("spec", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_wrong_statement_is_explained(spec, message):
    with pytest.raises(BadInput, match="^p: .*" + re.escape(message)):
        define_problem("p", **spec)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("title = “Plate”".encode(), "not valid TOML"),
        ("title = 'Plate'".encode("utf-16"), "save it as UTF-8"),
        (b"a = " + b"[" * 5000, "nested too deeply"),
        (b"a = " + b"1" * 5000, "not valid TOML"),
        (b" " * 20_000_001, "over the limit of 20 MB"),
    ],
    ids=range(5),
)
def test_an_unreadable_file_is_named(content, message, tmp_path):
    (tmp_path / "plate.toml").write_bytes(content)
    with pytest.raises(BadInput, match=rf"^plate\.toml: .*{message}"):
        read_problem(tmp_path / "plate.toml")


def test_a_file_from_windows_reads_the_same(tmp_path):
    original = CATALOGUE / "nafems_t4.toml"
    (tmp_path / "a.toml").write_text(original.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_problem(tmp_path / "a.toml").fingerprint == read_problem(original).fingerprint


def test_parameters_can_be_replaced():
    assert len(read_problem(CATALOGUE / "koch.toml", {"level": np.int64(2)}).domain.boundary) == 48
    with pytest.raises(BadInput, match='did you mean "level"'):
        read_problem(CATALOGUE / "koch.toml", {"levels": 2})
    with pytest.raises(BadInput, match="must be a number"):
        read_problem(CATALOGUE / "koch.toml", {"level": (1, 2)})


def test_the_fingerprint_follows_the_mathematics_and_not_the_words():
    left, right = on("left", dirichlet=1), on("right", neumann=0)
    plain = problem(LINE, left, right, f="x^2").fingerprint
    assert problem(LINE, right, left | {"name": "hot"}, f="x ** 2", title="Rod").fingerprint == plain
    assert problem(LINE, left, right, f="x^3").fingerprint != plain


def test_robin_without_a_slope_is_dirichlet():
    [condition] = problem(LINE, on("all", robin={"a": 4, "b": 0, "g": 2})).conditions
    assert (condition.kind, condition.g.constant) == ("dirichlet", 0.5)


def test_a_solver_sees_no_answer():
    blind = read_problem(CATALOGUE / "two_materials.toml").blind()
    assert blind.answer.exact is None and not (blind.name or blind.title or blind.parameters)


def test_the_statement_is_written_out():
    lines = statement(problem(LINE, on("left", dirichlet=1), on("right", flux=6e5), k=3, c=4, f="exp(x)"))
    assert [(line["latex"], line["where"]) for line in lines] == [
        (r"-3\,u'' + 4\,u = e^{x}", "in the domain"),
        ("u = 1", "on left"),
        (r"k\,\partial u/\partial n = 600000", "on right"),
    ]


SEEDS = [
    tomllib.loads((CATALOGUE / f"{name}.toml").read_text())
    for name in (
        "nafems_t4",
        "two_materials",
        "poisson_1d_pinned",
        "poisson_1d_periodic",
        "l_shape",
        "pinnacle_2d_cg",
    )
]
WORDS = st.sampled_from(
    ["", "x", "1/x", "-r", "exact", "left", "all", "holes", "disc", "polygon", "k", "flux"]
)
JUNK = st.recursive(
    st.sampled_from([0, 1, -1, 0.5, 1e-300, 1e300, 10**400, True]) | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=4,
)


def places(value):
    entries = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, entry in entries:
        yield from places(entry)
        yield value, key


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(SEEDS), st.integers(0, 10**6), JUNK | st.none())
def test_a_damaged_file_is_a_problem_or_bad_input(seed, place, junk):
    spec = copy.deepcopy(seed)
    options = list(places(spec))
    table, key = options[place % len(options)]
    if junk is None:
        del table[key]
    else:
        table[key] = junk
    with contextlib.suppress(BadInput):
        stated = define_problem("p", **spec)
        check(stated)
        assert stated.domain.measure > 0 and statement(stated)
