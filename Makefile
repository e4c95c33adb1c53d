# Each target makes .venv and installs what it needs into it, when that is not done yet.
PYTHON ?= python3
BIN := .venv/bin
PACKAGES := support envs agents arena train play cli

.PHONY: train test lint bench

train: .venv/installed
	$(BIN)/python train/ppo.py $(ARGS)

test: lint
	$(BIN)/pytest $(ARGS)

# mypy cannot follow the install's mapping of folders to the namespace, so it gets a link to the checkout.
lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	links=$$(mktemp -d) && trap 'rm -r "$$links"' EXIT && ln -s "$(CURDIR)" "$$links/chupate" && cd "$$links" && \
		"$(CURDIR)/$(BIN)/mypy" --config-file chupate/pyproject.toml $(PACKAGES:%=-p chupate.%)

bench: .venv/installed-bench
	$(BIN)/python benchmarks/run.py $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into .venv. This takes a few minutes, once."
	$(BIN)/pip install --quiet -c constraints.txt torch
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/installed-test: .venv/installed
	$(BIN)/pip install --quiet -c constraints.txt -e '.[test,ray]'
	touch $@

.venv/installed-bench: .venv/installed
	$(BIN)/pip install --quiet -c constraints.txt -e '.[bench]'
	touch $@
