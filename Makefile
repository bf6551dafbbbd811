PYTHON ?= python3
BIN := .venv/bin
# These run apart, since the cluster would starve the others of CPU. One slow scenario stands for the rest.
TRINO_TESTS ?= trino and (not growing_table or all_keys) and not (spell_a_local or indexed1 or missing_label or (same_signals and place))

.PHONY: demo test lint

demo: .venv/.run  ## The daemon on a simulated fraud model
	$(BIN)/monitor demo

test: .venv/.dev  ## The tests; those that need a server that is not installed skip
	$(BIN)/pytest -q -k '$(TRINO_TESTS)'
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
