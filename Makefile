# Each target makes .venv and installs what it needs into it, when that is not done yet.
# On Windows, run make from a POSIX shell such as Git Bash.
ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
PIP := $(BIN)/pip.exe
else
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip
endif
PACKAGES := support envs agents arena train play cli

# pip would take a minute to write all the bytecode. Python writes only what is imported, though many images forbid it.
INSTALL := $(PIP) install --quiet --no-compile
unexport PYTHONDONTWRITEBYTECODE

.PHONY: train test test-slow lint kernels bench examples

train: .venv/installed
	$(BIN)/python train/ppo.py $(ARGS)

# The kernels are compiled once, while mypy runs, and not by each of pytest's workers. Chosen tests compile their own.
test: .venv/installed-test
	$(MAKE) --no-print-directory --jobs 2 lint $(if $(ARGS),,kernels)
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

kernels: .venv/installed
	$(BIN)/chupate compile --workers 1

test-slow: .venv/installed-test
	$(BIN)/pytest -m slow $(ARGS)

# import-linter and mypy cannot follow the install's mapping of folders, so they get a copy: Windows has no links.
lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	copy=$$(mktemp -d) && trap 'rm -r "$$copy"' EXIT && mkdir "$$copy/chupate" && \
		cp -R $(PACKAGES) pyproject.toml "$$copy/chupate" && cd "$$copy" && touch chupate/__init__.py && \
		"$(CURDIR)/$(BIN)/lint-imports" chupate/pyproject.toml && \
		"$(CURDIR)/$(BIN)/mypy" --config-file chupate/pyproject.toml $(PACKAGES:%=-p chupate.%)

bench: .venv/installed-bench
	$(BIN)/python benchmarks/run.py $(ARGS)

# Each example fails unless its agent beats `random`.
examples: .venv/installed-examples
	$(BIN)/python examples/tianshou_dqn.py
	$(BIN)/python examples/torchrl_ppo.py
	$(BIN)/python examples/behaviour_cloning.py

$(PIP):
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 15) or sys.exit("Python 3.11 to 3.14 is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(PIP)
	@echo "Installing into .venv. This takes a few minutes, once."
	$(INSTALL) -c constraints.txt torch
	$(INSTALL) -c constraints.txt -e .
	touch $@

.venv/installed-test: .venv/installed
	$(INSTALL) -c constraints.txt -e '.[test,ray,openspiel,onnx,data]'
	touch $@

.venv/installed-bench: .venv/installed
	$(INSTALL) -c constraints.txt -e '.[bench]'
	touch $@

# Tianshou's dependencies need a filelock older than the pinned one. Every other pin holds.
.venv/installed-examples: .venv/installed
	grep -v '^filelock==' constraints.txt > .venv/constraints-examples.txt
	$(INSTALL) -c .venv/constraints-examples.txt -e '.[examples]'
	touch $@
