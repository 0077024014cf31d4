from pathlib import Path

import pytest
from filelock import FileLock

from pdeduel import git
from pdeduel.results import replacing


@pytest.fixture
def record(request):
    """`record(*cells)` adds or replaces a row, under the module's COLUMNS, in reports/MODULE.md.

    The first cell names the row. New hardware starts a new table.
    """
    from pdeduel.harness.environment import hardware, threads

    config, name = request.config, request.path.stem.removeprefix("test_")
    path = Path(config.option.duel_reports or config.rootpath / "reports") / f"{name}.md"
    columns = [*request.module.COLUMNS, "commit"]
    head = [
        f"# {name.title()}",
        "",
        f"From `pytest benchmarks/{request.path.name} --targets` on {hardware()}; threads: {threads()}.",
        "",
        f"| {' | '.join(columns)} |",
        "| --- " * len(columns) + "|",
    ]

    def write(*cells):
        commit, dirty = git.state(config.rootpath)
        row = "| " + " | ".join([*cells, (commit or "none")[:7] + "+" * dirty]) + " |"
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{name}.lock")):
            lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
            kept = lines[len(head) :] if lines[: len(head)] == head else []
            rows = {line.split("|")[1]: line for line in [*kept, row] if line}
            with replacing(path) as partial:
                partial.write_text("\n".join([*head, *rows.values(), ""]), encoding="utf-8")

    return write
