"""The little that pdeduel asks of git. With no git, or no repository, every answer is empty."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple


class Commit(NamedTuple):
    name: str
    parents: list[str]
    time: int  # Unix
    subject: str


def ask(folder: Path, *arguments: str, feed: bytes = b"") -> bytes | None:
    """What git prints when run in `folder`, or in its nearest existing parent; None if it fails."""
    try:
        done = subprocess.run(
            ["git", "-c", "log.showSignature=false", *arguments],
            cwd=_existing(folder),
            input=feed,
            capture_output=True,
            env={**os.environ, "GIT_OPTIONAL_LOCKS": "0"},
        )
    except OSError:
        return None
    return done.stdout if done.returncode == 0 else None


def text(folder: Path, *arguments: str) -> str:
    return (ask(folder, *arguments) or b"").decode(errors="replace").rstrip("\n")


def resolve(folder: Path, name: str) -> str | None:
    """The full hash of a commit, branch or tag."""
    return text(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}") or None


def state(folder: Path) -> tuple[str | None, bool]:
    """The commit checked out, and whether the tree differs from it in a way that could change a result.

    That is any edit to a tracked file other than the baseline, or an untracked Python or problem file.
    """
    commit = resolve(folder, "HEAD")
    if commit is None:
        return None, False
    status = ("status", "--porcelain")
    edited = text(folder, *status, "--untracked-files=no", "--", ":/", ":(top,exclude)*baseline.csv")
    added = text(folder, *status, "--untracked-files=all", "--", ":(top)*.py", ":(top)*.toml")
    return commit, bool(edited or added)


def log(folder: Path, *arguments: str) -> list[Commit]:
    """The commits that `git log` selects, parents first. With a path, only those that touch it."""
    options = ("--date-order", "--reverse", "--parents", "--no-follow", "--format=%H%x00%P%x00%ct%x00%s")
    rows = (line.split("\0", 3) for line in text(folder, "log", *options, *arguments).split("\n") if line)
    return [Commit(name, parents.split(), int(time), subject) for name, parents, time, subject in rows]


def versions(path: Path, commits: list[str]) -> list[bytes | None]:
    """The file's content at each commit, or None where it has none, from a single process."""
    name = path.absolute().relative_to(_existing(path.parent)).as_posix()
    feed = "".join(f"{commit}:./{name}\n" for commit in commits)
    output = ask(path.parent, "cat-file", "--batch=%(objectsize)", feed=feed.encode())
    if output is None:
        return [None] * len(commits)
    contents: list[bytes | None] = []
    start = 0
    for _ in commits:
        end = output.index(b"\n", start)
        size = output[start:end]
        contents.append(output[end + 1 : end + 1 + int(size)] if size.isdigit() else None)
        start = end + 2 + int(size) if size.isdigit() else end + 1
    return contents


def _existing(folder: Path) -> Path:
    return next(path for path in (folder.absolute(), *folder.absolute().parents) if path.is_dir())
