"""Finding problems and solvers by name. Nothing here is slow to import, and no solver file is run."""

import ast
import tomllib
from pathlib import Path
from typing import Literal

from pdeduel.errors import BadInput, unknown

Kind = Literal["problem", "solver"]
_SUFFIX = {"problem": ".toml", "solver": ".py"}


def built_in(kind: Kind) -> Path:
    """The folder of built-in files: in the checkout, else beside the package, where the wheel puts it."""
    package = Path(__file__).resolve().parent
    checkout = package.parents[1]
    in_checkout = package.parent.name == "src" and (checkout / "pyproject.toml").exists()
    return (checkout if in_checkout else package) / f"{kind}s"


def available(kind: Kind) -> dict[str, Path]:
    """Files by name. Those in the working directory's problems/ or solvers/ win over built-in ones."""
    folders = (built_in(kind), Path(f"{kind}s").resolve())
    paths = [path for folder in folders for path in folder.glob(f"[!_.]*{_SUFFIX[kind]}")]
    return dict(sorted({path.stem: path for path in paths}.items()))


def find(kind: Kind, name: str | Path) -> Path:
    """The file that a name or a path stands for."""
    known, path = available(kind), Path(name).expanduser()
    if isinstance(name, str) and name in known:
        return known[name]
    for candidate in (path, Path(f"{path}{_SUFFIX[kind]}")):
        if candidate.is_file():
            return candidate.resolve()
    if len(path.parts) > 1 or path.suffix:
        raise BadInput(f"no such {kind} file: {path}")
    raise BadInput(unknown(kind, str(name), known))


def summary(path: Path) -> str:
    """A problem's title, or the first line of a solver's docstring."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix == ".toml":
            return str(tomllib.loads(text).get("title", ""))
        return (ast.get_docstring(ast.parse(text)) or "").partition("\n")[0]
    except (OSError, SyntaxError, ValueError, RecursionError):
        return "(cannot be read)"
