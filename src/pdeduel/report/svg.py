"""A chart laid out in pixels for the page's SVG template: far quicker than a matplotlib figure."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from pdeduel.report.charts import Chart, Line
from pdeduel.report.wording import accuracy, rounded

LEFT, RIGHT, TOP, BOTTOM = 58, 432, 10, 250  # the frame, in a picture of 440 by 292


@dataclass(frozen=True)
class Axis:
    """Maps data to the pixels `start` to `stop`. `low` and `high` are exponents on a log axis."""

    low: float
    high: float
    start: float
    stop: float
    log: bool

    @classmethod
    def around(cls, values: np.ndarray, start: float, stop: float, log: bool) -> "Axis":
        values = _scaled(values, log)
        low, high = np.nanmin(values), np.nanmax(values)
        margin = 0.04 * (high - low) if high - low > 1e-9 * abs(high) else abs(high) / 2 or 1
        if log:  # more than a decade, so that there is a power of ten to label
            margin = max(margin, (1.1 - (high - low)) / 2)
        return cls(low - margin, high + margin, start, stop, log)

    def __call__(self, values: Any) -> np.ndarray:
        share = (_scaled(np.asarray(values, dtype=float), self.log) - self.low) / (self.high - self.low)
        return np.round(self.start + share * (self.stop - self.start), 1)

    def ticks(self) -> dict[float, str]:
        steps = [1, 2, 3, 5, 10] if self.log else [1, 2, 5, 10]
        locator = MaxNLocator(7, steps=steps, integer=self.log, min_n_ticks=1)
        spots = np.asarray(locator.tick_values(self.low, self.high))
        spots = spots[(self.low <= spots) & (spots <= self.high)]
        if not self.log:
            return {spot: f"{spot:.6g}" for spot in spots}
        if len(spots) == 1:
            spots = spots + np.log10([0.2, 0.5, 1, 2, 5])
            spots = spots[(self.low <= spots) & (spots <= self.high)]
        plain = spots[0] >= -3 and spots[-1] < 4
        return {10**spot: rounded(10**spot) if plain else accuracy(10**spot) for spot in spots}


def layout(chart: Chart) -> dict[str, Any] | None:
    """Ticks, paths and marks in pixels; None if the chart has no point that its axes can show."""
    lines = [
        line
        for line in chart.lines
        if np.isfinite(_scaled(line.x, chart.logx) + _scaled(line.y, chart.logy)).any()
    ]
    if not lines:
        return None
    heights = [line.y for line in lines] + [line.band.ravel() for line in lines if line.band is not None]
    heights += [np.array([chart.floor / 3])] * (chart.floor > 0)
    x = Axis.around(np.concatenate([list(chart.ticks), *(line.x for line in lines)]), LEFT, RIGHT, chart.logx)
    y = Axis.around(np.concatenate(heights), BOTTOM, TOP + 15 * len(chart.marks), chart.logy)
    return {
        "xticks": [(x(spot), text) for spot, text in (chart.ticks or x.ticks()).items()],
        "yticks": [(y(spot), text) for spot, text in y.ticks().items()],
        "floor": y(chart.floor) if chart.floor > 0 else None,
        "marks": [(x(spot), text) for spot, text in chart.marks.items()],
        "traces": [_trace(line, x, y) for line in lines],
        "legend": list({line.label: line for line in lines}.values()),
    }


def path(x: np.ndarray, y: np.ndarray) -> str:
    """SVG path data through the points, with a gap wherever one is missing."""
    parts, pen = [], "M"
    for a, b, shown in zip(x.tolist(), y.tolist(), np.isfinite(x + y).tolist(), strict=True):
        if shown:
            parts.append(f"{pen}{a:g},{b:g}")
        pen = " " if shown else "M"
    return "".join(parts)


def _trace(line: Line, x: Axis, y: Axis) -> dict[str, Any]:
    across, up = x(line.x), y(line.y)
    shown = np.flatnonzero(np.isfinite(across + up))
    dotted = shown if line.dots or len(shown) == 1 else shown[-1:] if x.log else shown[:0]
    band = ""
    if line.band is not None:
        low, high = y(line.band)
        for part in np.split(shown, np.flatnonzero(np.diff(shown) > 1) + 1):
            band += path(np.r_[across[part], across[part][::-1]], np.r_[low[part], high[part][::-1]])
    dots = "".join(f"M{across[i]:g},{up[i]:g}h0" for i in dotted)
    return {"line": line, "path": path(across, up), "band": band, "dots": dots}


def _scaled(values: np.ndarray, log: bool) -> np.ndarray:
    """Values in the axis's own measure, NaN where it cannot show them."""
    values = np.where(np.isfinite(values), values, np.nan)
    return np.log10(np.where(values > 0, values, np.nan)) if log else values
