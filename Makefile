PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python

.PHONY: demo test test-cluster test-examples lint bench gallery

demo: .venv/demo
	$(BIN)/butfor generate push -n 1000 -o data/push

test: .venv/test
	$(BIN)/pytest -q -n auto --dist loadfile --ignore tests/cluster --ignore tests/examples --ignore tests/install

test-cluster: .venv/test
	$(BIN)/pytest -q tests/cluster

test-examples: .venv/examples
	$(BIN)/pytest -q tests/examples tests/install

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

.venv/examples: .venv/test
	$(BIN)/pip install --quiet --upgrade pip
	$(BIN)/pip install --quiet --group examples
	touch $@
