import re
import shutil
import subprocess

import matplotlib
import pandas as pd
import pytest
from synthetic_results import NASTY, Study, showcase

from pdeduel.cli import reporting
from pdeduel.errors import BadInput
from pdeduel.report import export
from pdeduel.report.markup import _BUILT_IN, _TEX, tex
from pdeduel.terminal import escape


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    showcase(folder).save()
    (folder / "export").mkdir()
    (folder / "export/mine.txt").write_text("kept")
    reporting.export(folder)
    return folder / "export"


def compile_tex(path):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", path.name]
    return subprocess.run(command, cwd=path.parent, capture_output=True, text=True, errors="replace")


def test_tables_compile_with_booktabs_alone(out):
    inputs = "".join(rf"\input{{tables/{path.stem}}}" for path in (out / "tables").glob("*.tex"))
    text = tex("".join(_TEX) + _BUILT_IN + "\x00ж🙂")
    paper = (
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{inputs}{text}\end{{document}}"
    )
    (out / "paper.tex").write_text(paper, encoding="utf-8")
    for name in ("paper.tex", "tables.tex"):
        done = compile_tex(out / name)
        assert done.returncode == 0, done.stdout


def test_tables_hold_the_numbers_and_the_caveats(out):
    plate, floating = ((out / f"tables/{name}.tex").read_text("utf-8") for name in ("plate", "floating"))
    assert r"$2.5{\times}10^{-3}$" in plate and r"50\% a\_b" in plate and "at the floor" in plate
    assert "up to a constant" in floating and "$-$0.15" in floating


def test_markdown_keeps_text_as_text(out):
    text = (out / "tables.md").read_text("utf-8")
    assert "<script>" not in text and escape(NASTY) in text
    assert escape("_a_ b_c *d*\n|") == r"\_a\_ b_c \*d\* \|"
    for block in text.split("\n\n"):
        assert len({len(re.findall(r"(?<!\\)\|", line)) for line in block.strip().splitlines()}) == 1


def test_csv_is_safe_in_a_spreadsheet_and_fields_leave_out_holes(out):
    assert "'=1+1" in set(pd.read_csv(out / "final.csv")["solver"])
    field = pd.read_csv(out / "fields/plate.csv")
    assert field["u: fem, seed 0"].to_numpy() == pytest.approx(field.x + 2 * field.y, abs=1.1e-6)
    assert (field[["x", "y"]] - 0.5).abs().max(axis=1).min() >= 0.2
    assert (out / "mine.txt").read_text() == "kept"


def test_figures_are_vectors_one_column_wide(out):
    for name in ("plate", "plate-convergence", "cube-dimension-1e-01"):
        pdf = (out / f"figures/{name}.pdf").read_bytes()
        assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1]) == pytest.approx(3.4 * 72)
        assert b"/Subtype /Image" not in pdf and b"/Type3" not in pdf


def test_exports_repeat_and_leave_matplotlib_as_it_was(tmp_path):
    results = Study(tmp_path).problem("p").run("pinn", [1, 2], [0.1, 0.0]).results
    before = matplotlib.rcParams.copy()
    first, second = ([path.read_bytes() for path in export(results, tmp_path / name)] for name in "ab")
    assert first == second
    assert dict.items(matplotlib.rcParams) == dict.items(before)


def test_bad_folders_are_named(out, tmp_path):
    with pytest.raises(BadInput, match="no results in"):
        reporting.report(tmp_path)
    with pytest.raises(BadInput, match="choose another folder"):
        reporting.export(out.parent, out / "mine.txt")
