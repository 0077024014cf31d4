"""A results folder: each finished run stored at once, and the table gathered from them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock

from pdeduel import git
from pdeduel.errors import BadInput
from pdeduel.harness.environment import digest, engine_digest, hardware, libraries
from pdeduel.harness.inputs import unchanged
from pdeduel.harness.planning import Case
from pdeduel.harness.reference import identity, reference_for
from pdeduel.harness.running import Run
from pdeduel.pde.statement import outline, statement
from pdeduel.results import Meta, ProblemInfo, Results, make_table, read_record, record_path, write_record


def claim(folder: Path) -> FileLock:
    """Make `folder` a results folder, unless that would overwrite someone's files. Returns its lock."""
    mark = folder / "store" / "pdeduel.txt"
    if not mark.exists():
        for name in ("results.csv", "results.json", "index.html"):
            if (folder / name).exists() and not mark.exists():
                raise BadInput(
                    f"{folder / name} was not written by pdeduel; choose another folder for results"
                )
        try:
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.write_text("Finished runs, from which pdeduel resumes and draws its reports.\n")
        except OSError as error:
            raise BadInput(f"cannot write results to {folder}: {error.strerror}") from None
    return FileLock(folder / "store" / "lock", is_singleton=True)


def save(folder: Path, run: Run) -> None:
    write_record(
        record_path(folder, run.id), {"rows": run.rows, "info": run.info, "inputs": run.inputs}, run.arrays
    )


def stored(folder: Path, case: Case) -> Run | None:
    """The finished run of this very case, if nothing that it depended on has changed. Failures run again."""
    run = Run.start(case)
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile):
        record, arrays = read_record(record_path(folder, run.id))
        if (
            record["rows"][-1]["status"] == "ok"
            and record["inputs"] is not None
            and unchanged(record["inputs"])
        ):
            return Run(case, run.id, record["info"], record["rows"], arrays, record["inputs"])
    return None


def collect(folder: Path, runs: Iterable[Run], saved: bool = False) -> Results:
    """Write the table of these runs, and the runs themselves unless they are `saved` already."""
    runs = list(runs)
    with claim(folder):
        for run in [] if saved else runs:
            save(folder, run)
        instances = {run.case.instance: run.case for run in runs}
        commit, dirty = git.state(Path.cwd())
        meta = Meta(
            created=datetime.now(UTC).isoformat(timespec="seconds"), commit=commit, dirty=dirty,
            libraries=libraries(), hardware=hardware(), notes=_ignored_seeds(runs),
        )  # fmt: skip
        problems = {name: _describe(folder, case) for name, case in instances.items()}
        table = make_table([row for run in runs for row in run.rows])
        results = Results(table, meta, problems, {run.id: run.info for run in runs}, folder)
        results.save()
    return results


def _describe(folder: Path, case: Case) -> ProblemInfo:
    problem, domain = case.problem, case.problem.domain
    reference, name = (
        reference_for(problem, case.reference),
        digest(identity(problem), case.reference, engine_digest()),
    )
    field, at_probes = reference.field(reference.shown_u)
    arrays = {"x": reference.plot, "inside": reference.inside, "reference": field}
    if problem.dim == 2:
        arrays["outer"] = outline(domain.outer)
        arrays |= {f"hole{i}": outline(hole) for i, hole in enumerate(domain.holes.values())}
        arrays |= {f"region{i}": outline(region) for i, region in enumerate(domain.regions)}
    write_record(record_path(folder, name), None, arrays)
    published = [] if problem.answer.probes is None else problem.answer.probes.tolist()
    probes = [
        {"at": row[:-1], "value": row[-1], "reference": value if np.isfinite(value) else None}
        for row, value in zip(published, at_probes, strict=True)
    ]
    zero = reference.u is not None and not reference.u.any()
    notes = [*case.notes, *["u is zero everywhere, so the errors are absolute, not relative"] * zero]
    return ProblemInfo(
        id=name, problem=problem.name, title=problem.title, source=problem.source,
        description=problem.description, parameters=problem.parameters, fingerprint=problem.fingerprint,
        dim=problem.dim, domain=str(domain), statement=statement(problem), notes=notes,
        floating=problem.floating, reference=reference.kind,
        reference_error=reference.uncertainty, probes=probes, grid=reference.grid,
    )  # fmt: skip


def _ignored_seeds(runs: list[Run]) -> list[str]:
    fields = defaultdict(list)
    for run in runs:
        if run.final["status"] == "ok":
            fields[run.case.instance, run.case.contestant].append(run.arrays["u"].tobytes())
    return [
        f"{contestant} gave the same result for all {len(found)} seeds on {instance}: "
        "use the seed that the solver is given, or declare `solver.seeded = False`"
        for (instance, contestant), found in fields.items()
        if len(found) > 1 and len(set(found)) == 1
    ]
