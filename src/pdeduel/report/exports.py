"""Tables, figures and fields for a paper."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from pdeduel.errors import BadInput
from pdeduel.report import charts, tables, verdict
from pdeduel.report.entries import Contest, contests, slugs
from pdeduel.report.markup import latex_table, markdown_table
from pdeduel.results import Results, replacing, spreadsheet_safe
from pdeduel.terminal import escape

PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs}
\begin{document}
"""
PRINTED = "solver", "rel. L2", "sampling error", "offset", "rel. H1", "order", "unknowns", "solve", "evaluate"


def export(results: Results, out: Path | str) -> list[Path]:
    """Write everything under `out`, and return the paths. Files of other names are left alone."""
    out, found = Path(out), contests(results)
    try:
        paths = []
        for name, text in _texts(results, found):
            with replacing(out / name) as partial:
                partial.write_text(text, encoding="utf-8", errors="replace", newline="")
            paths.append(out / name)
        return paths + _figures(found, out / "figures")
    except OSError as error:
        raise BadInput(f"cannot write to {out}: {error.strerror}; choose another folder with --out") from None


def _texts(results: Results, found: list[Contest]) -> Iterator[tuple[str, str]]:
    latex = {contest: _latex(contest) for contest in found if contest.solved}
    yield (
        "tables.tex",
        PREAMBLE + ("\\clearpage\n".join(latex.values()) or "No results.\n") + "\\end{document}\n",
    )
    yield "tables.md", "\n\n".join(_markdown(found)) + "\n"
    yield "final.csv", _csv(results.final)
    yield "curves.csv", _csv(results.table)
    for contest, text in latex.items():
        yield f"tables/{contest.slug}.tex", text
        if (fields := _fields(results, contest)) is not None:
            yield f"fields/{contest.slug}.csv", _csv(fields)


def _csv(table: pd.DataFrame) -> str:
    return spreadsheet_safe(table).to_csv(index=False, lineterminator="\n")


def _title(contest: Contest) -> str:
    title = contest.info["title"]
    return contest.name if title in ("", contest.name) else f"{title} [{contest.name}]"


def _tables(contest: Contest) -> dict[str, tables.Table]:
    return {
        "final solutions": tables.final_table(contest),
        "time to an accuracy": tables.times_table(contest),
        "published values": tables.probes_table(contest),
    }


def _latex(contest: Contest) -> str:
    """Tables narrow enough for a page: the main columns, and published values four at a time."""
    final, times, probes = _tables(contest).items()
    parts = [(final[0], final[1].only(*PRINTED)), times]
    parts += [
        (probes[0], probes[1].only("", *probes[1].head[i : i + 4])) for i in range(1, len(probes[1].head), 4)
    ]
    return "\n".join(
        latex_table(table, f"{_title(contest)}: {what}.", f"{contest.slug}:{i}")
        for i, (what, table) in enumerate(parts, start=1)
        if table.rows
    )


def _markdown(found: list[Contest]) -> Iterator[str]:
    yield "# Results"
    yield escape(verdict.headline(found, [[verdict.race(c, a) for a in verdict.ACCURACIES] for c in found]))
    for contest in found:
        yield f"## {escape(_title(contest))}"
        yield escape(verdict.summary(contest))
        yield from (f"> {escape(caution.text)}" for caution in verdict.cautions(contest))
        yield from (markdown_table(table) for table in _tables(contest).values() if table.rows)
    if (unfinished := tables.stops_table(found, tables.UNFINISHED)).rows:
        yield "## Failures and skips"
        yield markdown_table(unfinished)


def _fields(results: Results, contest: Contest) -> pd.DataFrame | None:
    """The plotting points inside the domain, the reference, and each run's u as it was, offset included."""
    arrays = results.arrays(contest.info["id"])
    if "x" not in arrays:
        return None
    dim = contest.info["dim"]
    axes = "xyz"[:dim] if dim <= 3 else [f"x{axis + 1}" for axis in range(dim)]
    columns = dict(zip(axes, arrays["x"].T, strict=True)) | {"reference": arrays["reference"]}
    for entry in contest.solved:
        for run in entry.solved:
            if (u := results.arrays(run.end["run"]).get("u")) is not None:
                columns[f"u: {entry.name}, seed {run.end['seed']}"] = u
    return pd.DataFrame(columns)[arrays["inside"]]


def _figures(found: list[Contest], folder: Path) -> list[Path]:
    from pdeduel.report import paper  # the page does without matplotlib's figures, which are slow to import

    drawn = [(contest.slug, charts.work_precision(contest)) for contest in found]
    drawn += [(f"{contest.slug}-convergence", charts.convergence(contest)) for contest in found]
    for name, series in charts.dimension_series(found).items():
        drawn += [
            (f"{name}-dimension-{a:.0e}", chart) for a, chart in charts.against_dimension(series).items()
        ]
    return [
        path
        for stem, (_, chart) in zip(slugs(name for name, _ in drawn), drawn, strict=True)
        if chart.lines
        for path in paper.save(chart, folder / stem)
    ]
