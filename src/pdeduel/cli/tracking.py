"""The commands that track accuracy, and the one that starts a suite."""

from pathlib import Path
from typing import Annotated

import typer

from pdeduel.errors import BadInput

Reports = Annotated[Path, typer.Option(help="The folder that holds baseline.csv and history/.")]
Cases = Annotated[
    list[str] | None,
    typer.Argument(
        help="PROBLEM, SOLVER, PROBLEM/SOLVER or PROBLEM/SOLVER/SEED; * is a wildcard. Default: all."
    ),
]
Markdown = Annotated[bool, typer.Option("--markdown", help="Print Markdown, for a pull request.")]


def accept(
    cases: Cases = None,
    results: Annotated[
        Path | None, typer.Option("--from", help="A results folder. Default: the latest.")
    ] = None,
    reports: Reports = Path("reports"),
) -> None:
    """Make the latest results the baseline that the gate compares with."""
    from pdeduel import tracking
    from pdeduel.results import Results
    from pdeduel.tracking import tables

    verdicts = tracking.accept(Results.load(results or reports / "latest"), reports, cases or [])
    if notable := [verdict for verdict in verdicts if verdict.outcome != "same"]:
        print(tables.changes(notable), end="\n\n")
    refused = [verdict for verdict in verdicts if verdict.outcome in ("failed", "missing package")]
    if taken := [verdict for verdict in verdicts if verdict not in refused]:
        print(f"Accepted: {tables.tally(taken)}. Commit {reports / 'baseline.csv'}.")
    if refused:
        print(f"Not accepted, and left as they were: {tables.tally(refused)}.")
    raise typer.Exit(int(any(verdict.fails for verdict in refused)))


def compare(
    old: Annotated[str, typer.Argument(help="A commit, branch, tag or results folder.")],
    new: Annotated[str | None, typer.Argument(help="Another. Default: the latest results.")] = None,
    markdown: Markdown = False,
    reports: Reports = Path("reports"),
) -> None:
    """Compare the errors of two commits or results folders. Exits with 1 if any got worse."""
    from pdeduel import terminal, tracking
    from pdeduel.tracking import tables

    new = new or str(reports / "latest")
    (before, first), (after, second) = tracking.snapshot(old, reports), tracking.snapshot(new, reports)
    verdicts = [tracking.judge(before.get(key), entry) for key, entry in after.items()]
    if not before.keys() & after.keys():
        raise BadInput(f"{old} and {new} have no case in common; runs with --budget are never compared")
    say = terminal.escape if markdown else terminal.printable
    print(say(f"Old: {old} ({first})."), say(f"New: {new} ({second})."), sep="  \n", end="\n\n")
    print(tables.changes(verdicts, markdown), end="\n\n")
    for verdict in verdicts:
        if verdict.fails:
            title, *lines = map(say, verdict.explain().split("\n"))
            print(title, *(f"- {line.strip()}" if markdown else line for line in lines), "", sep="\n")
    absent = len(before.keys() - after.keys())
    print(tables.tally(verdicts) + (f"; {absent} only in the old, and not judged." if absent else "."))
    raise typer.Exit(int(any(verdict.fails for verdict in verdicts)))


def history(
    cases: Cases = None,
    everything: Annotated[bool, typer.Option("--all", help="Show every record of every case.")] = False,
    markdown: Markdown = False,
    reports: Reports = Path("reports"),
) -> None:
    """Show accuracy over commits: each case's first and latest error, and every commit where it stepped."""
    from pdeduel import terminal, tracking
    from pdeduel.results import KEY
    from pdeduel.tracking import baseline
    from pdeduel.tracking.entries import case_name

    past = tracking.history(reports)
    if past.empty:
        print(f"No history in {reports} yet: `pytest benchmarks/ --benchmark` records each run.")
        return
    if cases:
        chosen = baseline.select(list(past[KEY].drop_duplicates().itertuples(index=False, name=None)), cases)
        past = past[past.set_index(KEY).index.isin(chosen)]
    if not everything:
        past = past[~past.duplicated(KEY) | ~past.duplicated(KEY, keep="last") | (past["stepped"] != "")]
    rows = []
    for row in past.sort_values(KEY, kind="stable").to_dict("records"):
        marks = {"dirty": row["dirty"], "not an ancestor": row["commit"] and not row["ancestor"]}
        source = ", ".join([row["source"], *(mark for mark in marks if marks[mark])])
        error = terminal.number(row["rel_l2"]) if row["status"] == "ok" else row["status"]
        step = row["stepped"] and f"{row['stepped']} than at {row['since'][:8] or 'the run before'}"
        name, commit = case_name(*(row[part] for part in KEY)), row["commit"][:8] or "no commit"
        rows.append([name, f"{row['date']:%Y-%m-%d}", commit, source, error, step, row["subject"][:60]])
    print(terminal.table(["case", "date", "commit", "source", "error", "step", "subject"], rows, markdown))


def init(folder: Annotated[Path, typer.Argument(help="Your repository.")] = Path(".")) -> None:
    """Start a suite of your own: a problem, a solver, a benchmark file and the gate. Overwrites nothing."""
    from pdeduel.starter import write_starter

    print("\n".join(write_starter(folder)))
    print("\nNext: `pytest benchmarks/ --benchmark`, then `pdeduel accept`, and commit reports/baseline.csv.")
    print("For GitHub Actions, set the repository variable PDEDUEL_SOURCE to pdeduel's git URL or wheel.")
