"""Fields on a plane or a slice: arrays colour-mapped straight to images, then cut to the true outline."""

import base64
import io
import math
import re
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from PIL import Image
from scipy.ndimage import distance_transform_edt

from pdeduel.report.entries import Contest, Entry
from pdeduel.report.svg import path
from pdeduel.report.wording import accuracy, scientific
from pdeduel.results import Results

SIZE = 1000  # the longer side of a map, in the units of its outline
MOST_DECADES = 12


@dataclass(frozen=True, eq=False)
class Panel:
    """`values` is indexed [y, x], and is NaN outside the domain."""

    label: str
    values: np.ndarray
    note: str = ""


@dataclass(frozen=True)
class Strip:
    """Maps that share one colour scale. With `log`, the values and the limits are exponents."""

    title: str
    panels: list[Panel]
    colours: str
    low: float
    high: float
    log: bool = False
    relative: bool = False  # each panel is a share of its own largest size

    @property
    def gradient(self) -> str:
        return ",".join(to_hex(colour) for colour in colormaps[self.colours](np.linspace(0, 1, 12)))

    @property
    def ticks(self) -> list[str]:
        if self.relative:
            return ["−max", "0", "max"]
        spots = np.linspace(self.low, self.high, 3)
        spots[abs(spots) < 1e-3 * (self.high - self.low)] = 0
        digits = 3 + max(0, int(math.log10(max(abs(spots)) / (self.high - self.low))))
        return [accuracy(10**spot) if self.log else f"{spot:.{digits}g}" for spot in spots]


@dataclass(frozen=True, eq=False)
class Atlas:
    """A problem's maps. `box` is x₀, x₁, y₀, y₁ of the pixels' outer edges; `rings` outline the domain."""

    strips: list[Strip]
    box: tuple[float, float, float, float]
    rings: list[np.ndarray]
    regions: list[np.ndarray]
    nearest: tuple[np.ndarray, ...]  # for each pixel, the nearest one inside
    where: str

    @property
    def scale(self) -> float:
        return SIZE / max(self.box[1] - self.box[0], self.box[3] - self.box[2])

    @property
    def size(self) -> tuple[float, float]:
        return (self.box[1] - self.box[0]) * self.scale, (self.box[3] - self.box[2]) * self.scale

    def outline(self, rings: list[np.ndarray]) -> str:
        """Path data, without the vertices that lie too close together to be seen."""
        parts = []
        for ring in rings:
            points = np.round((ring - (self.box[0], self.box[3])) * (self.scale, -self.scale))
            moved = np.r_[True, np.diff(points // 2, axis=0).any(axis=1)]
            parts.append(path(*points[moved].T) + "Z")
        return "".join(parts)

    def pixels(self, strip: Strip, panel: Panel) -> np.ndarray:
        """RGBA bytes, top row first. Colours run on past the boundary, for the outline to cut cleanly."""
        share = (panel.values[self.nearest] - strip.low) / (strip.high - strip.low)
        return colormaps[strip.colours](share[::-1], bytes=True)

    def image(self, strip: Strip, panel: Panel) -> str:
        Image.fromarray(self.pixels(strip, panel)).save(file := io.BytesIO(), "webp", quality=92, method=2)
        return "data:image/webp;base64," + base64.b64encode(file.getvalue()).decode()


def atlas(results: Results, contest: Contest, entries: list[Entry]) -> Atlas | None:
    """Solutions, errors, and networks minus finite differences; None if no field was stored."""
    arrays = results.arrays(contest.info["id"])
    if contest.info["dim"] < 2 or "x" not in arrays or not arrays["inside"].any():
        return None
    index = np.arange(len(arrays["x"])).reshape(contest.info["grid"])
    if arrays["x"][index[0, 0], 0] == arrays["x"][index[0, -1], 0]:
        index = index.T
    stored = {entry: results.arrays(entry.typical.end["run"]).get("u") for entry in entries}
    fields = {
        entry: u[index].astype(float) - np.nan_to_num(entry.typical.last["offset"])
        for entry, u in stored.items()
        if u is not None and np.isfinite(u).any()
    }
    if not fields:
        return None
    x = arrays["x"][index]
    half = (x[-1, -1, :2] - x[0, 0, :2]) / (np.array(index.shape[::-1]) - 1) / 2
    (x0, y0), (x1, y1) = x[0, 0, :2] - half, x[-1, -1, :2] + half
    rings = [ring for name, ring in arrays.items() if re.fullmatch(r"outer|hole\d+", name)]
    fixed = ", ".join(f"x{axis} = {value:.3g}" for axis, value in enumerate(x[0, 0, 2:], start=3))
    return Atlas(
        _strips(fields, arrays["reference"][index], contest.info["floating"]),
        (x0, x1, y0, y1),
        rings or [np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])],
        [ring for name, ring in arrays.items() if name.startswith("region")],
        tuple(distance_transform_edt(~arrays["inside"][index], return_distances=False, return_indices=True)),
        f"A slice through the first two axes, at {fixed}." * bool(fixed),
    )


def _strips(fields: dict[Entry, np.ndarray], reference: np.ndarray, floating: bool) -> list[Strip]:
    shifted = ", offset removed: u is defined only up to a constant" * floating
    known = bool(np.isfinite(reference).any())
    panels = [Panel("reference", reference)] * known
    panels += [Panel(entry.name, u, _seed(entry, floating)) for entry, u in fields.items()]
    # The reference sets the scale, so that one diverged solver cannot wash out the rest.
    low, high = _limits(panels[:1] if known else panels)
    pad = 0 if high > low else abs(high) / 2 or 1
    strips = [Strip(f"Solution{shifted}", panels, "viridis", low - pad, high + pad)]
    if known:
        panels = [
            Panel(e.name, np.log10(abs(u - reference) + 1e-17), f"L2: {scientific(e.typical.last['rel_l2'])}")
            for e, u in fields.items()
        ]
        high = math.ceil(_limits(panels)[1])
        typical = min(np.nanmedian(panel.values) for panel in panels)
        decades = min(2 * math.ceil((high - typical + 0.5) / 2), MOST_DECADES)  # even, for a round middle
        strips.append(Strip(f"|u − reference|{shifted}", panels, "magma", high - decades, high, log=True))
    if fd := min((e for e in fields if e.solver == "fd"), key=lambda entry: entry.best, default=None):
        # Differences span many decades, so each is shown as a share of its own largest size.
        panels = []
        for entry, u in fields.items():
            if entry.family != "classical":
                size = np.fmax.reduce(abs(difference := u - fields[fd]), axis=None)
                note = f"max: {scientific(size)}"
                panels.append(Panel(f"{entry.name} − {fd.name}", difference / (size or 1), note))
        if panels:
            title = f"Neural minus finite differences{shifted}"
            strips.append(Strip(title, panels, "RdBu_r", -1, 1, relative=True))
    return strips


def _seed(entry: Entry, floating: bool) -> str:
    last = entry.typical.last
    parts = [f"seed {last['seed']}"] * (len(entry.runs) > 1)
    return ", ".join(parts + [f"offset {last['offset']:+.3g}"] * (floating and math.isfinite(last["offset"])))


def _limits(panels: list[Panel]) -> tuple[float, float]:
    values = np.concatenate([panel.values[np.isfinite(panel.values)] for panel in panels])
    return float(values.min()), float(values.max())
