PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: run test test-slow lint install pin

run: $(INSTALLED)
	$(BIN)/minefire run

test: $(INSTALLED)
	$(BIN)/python -m pytest -m "not slow"

# Needs the server programs that .ci/run installs.
test-slow: $(INSTALLED)
	$(BIN)/python -m pytest -m slow --durations=10

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[dev]"
	touch $@

# Records the versions in .venv as the pinned ones.
pin:
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt
