PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint wheel versions benchmarks api

# Several processes share the cores, where OpenMP's waiting threads would slow each down.
test versions: export OMP_NUM_THREADS = 1

demo: .venv/.installed
	$(BIN)/stockade audit --example mail --out out

test: .venv/.dev-installed
	$(BIN)/pytest -n auto

lint: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

api: .venv/.installed
	$(BIN)/python docs/generate_api.py

# Installs the wheel as a user would: away from the checkout, and without any extra.
wheel:
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(PYTHON) -m venv "$$scratch/venv"; cd "$$scratch"; \
	venv/bin/pip wheel --quiet --no-deps "$(CURDIR)"; \
	venv/bin/pip install --quiet --no-compile stockade-*.whl; \
	venv/bin/python -I "$(CURDIR)/.ci/check_wheel.py"

# Saves our models under the oldest dependencies and under the newest. Each loads the other's.
versions: .venv/.dev-installed
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; old="$$scratch/venv/bin/python"; \
	$(BIN)/uv venv --quiet --python $(BIN)/python "$$scratch/venv"; \
	$(BIN)/uv pip install --quiet --python "$$old" --resolution lowest-direct --editable .; \
	"$$old" -m tests.released.models "$$scratch/oldest" & \
	$(BIN)/python -m tests.released.models "$$scratch/newest"; wait $$!; \
	printf '%s\0' "$$scratch/newest" tests/released/*/scikit-learn-* | \
		xargs -0 -P 2 -n 4 "$$old" -m tests.released.models --check & \
	$(BIN)/python -m tests.released.models --check "$$scratch/oldest"; wait $$!

benchmarks: .venv/.dev-installed .venv/secml .venv/groot .venv/omlt .venv/frouros
	$(BIN)/python -m benchmarks $(ONLY)

# secml needs old versions of numpy and Python, so it gets an environment of its own.
.venv/secml: | .venv/.dev-installed
	$(BIN)/pip install --quiet --editable ".[benchmarks]"
	$(BIN)/uv venv --quiet --python 3.11 $@
	$(BIN)/uv pip install --quiet --python $@ secml==0.15.6 numpy==1.26.4 setuptools==79.0.1

# So does GROOT.
.venv/groot: | .venv/secml
	$(BIN)/uv venv --quiet --python 3.11 $@
	$(BIN)/uv pip install --quiet --python $@ groot-trees==0.0.17 numpy==1.26.4 "scikit-learn==1.5.*"

# OMLT brings Pyomo, which nothing else needs.
.venv/omlt: | .venv/.dev-installed
	$(BIN)/uv venv --quiet --python 3.11 $@
	$(BIN)/uv pip install --quiet --python $@ omlt==1.2.2 pyomo==6.11.0 highspy==1.16.1

# frouros holds scipy and matplotlib back.
.venv/frouros: | .venv/.dev-installed
	$(BIN)/uv venv --quiet --python 3.11 $@
	$(BIN)/uv pip install --quiet --python $@ frouros==0.9.0

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
