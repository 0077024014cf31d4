"""Expressions mean what they say, on arrays and tensors, and text never runs."""

import contextlib
import pickle
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import erfc

from pdeduel.errors import BadInput
from pdeduel.pde.parser import Scope

POINTS = np.random.default_rng(0).uniform(0.1, 0.9, (40, 2))
x, y = POINTS.T
MEANINGS = {
    "-x^2 + 2**-y": -(x**2) + 2**-y,
    "2^3^2 / 4 / 2 - 1 - 1": 62 + 0 * x,
    "x1 * x2 + r * cos(theta)": x * y + x,
    "sum(xi^2) + prod(1 + xi)": x**2 + y**2 + (1 + x) * (1 + y),
    "where(x < 0.5 and 0.2 < y <= 0.7, x, y^2)": np.where((x < 0.5) & (y > 0.2) & (y <= 0.7), x, y**2),
    "x if x > y or y > 0.8 else 3": np.where((x > y) | (y > 0.8), x, 3),
    "min(x, y, 0.4) + max(x, 0.5) * abs(x - y)": POINTS.min(1).clip(max=0.4) + x.clip(0.5) * abs(x - y),
    "mod(7*x, 2) + ceil(3*y)": 7 * x % 2 + np.ceil(3 * y),
    "heaviside(x - y) + sign(y - 0.5)": (x > y) + np.sign(y - 0.5),
    "tan(x + pi/2) + erfc(y)": np.tan(x + np.pi / 2) + erfc(y),
    "log10(x) + ln(y) + asinh(x)": np.log10(x) + np.log(y) + np.arcsinh(x),
    "atan2(y, 2) + arccos(x)": np.arctan2(y, 2) + np.arccos(x),
    "hypot(x, 3) + pow(x, y)": np.hypot(x, 3) + x**y,
    "2·π×x² − y³ + x⁻¹": 2 * np.pi * x**2 - y**3 + 1 / x,
    "lambda * µ + wave": 6 + np.sin(2 * x),
    "exp(2000.5 * (x - 0.9))": np.exp(2000.5 * (x - 0.9)),
    "e^(2000.5 * (y - 0.9)) + 1/exp(x)^2": np.exp(2000.5 * (y - 0.9)) + np.exp(-2 * x),
    "(x - 1)^41 + sinh(cos(atan(asin(y^9999))))": (x - 1) ** 41 + np.sinh(1),
    "x +\n  y": x + y,
}


def parse(text):
    return Scope(2, {"lambda": 2, "µ": "lambda + 1", "wave": "sin(lambda*x)", "loop": "1 + loop"}).expression(
        text
    )


@pytest.mark.parametrize("text", MEANINGS)
def test_values_and_gradients(text):
    u = pickle.loads(pickle.dumps(parse(text)))
    np.testing.assert_allclose(u(POINTS), MEANINGS[text], rtol=1e-11)
    differences = [(u(POINTS + step) - u(POINTS - step)) / 2e-7 for step in 1e-7 * np.eye(2)]
    np.testing.assert_allclose(u.grad(POINTS).T, differences, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("text", MEANINGS)
def test_tensors_agree_with_arrays_and_can_be_differentiated(text):
    import torch

    u, points = parse(text), torch.tensor(POINTS, requires_grad=True)
    values = u(points)
    np.testing.assert_allclose(values.detach(), u(POINTS), rtol=1e-11)
    (values + 0 * points[:, 0]).sum().backward()
    np.testing.assert_allclose(points.grad, u.grad(POINTS), rtol=1e-9, atol=1e-12)
    assert u(points.float()).dtype == torch.float32


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2x", "write products with *"),
        ("sine(x)", 'did you mean "sin"'),
        ("wav", 'did you mean "wave"'),
        ("z", 'no coordinate "z" in 2D'),
        ("loop", "in terms of itself"),
        ("0,5", "write decimals with a point"),
        ("x < 1", "a comparison is not a number"),
        ("where(x == 1, 1, 2)", "a test compares with"),
        ("where(x < 1, 1)", "takes 3 arguments"),
        ("sin(x, y)", "takes 1 argument, not 2"),
        ("1 # one\n + 2", "cannot hold a comment"),
        *(
            (text, "no finite real value")
            for text in ("1/0", "sqrt(-1)", "x*log(0)", "9**9**9", "(-8)^(1/3)")
        ),
        ("mod(" * 30 + "x" + ", y)" * 30, "the limit is 10,000 operations"),
        ("max(" + "x, " * 20 + "y)", "the limit is 12"),
        (
            "where(" + " + ".join(f"where(x < 1/{i}, x, y)" for i in range(1, 9)) + " < 1, x, y)",
            "the limit is 4",
        ),
        ("1e999", "too large"),
        ("x" + " " * 10_000, "the limit is 10,000"),
        ("sin(" * 50 + "x" + ")" * 50, "the limit is 40 levels"),
        ("+".join("x" * 600), "the limit is 500"),
        ("sum(" * 20 + "xi" + ")" * 20, "the limit is 10,000 operations"),
        ("-" * 9_000 + "x", "nested too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_expression_is_explained(text, message):
    with pytest.raises(BadInput, match=re.escape(message)):
        parse(text)


@pytest.mark.parametrize(
    "code", ["open({!r}, 'w')", "__import__('pathlib').Path({!r}).touch()", "[open({!r}, 'w') for x in 'a']"]
)
def test_code_is_refused_and_does_not_run(code, tmp_path):
    with pytest.raises(BadInput):
        parse(code.format(str(tmp_path / "made")))
    assert not any(tmp_path.iterdir())


def test_parameters_that_double_each_other_meet_the_limit():
    chain = {"a0": "x"} | {f"a{i + 1}": f"a{i} + a{i}" for i in range(19)}
    with pytest.raises(BadInput, match="limit"):
        Scope(1, chain).expression("a19")


LEAVES = st.sampled_from("x y r theta pi e 0 1 2 -1 0.5 1/3 1e300 1e-300 9999 wave".split())  # noqa: SIM905
FORMS = [f"({{}}){sign}({{}})" for sign in "+-*/^"] + ["where({} < {}, x, {})", "where(x < y, {}, {})"]
FORMS += [f"{name}({{}}, {{}})" for name in ("min", "max", "atan2", "mod", "hypot")]
UNARY = "sin cos tan asin acos atan sinh tanh acosh atanh exp log sqrt abs sign floor ceil erf heaviside"
FORMS += [f"{name}({{}})" for name in UNARY.split()]
FORMULAS = st.recursive(
    LEAVES, lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner, inner), max_leaves=14
)


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(FORMULAS | st.text("xy01.e+-*/^(),<[]'_ sin", max_size=12) | st.text(max_size=8))
def test_any_text_is_a_real_function_or_bad_input(text):
    with contextlib.suppress(BadInput):
        u = parse(text)
        for function in (u, u.derivative(0), u.derivative(0).derivative(0)):
            values = function(POINTS)
            assert values.shape == x.shape and values.dtype == float
