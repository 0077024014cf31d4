"""The entries that a name stands for: a results folder, a baseline file, or a commit, branch or tag."""

from __future__ import annotations

import re
from pathlib import Path

from pdeduel import git
from pdeduel.errors import BadInput
from pdeduel.results import Results
from pdeduel.tracking import sheet
from pdeduel.tracking.baseline import BASELINE, read_baseline
from pdeduel.tracking.entries import Entry, Key, entries
from pdeduel.tracking.log import log_path


def snapshot(name: str, root: Path = Path("reports")) -> tuple[dict[Key, Entry], str]:
    """The entries, and words that say where they came from.

    For a commit they are its recorded runs, else the baseline committed in it, else the runs of its dirty
    tree, which a trailing "+" asks for outright.
    """
    if (Path(name) / "results.json").is_file():
        return entries(Results.load(Path(name)), read_baseline(root)), "a results folder"
    if name.endswith(".csv") and Path(name).is_file():
        return sheet.read(Path(name)), "a baseline file"
    commit = _commit(name.removesuffix("+"), root)
    clean, dirty = log_path(root, commit), log_path(root, commit, dirty=True)
    if not name.endswith("+"):
        if clean.exists():
            return sheet.read(clean), f"runs recorded at {commit[:8]}"
        if content := git.versions(root / BASELINE, [commit])[0]:
            words = f"the baseline in {commit[:8]}, as no run of that commit is recorded"
            hint = f"; {name}+ is the run of its dirty tree" if dirty.exists() else ""
            return sheet.parse(content, f"{BASELINE} at {commit[:8]}"), words + hint
    if dirty.exists():
        return sheet.read(dirty), f"runs of a dirty tree at {commit[:8]}"
    raise BadInput(f"nothing is recorded for {name}: check it out and run `pytest benchmarks/ --benchmark`")


def _commit(name: str, root: Path) -> str:
    """A commit that git knows, or one that only the history remembers."""
    if commit := git.resolve(root, name):
        return commit
    if re.fullmatch("[0-9a-f]{4,}", name):
        remembered = {path.stem.removesuffix("-dirty") for path in (root / "history").glob(f"{name}*.csv")}
        if len(remembered) == 1:
            return remembered.pop()
    raise BadInput(f'"{name}" is not a results folder, nor a commit, branch or tag that this clone has')
