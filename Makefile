# Each target does its own set-up, in .venv and .tools.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo quick test test-lowest test-cluster lint docs bench

demo: .venv/.installed
	@$(BIN)/callboard demo

quick: .venv/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pytest -q tests/rules tests/prompts tests/test_config.py tests/test_imports.py tests/test_statements.py \
		tests/test_text.py

test: .venv/.developing lint
	$(BIN)/python tests/install_system.py
	$(BIN)/python tests/install_programs.py
	$(BIN)/python tests/install_runners.py
	$(BIN)/python tests/install_hooks.py
	$(BIN)/python tests/install_managers.py
	$(BIN)/pytest -n 3 -m "not cluster"

test-lowest: $(BIN)/pip
	$(BIN)/python tests/install_lowest.py
	.tools/lowest/bin/pytest -q tests/test_config.py tests/test_statements.py tests/rules/test_assignments.py \
		tests/rules/test_routing.py tests/prompts/test_render.py tests/console/test_server.py \
		'tests/checks/test_runners.py::test_a_runner_is_judged_test_by_test[junit]'
	.tools/lowest/bin/callboard demo --fast

test-cluster: .venv/.developing
	$(BIN)/python tests/install_system.py
	$(BIN)/python tests/install_servers.py
	$(BIN)/pytest -m cluster

lint: .venv/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/pyright --pythonversion 3.11

docs: .venv/.developing
	for script in docs/write_*.py; do $(BIN)/python -P $$script || exit 1; done

bench: .venv/.developing
	$(BIN)/python benchmarks/bench.py

# Without Debian's python3-venv, this leaves an interpreter and no pip, so pip is what shows it is done.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Callboard needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Callboard into .venv"
	@$(PIP) -e .
	@touch $@

.venv/.developing: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) -e '.[dev]'
	@touch $@ .venv/.installed
