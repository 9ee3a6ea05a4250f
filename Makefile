PYTHON ?= python3
VENV ?= .venv
# The release that the tests and the shipped models were run with. Any other in pyproject.toml's range will do.
TORCH ?= torch==2.13.0

.PHONY: demo test lint

demo: $(VENV)/installed
	$(VENV)/bin/sidelong demo --open

test: $(VENV)/installed-dev
	$(VENV)/bin/pytest

lint: $(VENV)/installed-dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(VENV)/bin/python -m pip install --quiet '$(TORCH)' --editable '.[dev,training]'
	touch $@
