"""The `pdeduel` command. Exit status: 0 fine, 1 a regression or a failed run, 2 bad input."""

import sys

import typer

from pdeduel.cli import reporting, running, tracking
from pdeduel.errors import BadInput

app = typer.Typer(
    help="Classical PDE solvers against physics-informed neural networks, on one clock and one score.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("list")(running.list_all)
for command in (
    *(running.run, running.solve, running.check, reporting.report, reporting.export),
    *(tracking.init, tracking.accept, tracking.compare, tracking.history),
):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="pdeduel")
    except BadInput as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
