PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# These run apart, since the cluster would starve the others of CPU. A few scenarios stand for the slow ones.
TRINO_LEFT_OUT := spell_a_local or indexed1 or missing_label or (same_signals and place) or growing_table \
	or without_an_offset or imported_from_csv or nightly_load or mixed_forms or each_unit or local_midnight \
	or (match_across and not (padded or capitals or case))
TRINO_TESTS ?= trino and not ($(TRINO_LEFT_OUT))

.PHONY: demo test lint

demo: .venv/.run  ## The daemon on a simulated fraud model
	$(BIN)/monitor demo

test: .venv/.dev  ## The tests; those that need a server that is not installed skip
	$(BIN)/pytest -q -k '$(TRINO_TESTS)'
	$(BIN)/pytest -q -k 'not trino' -n 2 --dist worksteal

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
