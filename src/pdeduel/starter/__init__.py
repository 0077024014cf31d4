"""The files that `pdeduel init` puts in a user's repository."""

from pathlib import Path

from pdeduel.errors import BadInput

PLACES = {
    "my_plate.toml": "problems/my_plate.toml",
    "my_pinn.py": "solvers/my_pinn.py",
    "suite.txt": "benchmarks/test_suite.py",
    "conftest.txt": "conftest.py",
    "gitignore.txt": "reports/.gitignore",
    "workflow.yml": ".github/workflows/accuracy.yml",
}


def write_starter(folder: Path) -> list[str]:
    """Write the files that `folder` lacks, and say what became of each."""
    said = []
    for name, place in PLACES.items():
        path = folder / place
        try:
            if path.exists() or path.is_symlink():
                said.append(f"kept     {path}")
                if place == "conftest.py" and b"pdeduel.pytest_plugin" not in path.read_bytes():
                    said.append('         add "pdeduel.pytest_plugin" to the list pytest_plugins in it')
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(Path(__file__).with_name(name).read_bytes())
        except OSError as error:
            raise BadInput(f"cannot write {path}: {error.strerror}; choose another folder") from None
        said.append(f"created  {path}")
    return said
