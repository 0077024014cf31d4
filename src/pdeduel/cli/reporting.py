"""The commands that redraw and export stored results. Neither solves anything."""

from pathlib import Path
from typing import Annotated

import typer

from pdeduel.errors import BadInput

Folder = Annotated[Path, typer.Argument(help="A folder of results, as `pdeduel run` or the suite wrote it.")]
LATEST = Path("reports/latest")


def report(folder: Folder = LATEST) -> None:
    """Draw the HTML report again from stored results."""
    from pdeduel.report import write_report
    from pdeduel.results import Results
    from pdeduel.tracking import history

    results = Results.load(folder)
    try:
        typer.echo(write_report(results, history()))
    except OSError as error:
        raise BadInput(
            f"cannot write to {folder}: {error.strerror}; copy it to where you can write"
        ) from None


def export(
    folder: Folder = LATEST,
    out: Annotated[Path | None, typer.Option(help="Where to write.", show_default="FOLDER/export")] = None,
) -> None:
    """Write LaTeX, Markdown and CSV tables, vector figures and fields for a paper."""
    from pdeduel.report import export as write
    from pdeduel.results import Results

    for path in write(Results.load(folder), out or folder / "export"):
        typer.echo(path)
