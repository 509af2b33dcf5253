PYTHON ?= python3
BIN := .venv/bin
EXAMPLES := .venv/for-examples
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python

.PHONY: demo test test-cluster test-examples test-install lint bench gallery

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

.venv/test: pyproject.toml | $(BIN)/uv
	$(INSTALL) -e . -r pyproject.toml --all-extras --group test --group lint
	touch $@

# The examples' libraries hold SciPy back, so they get an environment of their own.
.venv/examples: pyproject.toml | $(BIN)/uv
	$(PYTHON) -m venv $(EXAMPLES)
	$(EXAMPLES)/bin/pip install --quiet --upgrade pip
	$(EXAMPLES)/bin/pip install --quiet -e '.[table]' --group examples pytest
	touch $@
