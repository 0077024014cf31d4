"""The same runs on a Dask cluster. Users' files travel with each run, so no shared disk is needed."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from pdeduel.catalog import built_in
from pdeduel.errors import BadInput
from pdeduel.harness.environment import engine_digest, file_digest
from pdeduel.harness.inputs import local_modules
from pdeduel.harness.planning import Case
from pdeduel.harness.pool import memory_share
from pdeduel.harness.reference import Reference, reference_for
from pdeduel.harness.running import Run
from pdeduel.harness.worker import Worker


def connect(address: str) -> Any:
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise BadInput("a scheduler needs Dask: pip install distributed") from None
    try:
        return Client(address, timeout="5s", set_as_default=False)
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot reach a Dask scheduler at {address}: {error}") from None


def distribute(client: Any, cases: list[Case], read: dict[str, dict[str, str]]) -> Iterator[Run]:
    """Runs as they finish. `read` holds, for each solver, the inputs that loading it took on this machine."""
    from distributed import as_completed

    references = {case.instance: reference_for(case.problem, case.reference) for case in cases}
    bundles = {
        case.solver.name: _bundle(case.solver.own_file, read.get(case.solver.name, {}))
        for case in _one_each(cases)
    }
    pending = {}
    for case in cases:
        files, inputs = bundles[case.solver.name]
        job = (case, references[case.instance], files, Path.cwd(), engine_digest())
        future = client.submit(_remote, _Sealed(job), pure=False)
        pending[future] = Run.start(case), inputs if isinstance(case.solver.source, Path) else None
    for future in as_completed(list(pending), loop=client.loop):
        run, hashes = pending.pop(future)
        try:
            run.info, rows, run.arrays = future.result()
            run.adopt(rows).inputs = hashes
        except Exception as error:
            run.end("failed", f"on the cluster: {type(error).__name__}: {error}")
        yield run


class _Sealed:
    """Keeps Dask from searching, and rebuilding, the dataclasses inside."""

    def __init__(self, contents: Any) -> None:
        self.contents = contents


def _one_each(cases: list[Case]) -> list[Case]:
    return list({case.solver.name: case for case in cases}.values())


def _bundle(own_file: Path | None, read: dict[str, str]) -> tuple[dict[Path, bytes], dict[str, str]]:
    """The files that a user's solver needs, and their hashes."""
    paths = (
        local_modules(own_file) | {Path(name) for name in read if os.path.isabs(name)} if own_file else set()
    )
    return {path: path.read_bytes() for path in paths}, {str(path): file_digest(path) for path in paths}


def _remote(sealed: _Sealed) -> tuple[Any, ...]:
    """On a Dask worker: lay the files out as they lay at home, and run the case in a child process."""
    from distributed import get_worker

    case: Case
    reference: Reference
    case, reference, files, home, engine = sealed.contents
    if engine != engine_digest():
        raise RuntimeError("the worker has another version of pdeduel; install the same one everywhere")
    jobs = get_worker().state.nthreads
    with tempfile.TemporaryDirectory(prefix="pdeduel-") as scratch:

        def moved(path: Path) -> Path:
            return Path(scratch, *path.parts[1:])

        moved(home).mkdir(parents=True, exist_ok=True)
        for path, contents in files.items():
            moved(path).parent.mkdir(parents=True, exist_ok=True)
            moved(path).write_bytes(contents)
        source = case.solver.source
        if isinstance(source, Path):
            source = moved(source) if source in files else built_in("solver") / source.name
        with closing(Worker(memory_share(jobs), moved(home))) as worker:
            run = worker.run(replace(case, solver=replace(case.solver, source=source)), reference)
    return run.info | {"jobs": jobs}, run.rows, run.arrays
