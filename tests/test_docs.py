"""The manual's examples run as they are printed.

A fenced block with a path after its language is a file to save. Other `python` and `sh` blocks are run.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import pdeduel
from pdeduel.pde import check, parser

ROOT = Path(__file__).parents[1]
PAGES = ("problems", "quickstart", "own-solver")


def text(page):
    return (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")


def blocks(page):
    return re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```$", text(page), re.MULTILINE | re.DOTALL)


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Work in an empty folder; call the result to save a page's files there."""
    monkeypatch.chdir(tmp_path)

    def files(page):
        for _, name, code in blocks(page):
            if name:
                Path(name).parent.mkdir(exist_ok=True)
                Path(name).write_text(code, encoding="utf-8")

    return files


def test_the_plate_is_short_and_a_slip_gets_the_printed_message(save):
    save("quickstart")
    plate = Path("plate.toml")
    assert len(plate.read_text().splitlines()) < 30
    assert check(pdeduel.load_problem(plate)) == []
    plate.write_text(plate.read_text().replace('"right"', '"rigth"'))
    with pytest.raises(pdeduel.BadInput) as error:
        pdeduel.load_problem(plate)
    assert str(error.value) in text("quickstart")


def test_the_examples_of_the_reference_hold(save):
    save("problems")
    assert check(pdeduel.load_problem("pipe", inner=0.25)) == []
    for language, _, code in blocks("problems"):
        if language == "python":
            exec(code, {})


def test_the_reference_lists_every_problem_and_function():
    words = set(re.findall(r"\w+", text("problems")))
    assert {path.stem for path in ROOT.glob("problems/*.toml")} | set(parser._FUNCTIONS) <= words


def test_the_hand_written_pinn_learns_and_declines(save):
    save("own-solver")
    problem = pdeduel.load_problem("poisson_1d_robin")
    solution = pdeduel.solve(problem, "my_pinn", settings={"my_pinn.steps": [500]})
    x = problem.domain.bounds.T
    assert solution.u(x) == pytest.approx(problem.answer.exact(x), abs=0.1)
    with pytest.raises(pdeduel.Unsupported, match="interfaces"):
        pdeduel.solve("two_materials", "my_pinn")


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES)
def test_a_newcomer_can_follow_the_page(page, save):
    save(page)
    for language, name, code in blocks(page):
        if language == "python" and not name:
            subprocess.run([sys.executable, "-c", code], check=True)
        for command in map(shlex.split, code.splitlines() if language == "sh" else []):
            if command[0] == "pdeduel":
                subprocess.run([sys.executable, "-m", *command], check=True)
            elif shutil.which(command[0]):
                subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    if page != "problems":
        final = pd.read_csv("reports/latest/results.csv").drop_duplicates(["solver", "seed"], keep="last")
        assert set(final[final.status != "ok"].solver) == ({"fd"} if page == "quickstart" else set())
        assert final[final.solver == "fem"].rel_l2.item() < 1e-6
        assert Path("reports/latest/index.html").exists()
    if page == "own-solver":
        errors = final[final.solver == "my_pinn"].rel_l2
        assert errors.nunique() == 5 and errors.max() < 1e-2
        assert Path("paper/tables.pdf" if shutil.which("pdflatex") else "paper/tables.tex").exists()
