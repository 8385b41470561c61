PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmarks

demo: .venv/.installed
	$(BIN)/stockade audit --example mail --out out

test: .venv/.dev-installed
	$(BIN)/pytest -n auto

lint: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/.dev-installed .venv/secml
	$(BIN)/python -m benchmarks $(ONLY)

# secml needs old versions of numpy and Python, so it gets an environment of its own.
.venv/secml: | .venv/.dev-installed
	$(BIN)/pip install --quiet --editable ".[benchmarks]"
	$(BIN)/uv venv --quiet --python 3.11 $@
	$(BIN)/uv pip install --quiet --python $@ secml==0.15.6 numpy==1.26.4 setuptools==79.0.1

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
