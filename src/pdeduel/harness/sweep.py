"""Many cases, each stored as it finishes, so that the same command takes up where it stopped."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from pdeduel.harness.cluster import distribute
from pdeduel.harness.planning import Case
from pdeduel.harness.pool import Pool
from pdeduel.harness.running import Run, Step
from pdeduel.harness.store import collect, save, stored
from pdeduel.results import Results
from pdeduel.terminal import remark


def sweep(cases: list[Case], folder: Path, pool: Pool, client: Any = None, quiet: bool = False) -> Results:
    """Run what `folder` does not hold already, in the pool or through a Dask `client`."""
    runs = {case: run for case in cases if (run := stored(folder, case))}
    waiting = [case for case in cases if case not in runs]
    console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True)
    if runs:
        console.print(f"{len(runs)} of {len(cases)} runs are stored already, and unchanged")
    columns = (
        BarColumn(12),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    with Progress(
        *columns, console=console, transient=True, refresh_per_second=2, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("preparing references", total=len(cases), completed=len(runs))

        def show(case: Case, step: Step) -> None:
            bar.update(task, description=f"{case}: {outcome(step.row | {'status': 'ok'})}")

        finished: Iterator[Run] = (
            distribute(client, waiting, pool.files) if client else pool.map(waiting, show)
        )
        for run in finished:
            save(folder, run)
            runs[run.case] = run
            bar.advance(task)
            console.print(f"[{len(runs)}/{len(cases)}] {run.case}: {outcome(run.final)}")
    return collect(folder, [runs[case] for case in cases], saved=True)


def outcome(row: dict[str, Any]) -> str:
    if row["status"] != "ok":
        return remark(row)
    error = "" if row.get("rel_l2") is None else f"error {row['rel_l2']:.2e} in "
    return f"{error}{row['time_s']:.3g} s, {remark(row)}".removesuffix(", ")
