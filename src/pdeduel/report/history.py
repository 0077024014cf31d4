"""Accuracy over commits: a chart for each problem, and the commits at which it stepped."""

import numpy as np
import pandas as pd

from pdeduel.report.charts import DASHES, MOST_LINES, Chart, Line
from pdeduel.report.entries import Contest, colours
from pdeduel.report.tables import Cell, Table
from pdeduel.report.wording import scientific

FEW_COMMITS = 30  # up to this many, each gets a dot
MOST_STEPS = 100
MOST_MARKS = 6  # on one chart; more labels would overlap


def over_commits(history: pd.DataFrame, contests: list[Contest]) -> tuple[list[Chart], Table]:
    """Charts for the problems that have two points or more, and the latest steps, newest first."""
    floating = {contest.info["problem"]: contest.info["floating"] for contest in contests}
    rows = history[history["problem"].isin(floating)].reset_index(drop=True)
    if rows.empty:
        return [], Table([], [])
    commit, variant = rows["commit"].fillna("").astype(str), rows["variant"].fillna("").astype(str)
    label = commit.str[:7].where(commit != "", rows["date"].astype(str).str[:19])
    rows = rows.assign(
        label=label.where(~rows["dirty"].astype(bool), label + " (dirty)"),
        name=rows["solver"].where(variant == "", rows["solver"] + " (" + variant + ")"),
        rel_l2=rows["rel_l2"].astype(float),
        before=rows["before"].astype(float),
        subject=rows["subject"].fillna(""),
        moved=rows["stepped"].isin(["worse", "better"]),
    )
    colour = colours(rows["solver"].unique()) | {e.solver: e.colour for c in contests for e in c.entries}
    charts = [
        _chart(str(problem), group, colour, floating[str(problem)])
        for problem, group in rows.groupby("problem", sort=False)
        if group["label"].nunique() > 1
    ]
    steps = rows[rows["moved"]].iloc[::-1]
    cells = [
        [
            Cell(row["label"], note=row["subject"]),
            Cell(row["problem"]),
            Cell(row["name"], note=f"seed {row['seed']}" * bool(row["seed"]), colour=colour[row["solver"]]),
            Cell(row["stepped"], best=row["stepped"] == "worse"),
            Cell(scientific(row["before"]), row["before"]),
            Cell(scientific(row["rel_l2"]) or row["status"], row["rel_l2"]),
        ]
        for row in steps.head(MOST_STEPS).to_dict("records")
    ]
    note = f"The latest {MOST_STEPS} of {len(steps):,} steps." * (len(steps) > MOST_STEPS)
    return charts, Table(
        ["commit", "problem", "solver", "stepped", "error before", "error after"], cells, note
    )


def _chart(problem: str, rows: pd.DataFrame, colour: dict[str, str], floating: bool) -> Chart:
    place, labels = pd.factorize(rows["label"])
    rows = rows.assign(place=place)
    latest = rows.drop_duplicates(["name", "seed", "place"], keep="last")
    errors = latest.groupby(["name", "solver", "place"], as_index=False)[["rel_l2"]].median()
    lines: list[Line] = []
    for name, curve in errors.groupby("name"):
        solver, x, y = curve["solver"].iloc[0], curve["place"].to_numpy(float), curve["rel_l2"].to_numpy()
        level = np.round(50 * np.log10(np.maximum(y, 1e-17)))  # only the ends of a flat stretch are drawn
        flat = np.r_[False, level[1:] == level[:-1]] & np.r_[level[:-1] == level[1:], False]
        keep = ~flat | (len(labels) <= FEW_COMMITS)
        dash = DASHES[sum(line.colour == colour[solver] for line in lines) % len(DASHES)]
        lines.append(Line(str(name), x[keep], y[keep], colour[solver], dash, dots=len(labels) <= FEW_COMMITS))
    steps = rows[rows["moved"]].groupby("place")["stepped"].max().tail(MOST_MARKS)  # "worse" > "better"
    return Chart(
        problem,
        "commit",
        "relative L2 error" + " (offset removed)" * floating,
        lines[:MOST_LINES],
        logx=False,
        marks={float(i): f"{labels[i]}: {way}" for i, way in zip(steps.index, steps, strict=True)},
        ticks={
            float(i): labels[i].split(" (")[0][-8:] for i in np.linspace(0, len(labels) - 1, 4, dtype=int)
        },
    )
