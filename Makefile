PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test benchmark

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[api,datasets,ray,dev]'
	touch $@

demo: setup
	$(BIN)/innersay audit

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# The peers have an environment of their own, so that neither side's versions bind the other's.
.venv-peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement benchmarks/peers.txt
	touch $@

benchmark: setup .venv-peers/installed
	$(BIN)/python benchmarks/compare.py --peers .venv-peers/bin/python $(ONLY)
