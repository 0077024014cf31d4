"""The report: one HTML file that needs no network."""

import html
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import tostring

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from latex2mathml.converter import convert_to_element
from markupsafe import Markup

from pdeduel.report import charts, maps, svg, tables, verdict, wording
from pdeduel.report.entries import TIMING_NOISE, Contest, Entry, contests
from pdeduel.report.history import over_commits
from pdeduel.results import FLOOR, Results, replacing

MOST_PICTURED = 160  # contestants whose fields and losses are drawn, over the whole report
MOST_PICTURED_EACH = 16  # and on one problem
MOST_TRACEBACKS = 20


@dataclass(frozen=True)
class Section:
    """One problem's part of the page."""

    contest: Contest
    races: list[verdict.Race]
    cautions: list[verdict.Caution]
    pictured: list[Entry]


def write_report(results: Results, history: pd.DataFrame | None = None) -> Path:
    """Write index.html in the results' folder. `history` is `pdeduel.tracking.history()`."""
    found = contests(results)
    sections = [
        Section(
            contest, [verdict.race(contest, a) for a in verdict.ACCURACIES], verdict.cautions(contest), shown
        )
        for contest, shown in zip(found, _pictured(found), strict=True)
    ]
    runs = [run for contest in found for entry in contest.entries for run in entry.runs]
    page = _environment().get_template("page.html")
    text = page.render(
        results=results,
        contests=found,
        sections=sections,
        headline=verdict.headline(found, [section.races for section in sections]),
        contestants=_contestants(found),
        runs=runs,
        budgets=sorted({run.info["budget"] for run in runs if run.info["budget"]}),
        crashed=[run for run in runs if run.info.get("traceback")][:MOST_TRACEBACKS],
        history=over_commits(history, found) if history is not None and len(history) else None,
    )
    with replacing(path := results.folder / "index.html") as partial:
        partial.write_text(text, encoding="utf-8", errors="replace")
    return path


def mathml(latex: str) -> str:
    """Typeset mathematics; the source, as text, if the converter cannot read it."""
    try:
        root = convert_to_element(latex)
    except Exception:  # its errors share no base class
        return latex
    for node in root.iter():  # its own serialiser unescapes everything, which would let markup through
        node.text = node.text and html.unescape(node.text)
        node.attrib.pop("href", None)
        if node.tag == "mo" and node.text in tuple("()/∂∇′″"):  # browsers would space these as infixes
            node.attrib.update(lspace="0", rspace="0")
        elif node.text == "Δ":
            node.set("mathvariant", "normal")
        elif node.tag == "mi" and len(node.text or "") > 1:
            node.set("class", "function")
        elif node.tag == "msup" and html.unescape(node[-1].text or "") in ("′", "″"):  # raised already
            node.tag = "mrow"
    return Markup(tostring(root, encoding="unicode", short_empty_elements=False))


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("pdeduel.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(charts=charts, maps=maps, svg=svg, tables=tables, verdict=verdict, say=wording)
    environment.globals.update(mathml=mathml, FLOOR=FLOOR, TIMING_NOISE=TIMING_NOISE)
    return environment


def _pictured(found: list[Contest]) -> list[list[Entry]]:
    """The contestants to draw for each problem: the best of each solver first, while the budget lasts."""
    each = min(max(MOST_PICTURED // max(len(found), 1), 4), MOST_PICTURED_EACH)
    left, chosen = MOST_PICTURED, []
    for contest in found:
        ranked = sorted(contest.solved, key=lambda entry: entry.best)
        firsts = {entry.solver: entry for entry in reversed(ranked)}
        ranked.sort(key=lambda entry: firsts[entry.solver] is not entry)
        shown = ranked[: min(each, left)]
        left -= len(shown)
        chosen.append([entry for entry in contest.solved if entry in shown])
    return chosen


def _contestants(found: list[Contest]) -> list[dict[str, Any]]:
    """Each contestant once, with its settings, and every machine and budget that it ran under."""
    seen: dict[str, dict[str, Any]] = {}
    for entry in (entry for contest in found for entry in contest.entries):
        about = seen.setdefault(entry.name, {"entry": entry, "info": entry.runs[0].info, "conditions": {}})
        for info in (run.info for run in entry.solved):
            parts = [
                info["device"],
                wording.count(info["threads"], "thread"),
                wording.count(info["jobs"], "job"),
            ]
            parts += [f"a budget of {info['budget']:g} s"] if info["budget"] else []
            about["conditions"][", ".join([*parts, info["hardware"]])] = None
    return list(seen.values())
