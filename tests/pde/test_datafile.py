"""Reference data, as people export them."""

import contextlib
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pdeduel.errors import BadInput
from pdeduel.pde import read_problem
from pdeduel.pde.datafile import read_values

ROWS = [[0.25, 0.5, -1.5], [1, 0, 300]]
EXPORTS = {
    "bare": "0.25,0.5,-1.5\n1,0,3e2",
    "excel": '\ufeffRun 3,,\r\n"x","y","T"\r\n0.25, 0.5, −1.5\r\n,,\r\n1, 0, 300\r\n',
    "decimal commas": "x;y;u\n0,25;0,5;-1,5\n1;0;300",
    "reordered": "u\ty\tx\n-1.5\t0.5\t0.25\n300\t0\t1",
    "pandas": ",x,y,u\n0,0.25,0.5,-1.5\n1,1,0,300",
    "more columns": "x,y,z,u,v\n0.25,0.5,0,-1.5,7\n1,0,0,300,7",
    "numpy": "# x y u\n2.5e-01 5e-01 -1.5e+00\n1e0 0e0 3e2",
    "comsol": "% Nodes:  3\n% Description:  温度\n% X   Y   u (K)\n0.25  0.5  -1.5\n9 9 NaN\n1  0  300",
    "comsol csv": "% Nodes,2\n% X,Y,T (K)\n0.25,0.5,-1.5\n1,0,300",
}


def read(folder, content):
    (folder / "u.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_values(folder / "u.csv", 2)


@pytest.mark.parametrize("name", EXPORTS)
def test_exports_give_the_same_rows(name, tmp_path):
    assert read(tmp_path, EXPORTS[name]).tolist() == ROWS


def test_a_title_may_be_in_any_encoding(tmp_path):
    assert read(tmp_path, ("% Länge in µm\n" + EXPORTS["bare"]).encode("cp1252")).tolist() == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        (EXPORTS["bare"].encode("utf-16"), "UTF-8"),
        ("x,y,u\n#DIV/0!,0,1\n1,1,1", "line 2: expected 3 numbers"),
        ("0,0,1\n1,1\n1,1,1", "line 2: expected 3 numbers"),
        ("0,0,1\n0,1,1\n1,1,1,5", "line 3: expected 3 numbers"),
        ("x,y,u\n0,0,1\n1,1,inf\n0,1,1", "line 3: a value is not finite"),
        ("0,0,1,2\n1,1,1,2", "4 columns, but a 2D problem takes 3"),
        ('0.5,0,1\n0,1,"1,500"', "a comma on line 2 and a point on line 1"),
    ],
    ids=range(8),
)
def test_a_doubtful_file_is_refused_with_its_line(content, message, tmp_path):
    with pytest.raises(BadInput, match=re.escape(message)):
        read(tmp_path, content)


def test_data_are_found_beside_the_problem_and_must_lie_in_its_domain(tmp_path):
    text = "domain.rectangle = [[0, {}], [0, 1]]\nsolution.data = 'u.csv'\n"
    text += "conditions = [{{on = 'all', dirichlet = 0}}]"
    read(tmp_path, EXPORTS["bare"])
    (tmp_path / "p.toml").write_text(text.format(1))
    assert read_problem(tmp_path / "p.toml").answer.data.tolist() == ROWS
    (tmp_path / "p.toml").write_text(text.format(0.5))
    with pytest.raises(BadInput, match="1 of its 2 points lie outside the domain"):
        read_problem(tmp_path / "p.toml")


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(text=st.text('01.,; \t\n"%xyu\0', max_size=40))
def test_any_text_is_a_table_or_bad_input(text, tmp_path_factory):
    with contextlib.suppress(BadInput):
        assert read(tmp_path_factory.getbasetemp(), text).shape[1] == 3
