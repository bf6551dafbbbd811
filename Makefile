PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/.run  ## The daemon on a simulated fraud model
	$(BIN)/monitor demo

test: .venv/.dev  ## All tests; those that need a server that is not installed skip
	$(BIN)/pytest -q -k trino  # Apart, since its cluster would starve the others of CPU.
	$(BIN)/pytest -q -k 'not trino' -n 2

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.run
