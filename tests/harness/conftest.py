import textwrap

import pytest

HEAD = """
import os, signal, time
from pathlib import Path
import numpy as np
from pdeduel import Solution

def near(error):
    return Solution(lambda x: np.sin(np.pi * x[:, 0]) + 1 + x[:, 0] + error, dofs=1)
"""


@pytest.fixture
def write_solver(tmp_path, monkeypatch):
    """Writes solvers/NAME.py in an empty working directory. `near(e)` is the 1D family's solution plus e."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "solvers").mkdir()

    def write(name, body, top=""):
        path = tmp_path / "solvers" / f"{name}.py"
        indented = textwrap.indent(textwrap.dedent(body), "    ")
        path.write_text(f"{HEAD}\n{top}\ndef solver(problem, seed):\n{indented}\n")
        return path

    return write
