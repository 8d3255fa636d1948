PYTHON ?= python3
BIN := .venv/bin
# Only the modules that are used get compiled, on first import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint compiled bench papers

demo: .venv/installed
	$(BIN)/nextlesson demo

# Many tests wait for a server, so three processes fill two cores. They run at the priority that the service and Ray
# give to training, which would otherwise starve.
test: lint compiled
	OMP_NUM_THREADS=1 nice -n 15 $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

# Once, rather than in each of those processes.
compiled: .venv/installed
	$(BIN)/python tests/compile_loops.py

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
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
