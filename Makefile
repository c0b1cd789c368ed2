PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
EXTRAS ?= dev
FUZZ_SECONDS ?= 3600
INSTALLED := $(VENV)/installed-$(EXTRAS)
CHECK_VERSION := -c 'import sys; sys.exit(sys.version_info < (3, 14))' 2>/dev/null

.PHONY: venv demo test lint bench accuracy fuzz docs

venv: $(INSTALLED)

# Installing also copies the launcher and stores the rules parsed.
$(INSTALLED): pyproject.toml $(wildcard tools/launcher/* rules/*.yml rules/data/*.yml)
	@$(BIN)/python $(CHECK_VERSION) || $(PYTHON) $(CHECK_VERSION) || { \
	  echo "linkaudit needs Python 3.14 or later; $(PYTHON) is: $$($(PYTHON) --version 2>&1)"; \
	  echo "Select one with PYTHON=/path/to/python3.14. docs/install.md says how to install it."; \
	  exit 1; } >&2
	@# --clear replaces an environment that was created with an older Python.
	@$(BIN)/python $(CHECK_VERSION) || $(PYTHON) -m venv --clear $(VENV)
	$(BIN)/pip install --quiet --editable '.[$(EXTRAS)]'
	$(BIN)/python -m compileall -q linkaudit
	touch $@

demo: venv
	@PATH="$(CURDIR)/$(BIN):$$PATH" samples/dakota/demo.sh build/demo

test: venv
	$(BIN)/pytest --numprocesses auto

lint: venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: venv
	$(BIN)/python tools/bench.py $(PARTS) $(TREES:%=--tree=%)

accuracy: venv
	$(BIN)/python -m tools.accuracy $(PREFIXES) $(SEED:%=--seed=%) $(FAULTS:%=--faults=%) $(OPTIONS)

fuzz:
	$(MAKE) venv EXTRAS=dev,fuzz
	$(BIN)/python tools/fuzz.py $(FUZZ_SECONDS) $(TARGETS)

docs: venv
	$(BIN)/python tools/rule_reference.py >docs/rules.md
