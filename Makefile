PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: test demo lint install pins

test: $(INSTALLED)
	$(BIN)/python -m compileall -q src  # the tests start many processes, which may not write bytecode
	$(BIN)/python -m pytest -n auto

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
