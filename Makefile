PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# Two workers of one thread each. The tests of a file share their fixtures, so it stays with one worker.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: run test test-slow lint install pin

run: $(INSTALLED)
	$(BIN)/minefire run

test: $(INSTALLED)
	$(PYTEST) -m "not slow"

# Needs the server programs that .ci/run installs.
test-slow: $(INSTALLED)
	$(PYTEST) -m slow --durations=10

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
