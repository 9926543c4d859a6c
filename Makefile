PYTHON ?= python3
BIN := .venv/bin
unexport PYTHONDONTWRITEBYTECODE

.PHONY: screenshots install up down test lint format bench soak lock generate fixture

install: .venv/run.stamp  ## Build .venv and start nothing, as for a computer that will join a server.

up: .venv/run.stamp  ## Start Vyre. Options go in ARGS, as in: make up ARGS="--port 8000"
	@$(BIN)/vyre up $(ARGS)
	@command -v vyre >/dev/null || echo 'For the vyre command in this shell, run: . $(BIN)/activate' >&2

down: .venv/run.stamp
	@$(BIN)/vyre down

test: .venv/dev.stamp
	@scripts/install-programs $$(cat tests/programs.txt)
	@scripts/install-node-tools
	@$(BIN)/python -m vyre_adapters.sessions.install .tools/providers
	$(BIN)/pytest -n 2 --dist worksteal -m "not soak" $(ARGS)

soak: .venv/dev.stamp  ## The long runs, and the property tests with many more examples.
	$(BIN)/pytest -n 2 -m "hypothesis or soak" --hypothesis-profile soak --timeout 0 $(ARGS)

bench: .venv/dev.stamp
	@scripts/install-programs wrk
	$(BIN)/python -m bench $(ARGS)

generate: .venv/dev.stamp  ## Write docs/reference/ and the JSON Schema of a Flow again.
	$(BIN)/python -m tests.reference

fixture: .venv/dev.stamp  ## Keep a home in the present formats, for every later Vyre to open.
	@$(BIN)/python -m vyre_adapters.sessions.install .tools/providers
	$(BIN)/python -m tests.upgrades.fixture

screenshots: .venv/dev.stamp  ## Every page into build/screenshots, and the README's picture.
	$(BIN)/python -m tests.web.screenshots $(ARGS)

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: .venv/dev.stamp
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

lock: $(BIN)/uv  ## Write the lock files again after a change to pyproject.toml.
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		--generate-hashes --all-extras pyproject.toml -o requirements.lock
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		--generate-hashes --group dev -c requirements.lock -o requirements-dev.lock

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Vyre needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	@echo "Building .venv" >&2
	@$(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install -q --disable-pip-version-check uv >&2

.venv/run.stamp: requirements.lock pyproject.toml | $(BIN)/uv
	@echo "Installing Vyre's libraries" >&2
	@$(BIN)/uv pip install -p $(BIN)/python --compile-bytecode --require-hashes -r requirements.lock
	@$(BIN)/uv pip install -q -p $(BIN)/python --no-deps -e .
	@touch $@

.venv/dev.stamp: requirements-dev.lock .venv/run.stamp
	@$(BIN)/uv pip install -q -p $(BIN)/python --require-hashes -r requirements-dev.lock
	@touch $@
