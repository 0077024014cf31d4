PYTHON ?= python3

.PHONY: bench test lint

bench: .venv/ready
	.venv/bin/pytest benchmarks/ --benchmark

test: .venv/ready
	.venv/bin/pytest -n auto --maxprocesses 4

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@
