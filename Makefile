# `make demo` and `make test` do all their own set-up. Each file of make/ adds targets that need outside programs.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
TOOLS := $(CURDIR)/.tools

.PHONY: demo test lint format install system lock reference stored benchmark

demo: install system
	$(BIN)/sowloop demo

test: install system
	$(BIN)/pytest -q -n auto $(ARGS)

lint: install
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix --select I
	$(BIN)/ruff format

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml requirements.lock
	@test -x $(BIN)/pip || { .ci/need python3-venv && $(PYTHON) -m venv $(VENV); }
	$(BIN)/pip install -q -r requirements.lock -e .
	@touch $@

system:
	@.ci/need git openssh-client bubblewrap

lock:
	uv pip compile -q --universal --python-version 3.11 --all-extras --group dev --no-annotate --no-header \
		pyproject.toml -o requirements.lock

reference: install
	$(BIN)/python docs/reference.py > docs/reference.md

stored: install system
	PYTHONPATH=tests $(BIN)/python -m stored.make

benchmark: benchmark-operation benchmark-agents benchmark-audit fleet-tools
	for name in judging sandbox ontology proposals flags workers; do \
		PATH="$(TOOLS)/fleet/bin:$$PATH" $(BIN)/python benchmarks/$$name.py || exit; \
	done

-include make/*.mk
