PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test benchmark organisms gpu-check

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[api,datasets,inspect,ray,dev]'
	touch $@

demo: setup
	$(BIN)/innersay audit --budget 15m --dtype auto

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

# Only the part `engine` needs them, and an empty ONLY means every part.
benchmark: setup $(if $(filter engine,$(or $(ONLY),engine)),.venv-peers/installed)
	$(BIN)/python benchmarks/compare.py $(ONLY) $(FLAGS)

# It takes hours on a CPU, and goes on where it was stopped.
organisms: setup
	$(BIN)/python recipes/organisms/run.py $(ONLY) $(FLAGS)

# It installs nothing, so that it runs on any machine that has torch, transformers and peft.
gpu-check:
	PYTHONPATH=src $(or $(wildcard $(BIN)/python),$(PYTHON)) benchmarks/gpu_check.py $(FLAGS)
