PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: setup demo test test-slow lint docs benchmark

setup: $(VENV)/installed

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: setup
	$(BIN)/ppl-cf demo

test: setup
	$(PYTEST) -m "not slow"

test-slow: setup
	$(PYTEST) -m slow

docs: setup
	$(BIN)/sphinx-build --quiet --fail-on-warning --builder html docs build/site

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

benchmark: setup
	$(BIN)/python -m pip install --quiet --editable ".[benchmark]"
	$(BIN)/python benchmarks/commands.py $(EICU)
	$(BIN)/python benchmarks/peers.py
	$(BIN)/python benchmarks/plain.py
	$(BIN)/python benchmarks/gp.py
	$(BIN)/python benchmarks/growth.py
	$(BIN)/python benchmarks/memory.py
