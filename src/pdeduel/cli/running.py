"""The commands that list, check and solve. Each imports what it needs, so that `--help` is instant."""

import json
import math
import sys
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from pdeduel import catalog
from pdeduel.cli.options import parse_point, parse_settings
from pdeduel.errors import BadInput

Problems = Annotated[list[str], Argument(metavar="PROBLEM...", help="Names, or paths of TOML files.")]
Budget = Annotated[float | None, Option(metavar="SECONDS", help="Cap each run's solver time.")]
Device = Annotated[str | None, Option(metavar="D", help="Where networks train: cpu, cuda, cuda:1.")]
Settings = Annotated[
    list[str] | None,
    Option(
        "--set", metavar="NAME.KEY=V1,V2", help="Change or sweep a problem's parameter or a solver's setting."
    ),
]


def list_all() -> None:
    """List the problems and solvers: the built-in ones, and those in ./problems and ./solvers."""
    kinds: tuple[catalog.Kind, ...] = ("problem", "solver")
    for kind in kinds:
        files = catalog.available(kind)
        width = max(map(len, files), default=0)
        print(f"{kind}s:")
        for name, path in files.items():
            print(f"  {name:{width}}  {catalog.summary(path)}")


def check(problems: Problems, settings: Settings = None) -> None:
    """Check that problems are well posed, and that their exact solutions satisfy them."""
    from pdeduel.pde import check as check_problem
    from pdeduel.pde import read_problem
    from pdeduel.sweeps import combinations, label

    sweeps, faults = combinations(parse_settings(settings), [Path(name).stem for name in problems]), 0
    for name in problems:
        for swept in sweeps[Path(name).stem]:
            try:
                problem = read_problem(catalog.find("problem", name), swept)
                notes = check_problem(problem)
            except BadInput as error:
                print(f"error: {error}", file=sys.stderr)
                faults += 1
                continue
            exact = ", and its exact solution satisfies it" * (problem.answer.exact is not None)
            print(
                f"{label(problem.name, swept)}: ok{exact}", *(f"  note: {note}" for note in notes), sep="\n"
            )
    raise typer.Exit(2 if faults else 0)


def run(
    problems: Problems,
    solver: Annotated[
        list[str] | None, Option(help="A name or path; repeat it. Default: fem, fd, pinn.")
    ] = None,
    seeds: Annotated[int, Option(metavar="N", help="Use seeds 0 to N-1, for solvers that use one.")] = 1,
    budget: Budget = None,
    out: Annotated[Path, Option(metavar="DIR", help="The results folder.")] = Path("reports/latest"),
    jobs: Annotated[int, Option(metavar="N", help="Runs at a time, at most one a core.")] = 1,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    device: Device = None,
    settings: Settings = None,
) -> None:
    """Run solvers on problems, and write DIR/results.csv and DIR/index.html."""
    from pdeduel import api
    from pdeduel.results import KEY
    from pdeduel.terminal import summary

    try:
        table = api.run(
            problems, solver or api.DEFAULT_SOLVERS, seeds, settings=parse_settings(settings), budget=budget,
            out=out, jobs=jobs, scheduler=scheduler, device=device,
        )  # fmt: skip
    except KeyboardInterrupt:
        print(f"\nStopped. Finished runs are kept in {out}; the same command resumes.", file=sys.stderr)
        raise typer.Exit(130) from None
    print(summary(table.drop_duplicates(KEY, keep="last")))
    for note in table.attrs["notes"]:
        print(f"note: {note}")
    print(f"report: {out / 'index.html'}")
    raise typer.Exit(int(table["status"].isin(["failed", "timeout"]).any()))


def solve(
    problem: Annotated[str, Argument(metavar="PROBLEM", help="A name, or the path of a TOML file.")],
    solver: Annotated[str, Option(help="A name or path.")] = "fem",
    seed: Annotated[int, Option(metavar="N")] = 0,
    budget: Budget = None,
    at: Annotated[list[str] | None, Option(metavar="X,Y", help="Print u at this point; repeat it.")] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print the last row, and `values`, as one object.")
    ] = False,
    reference: Annotated[bool, Option(help="Compute the errors, and the reference if need be.")] = True,
    device: Device = None,
    settings: Settings = None,
) -> None:
    """Solve one problem with one solver, and print the result."""
    import numpy as np

    from pdeduel.harness.contestant import Contestant
    from pdeduel.harness.planning import one_case, plan
    from pdeduel.harness.pool import Pool
    from pdeduel.harness.reference import reference_for
    from pdeduel.harness.running import run_case
    from pdeduel.pde.shapes import show_point

    # A worker costs a start-up, and is needed only to enforce a budget or to contain a stranger's code.
    apart = budget is not None or Contestant.of(solver).own_file is not None
    with closing(Pool(budget=budget)) as pool, redirect_stdout(sys.stderr):
        describe = pool.describe if apart else Contestant.describe
        case = one_case(
            plan(problem, solver, [seed], parse_settings(settings), budget, device, reference, describe)
        )
        points = np.reshape(
            [parse_point(text, case.problem.dim) for text in at or []], (-1, case.problem.dim)
        )
        for point in points[~case.problem.domain.covers(points)]:
            raise BadInput(f"--at: {show_point(point)} is outside the domain")
        truth = reference_for(case.problem, reference).showing(points)
        result = pool.run(case, truth) if apart else run_case(case, reference=truth)
    row = {
        key: None if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in result.final.items()
    }
    values = result.info["probes"] if row["status"] == "ok" else []
    if as_json:
        print(json.dumps(row | {"values": values, "notes": case.notes}))
    else:
        print(f"{case}: {row['status']} ({row['reason']})")
        lines: dict[str, Any] = {name: row[name] for name in _SHOWN if row[name] not in (None, "")}
        lines = {name: f"{value:.3g}" if isinstance(value, float) else value for name, value in lines.items()}
        lines |= {
            f"u{show_point(point)}": f"{value:.12g}" for point, value in zip(points, values, strict=False)
        }
        for name, value in lines.items():
            print(f"  {name:16} {value}")
        for note in case.notes:
            print(f"note: {note}")
    raise typer.Exit({"ok": 0, "skipped": 2}.get(result.final["status"], 1))


_SHOWN = (
    *("step", "dofs", "time_s", "rel_l2", "rel_h1", "max_error", "boundary_error", "offset"),
    *("residual", "residual_kind", "reference_error"),
)
