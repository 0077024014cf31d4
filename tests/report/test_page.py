import html
import re
import shutil

import numpy as np
import pytest
from synthetic_results import NASTY, Study, commits, showcase

from pdeduel.report import charts, maps, write_report
from pdeduel.report.entries import contests
from pdeduel.report.history import over_commits
from pdeduel.report.page import MOST_PICTURED, mathml
from pdeduel.results import Results


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    made = showcase(tmp_path_factory.mktemp("showcase"))
    made.save()
    return Results.load(made.folder)


@pytest.fixture(scope="module")
def report(results):
    return write_report(results, commits([1e-6, 1e-6, 1e-4, 1e-4], stepped_at=2))


def words(path):
    return html.unescape(re.sub(r"<[^>]*>", "", path.read_text(encoding="utf-8")))


@pytest.mark.parametrize(
    "sentence",
    [
        "defines u only up to a constant",
        "over seeds it is -0.25 to -0.05 for pinn",
        "ritz (unit=circumradius) has collapsed: its error is 0.99",
        "ritz − fd",
        "at the reference's floor",
        "Sparse grids",
        "A slice through the first two axes, at x3 = 0.5",
        "needs a mesher",
        "0000002: worse",
        "off by 1.0e-4",
        "an abacus",
        NASTY,
    ],
)
def test_the_page_says(report, sentence):
    assert sentence in words(report)


def test_text_inside_mathematics_stays_text():
    assert "<script" not in mathml(r"\text{<script>} x < 1")
    assert "href" not in mathml(r"\href{elsewhere.html}{x}")


def test_maps_are_upright_and_share_the_reference_scale(results):
    plate = contests(results)[1]
    atlas = maps.atlas(results, plate, plate.solved)
    solutions, errors, differences = atlas.strips
    assert (solutions.low, solutions.high) == (0, 3)
    assert solutions.panels[0].values[0, -1] == 1  # u = x + 2y at x = 1, y = 0
    pixels = atlas.pixels(solutions, solutions.panels[0])
    assert [tuple(pixels[0, -1, :3]), tuple(pixels[-1, 0, :3])] == [(253, 231, 36), (68, 1, 84)]
    assert 10 ** np.nanmax(errors.panels[0].values) == pytest.approx(2.5e-3, rel=0.01)
    assert {p.label: p.note for p in differences.panels}["ritz − fd"] == "max: 1.7e-2"


def test_floating_profiles_keep_the_offset_and_their_errors_do_not(results):
    floating = contests(results)[0]
    values, errors = charts.profiles(results, floating, floating.solved)
    assert [line.y[0] for line in values.lines if line.label == "pinn"] == pytest.approx(
        [-0.25, -0.15, -0.05]
    )
    assert max(line.y.max() for line in errors.lines) <= 3e-4


def test_a_long_history_keeps_its_step_and_little_else(results):
    (chart,), steps = over_commits(commits([1e-6] * 700 + [1e-3] * 300, stepped_at=700), contests(results))
    assert chart.marks == {700: "0000700: worse"}
    assert chart.lines[0].x.tolist() == [0, 699, 700, 999]
    assert [cell.text for cell in steps.rows[0]] == ["0000700", "plate", "fem", "worse", "1.0e-6", "1.0e-3"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dim", [1, 2])
def test_runs_with_little_to_show(tmp_path, dim):
    study = Study(tmp_path).problem("unsolved", dim).run("fem", [], [], status="timeout")
    study.problem("exact", dim).run("fem", [0, 0], [0.0, 0.0]).run("pinn", [1], [0.0])
    study.problem("unscored", dim, reference="none").run("fem", [1], [1.0], rel_l2=None)
    study.problem("diverged", dim).run("pinn", [1, 2], [1, 1e150], info={"losses": {"energy": [-1, None]}})
    text = words(write_report(study.results, commits([], 0)))
    assert all(part in text for part in ("No solver gave a solution", "No errors were measured", "collapsed"))
    assert not re.search(r"\bnan\b", text)
    shutil.rmtree(tmp_path / "store")
    assert "<image" not in write_report(study.results).read_text(encoding="utf-8")


def test_an_empty_table(tmp_path):
    assert "0 runs" in words(write_report(Study(tmp_path).results))


@pytest.mark.slow
def test_a_thousand_runs_stay_small(tmp_path):
    study = Study(tmp_path)
    for i in range(100):
        study.problem(f"p{i}", 2, size=64)
        for width in range(10):
            study.run(f"pinn (width={width})", np.arange(1, 101), np.geomspace(1, 1e-3 / (1 + width), 100))
    path = write_report(study.results)
    assert path.read_text(encoding="utf-8").count("<image") <= 3 * MOST_PICTURED
    assert path.stat().st_size < 8e6


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


def test_in_a_browser(browser, report):
    page, trouble = browser.new_page(viewport={"width": 1280, "height": 800}), []
    for event in ("pageerror", "dialog", "console"):
        page.on(event, lambda what: trouble.append(what))
    page.on("request", lambda r: r.url.startswith(("data:", report.as_uri())) or trouble.append(r.url))
    page.goto(report.as_uri())
    plate = page.locator("#problem-plate")
    assert plate.locator("h2").text_content() == NASTY
    box = page.locator(".overview").bounding_box()
    assert box["y"] + box["height"] < 800
    above, below = (page.locator("mfrac").first.locator("> *").nth(i).bounding_box() for i in (0, 1))
    assert above["y"] < below["y"]

    table = plate.locator(".table", has_text="Final solutions")
    for heading, first in [
        ("rel. L2", "fem"),
        ("rel. L2", "ritz (unit=circumradius)"),
        ("strong residual", "ritz"),
    ]:
        table.get_by_role("button", name=heading).click()
        assert table.locator("td").first.text_content() == first

    image = plate.locator("image").first
    image.scroll_into_view_if_needed()
    box, hit = image.bounding_box(), "([x, y]) => document.elementFromPoint(x, y).tagName"
    tags = [
        page.evaluate(hit, [box["x"] + s * box["width"], box["y"] + s * box["height"]]) for s in (0.15, 0.5)
    ]
    assert tags == ["image", "svg"]  # the hole is cut out

    page.set_viewport_size({"width": 360, "height": 740})
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert not trouble
