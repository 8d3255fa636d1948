PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench papers

demo: .venv/installed
	$(BIN)/nextlesson demo

# Two processes with a thread each are faster than one with two.
test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

bench: .venv/installed .venv-peers/installed
	$(BIN)/python bench/against_peers.py .venv-peers/bin/python
	$(BIN)/python bench/readers.py
	$(BIN)/python bench/tutoring.py
	$(BIN)/python bench/service.py .venv-peers/bin/python
	$(BIN)/python bench/scaling.py .venv-peers/bin/python

papers: .venv/installed
	$(BIN)/python bench/papers.py

# The peers need an older numpy, so they get an environment of their own.
.venv-peers/installed:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet torch==2.13.0 'rectools[torch]==0.19.0' fastapi 'uvicorn[standard]'
	touch $@
