PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable
PYTEST := $(BIN)/pytest --dist loadfile --no-loadscope-reorder
# Only the modules that are used get compiled, on first import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo check test test-moodle block-script lint programs compiled bench papers

demo: .venv/product
	$(BIN)/nextlesson demo

# tests/conftest.py says which tests are slow.
check: lint compiled
	OMP_NUM_THREADS=1 $(PYTEST) --numprocesses 2 -m 'not slow'

# Many tests wait for a server, so three processes fill two cores. They run at the priority that the service and Ray
# give to training, which would otherwise starve.
test: programs lint compiled
	OMP_NUM_THREADS=1 nice -n 15 $(PYTEST) --numprocesses 3

# Fills and changes the newly installed site in MOODLE_ROOT. See docs/moodle.md.
test-moodle: programs compiled
	$(BIN)/pytest --exitfirst --verbose -rP tests/real_moodle

# Moodle serves a plugin's scripts from amd/build.
block-script:
	cd integrations/moodle/block_nextlesson/amd/build && npx --yes terser@5 ../src/list.js --mangle --comments false \
		--source-map includeSources,url=list.min.js.map --output list.min.js

# Chromium, PostgreSQL and PHP. Where there is no Chromium to be had from the system, Playwright fetches its own.
programs: .venv/installed
	tests/install_programs.sh $(BIN)/playwright

# Once, rather than in each of pytest's processes.
compiled: .venv/installed
	$(BIN)/python tests/compile_loops.py

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/product: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

# The product, and what its tests and benchmarks need.
.venv/installed: .venv/product
	$(INSTALL) '.[dev]'
	touch $@

bench: .venv/installed .venv-peers/installed
	$(BIN)/python bench/against_peers.py .venv-peers/bin/python
	$(BIN)/python bench/readers.py
	$(BIN)/python bench/tutoring.py
	$(BIN)/python bench/real_use.py
	$(BIN)/python bench/service.py .venv-peers/bin/python
	$(BIN)/python bench/scaling.py .venv-peers/bin/python

papers: .venv/installed
	$(BIN)/python bench/papers.py

# The peers need an older numpy, so they get an environment of their own.
.venv-peers/installed:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet torch==2.13.0 'rectools[torch]==0.19.0' fastapi 'uvicorn[standard]'
	touch $@
