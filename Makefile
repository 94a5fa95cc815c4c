PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
# A stack starts many processes, and each would compile the same source again.
unexport PYTHONDONTWRITEBYTECODE
BIN := .venv/bin
# Each worker runs whole banks, so more workers than cores only slow each other down.
WORKERS ?= --numprocesses 2 --dist loadgroup

.PHONY: install demo client test test-slow check k8s-check format protos constraints

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --progress-bar off --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/lastro demo

client:
	rm -f dist/lastro_client-*.whl
	$(PYTHON) -m pip wheel --no-deps --wheel-dir dist ./client

test: install
	$(BIN)/pytest $(WORKERS) -m 'not slow'

test-slow: install
	$(BIN)/pytest $(WORKERS) -m slow

check: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python tools/protos.py --check
	$(BIN)/python -m tools.breaking

k8s-check: install
	$(BIN)/python -m tools.k8s_check

format: install
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

protos: install
	$(BIN)/python tools/protos.py

constraints:
	$(BIN)/pip list --format freeze --exclude-editable --exclude pip --exclude setuptools > constraints.txt
