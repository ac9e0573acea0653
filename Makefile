PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# DVC runs whichever python comes first. macOS's make does not search this PATH itself.
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo install lint test test-slow test-all

demo: $(INSTALLED)
	git rev-parse 2>/dev/null || $(BIN)/dvc config --local core.no_scm true
	$(BIN)/ardiff repro

install: $(INSTALLED)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

test-slow: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadgroup -m slow

test-all: test test-slow

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,coco]"
	touch $@
