PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

# Few tests and much time: crashes, whole fleets and teams, and real agent clients, browsers and toolchains.
DRILLS := tests/fleet tests/guard/test_crashes.py tests/runs/test_resuming.py tests/team/test_schema.py \
	$(wildcard tests/*/test_real_*.py) tests/frameworks/test_claude_agent_sdk.py tests/page/test_browser.py \
	tests/scoring/test_environments.py tests/scoring/test_node.py tests/runs/test_presets.py \
	tests/team/test_connected.py $(patsubst %,tests/page/test_%.py,oidc serve sessions teamwork)

.PHONY: test drills bytecode demo lint install pins

test: bytecode
	$(BIN)/python -m pytest -n auto $(addprefix --ignore=,$(DRILLS))

drills: bytecode
	$(BIN)/python -m pytest -n auto $(DRILLS)

# The tests start many processes, which may not write it.
bytecode: $(INSTALLED)
	$(BIN)/python -m compileall -q src

demo: $(INSTALLED)
	$(BIN)/nightlatch demo

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("Nightlatch needs Python 3.11 or newer. Try: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r requirements-dev.txt -e '.[dev]'
	touch $@

# Run this after changing the dependencies in pyproject.toml. It needs uv.
pins:
	PATH="$(BIN):$$PATH" uv export --quiet --extra dev --no-emit-project --no-header --no-hashes --no-annotate -o requirements-dev.txt
	rm uv.lock
