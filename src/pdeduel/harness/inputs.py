"""What a solver depends on beyond its own file: the user's modules and data, and other packages."""

import ast
import os
import sys
from pathlib import Path
from typing import Any

from pdeduel.harness.environment import file_digest, installed

_read: dict[str, str] = {}
_written: set[str] = set()
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/", "/var/run/", "/run/")


def watch() -> None:
    """From now on, note each of the user's files that this process reads, as it was when first read."""
    homes = (sys.prefix, sys.base_prefix, Path(__file__).parents[1])
    libraries, here = tuple(os.path.join(home, "") for home in homes), os.path.join(os.getcwd(), "")

    def mine(path: str) -> bool:
        if "site-packages" in path or path.startswith(libraries):
            return False
        return path.startswith(here) or not (f"{os.sep}." in path or path.startswith(_SYSTEM))

    def hook(event: str, args: tuple[Any, ...]) -> None:
        if event != "open" or not isinstance(args[0], str | os.PathLike):
            return
        path = os.path.abspath(args[0])
        if path.endswith(".pyc") and "__pycache__" in path:
            path = str(Path(path).parents[1] / (Path(path).name.partition(".")[0] + ".py"))
        if args[2] & (os.O_WRONLY | os.O_RDWR):
            _written.add(path)
        elif path not in _read and mine(path):
            _read[path] = ""  # hashing opens it again
            _read[path] = file_digest(path) if os.path.isfile(path) else ""

    sys.addaudithook(hook)


def used() -> dict[str, str]:
    """Hashes by path, and versions by package, of what this process has read and imported."""
    packages = {name: version for name, version in installed().items() if name in sys.modules}
    return packages | {
        path: version for path, version in list(_read.items()) if version and path not in _written
    }


def unchanged(inputs: dict[str, str]) -> bool:
    packages = installed()
    return all(
        version == (file_digest(name) if os.path.isabs(name) else packages.get(name))
        for name, version in inputs.items()
    )


def local_modules(path: Path) -> set[Path]:
    """A solver file, and all that it can import from beside it or from the working directory."""
    found, waiting = set(), [path]
    while waiting:
        file = waiting.pop()
        if file in found:
            continue
        found.add(file)
        try:
            nodes = list(ast.walk(ast.parse(file.read_bytes())))
        except SyntaxError:
            continue
        names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
        for top in {name.partition(".")[0] for name in names}:
            for folder in (path.parent, Path.cwd()):
                waiting += [*folder.glob(f"{top}.py"), *(folder / top).rglob("*.py")]
    return found
