"""A chart as a matplotlib figure, one journal column wide."""

import warnings
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from pdeduel.report.charts import GREY, Chart
from pdeduel.results import replacing

WIDTH = 3.4  # inches
STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": True,
    "text.usetex": False,
    "savefig.bbox": None,
    "pdf.fonttype": 42,  # journals refuse Type 3
    "svg.hashsalt": "pdeduel",  # with no date, the same results give the same bytes
}


def save(chart: Chart, stem: Path) -> list[Path]:
    """Write the chart as PDF and as SVG."""
    paths = [stem.with_suffix(".pdf"), stem.with_suffix(".svg")]
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = _draw(chart)
        for path, date in zip(paths, ["CreationDate", "Date"], strict=True):
            with replacing(path) as partial:
                figure.savefig(partial, format=path.suffix[1:], metadata={date: None})
    return paths


def _draw(chart: Chart) -> Figure:
    named = {line.label: line for line in chart.lines}
    columns = 3 if max(map(len, named)) <= 12 else 2 if max(map(len, named)) <= 22 else 1
    legend = 0.14 * -(-len(named) // columns) + 0.05
    figure = Figure(figsize=(WIDTH, 2.4 + legend))
    height = figure.get_figheight()
    axes = figure.add_axes((0.185, (legend + 0.42) / height, 0.785, 1.92 / height))
    axes.set(xscale="log" if chart.logx else "linear", yscale="log" if chart.logy else "linear")
    axes.set(xlabel=chart.xlabel, ylabel=chart.ylabel)
    handles = {}
    for line, marker in zip(chart.lines, cycle("os^Dv<>P"), strict=False):  # shapes survive printing in grey
        (handles[line.label],) = axes.plot(
            line.x,
            line.y,
            color=line.colour,
            linestyle=(0, line.dash) if line.dash else "-",
            linewidth=1.1,
            marker=marker,
            markersize=2.8,
            markevery=None if line.dots else [len(line.x) - 1],
        )
        if line.band is not None:
            axes.fill_between(line.x, *line.band, color=line.colour, alpha=0.18, linewidth=0)
    if chart.floor > 0:
        bottom = min(axes.get_ylim()[0], chart.floor / 3)
        axes.axhspan(bottom, chart.floor, color=GREY, alpha=0.18, linewidth=0)
        axes.set_ylim(bottom=bottom)
        axes.text(0.02, 0.015, "the reference's floor", transform=axes.transAxes, fontsize=6.5)
    if chart.ticks:
        axes.set_xticks(list(chart.ticks), list(chart.ticks.values()))
    for axis, limits, log in (
        (axes.xaxis, axes.get_xlim(), chart.logx),
        (axes.yaxis, axes.get_ylim(), chart.logy),
    ):
        if log and np.ptp(np.log10(limits)) > 2:
            axis.minorticks_off()  # they are most of the drawing time
    axes.grid(color="#eceef1", linewidth=0.5)
    axes.set_axisbelow(True)
    key = figure.legend(
        handles.values(), [" "] * len(handles), loc="lower center", ncols=columns, frameon=False, fontsize=7,
        borderaxespad=0, labelspacing=0.3, columnspacing=1.2,
    )  # fmt: skip
    for text, label in zip(key.get_texts(), handles, strict=True):  # a name may start with _ or hold a $
        text.set(text=label, parse_math=False)
    return figure
