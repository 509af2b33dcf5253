PYTHON ?= python3
BIN := .venv/bin
EXAMPLES := .venv/for-examples
LOWEST := .venv/lowest
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python

.PHONY: demo test test-cluster test-examples test-install test-lowest lint bench gallery

demo: .venv/demo
	$(BIN)/butfor generate push -n 1000 -o data/push

test: .venv/test
	$(BIN)/pytest -q -n auto --dist loadfile --ignore tests/cluster --ignore tests/examples --ignore tests/install

test-cluster: .venv/test
	$(BIN)/pytest -q tests/cluster

test-examples: .venv/examples
	$(EXAMPLES)/bin/pytest -q tests/examples

test-install: .venv/test
	$(BIN)/pytest -q tests/install

test-lowest: .venv/lowest-installed
	$(LOWEST)/bin/pytest -q tests/install/test_every_feature.py tests/model/test_mesh_files.py \
		tests/cluster/test_slurm.py::test_the_tasks_share_a_filters_search

lint: .venv/test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/test
	$(BIN)/python -m benchmarks.generation

gallery: .venv/test
	$(BIN)/python docs/make_gallery.py

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/demo: pyproject.toml | $(BIN)/uv
	$(INSTALL) -e .
	touch $@

# PyBullet has no wheel for Python 3.12 or later, and building it needs a C++ compiler and many minutes.
.venv/test: pyproject.toml | $(BIN)/uv
	echo pybullet | $(INSTALL) -e . -r pyproject.toml --all-extras --excludes /dev/stdin --group test --group lint
	$(INSTALL) --only-binary pybullet -e '.[pybullet]' 2>/dev/null \
		|| echo "PyBullet has no wheel here, so its tests are skipped; docs/install.md says how to build it."
	touch $@

# A MuJoCo before 4 is allowed only because reading does not use it.
.venv/lowest-installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --only-binary :all: \
		-e . -r pyproject.toml --all-extras 'mujoco>=4'
	$(BIN)/uv pip install --quiet --python $(LOWEST) hypothesis psutil pytest
	touch $@

# The examples' libraries hold SciPy back, so they get an environment of their own.
.venv/examples: pyproject.toml | $(BIN)/uv
	$(PYTHON) -m venv $(EXAMPLES)
	$(EXAMPLES)/bin/pip install --quiet --upgrade pip
	$(EXAMPLES)/bin/pip install --quiet -e '.[table]' --group examples pytest
	touch $@
