# Every target first gives .venv the versions in constraints.txt. To pass options on:
#   make run ARGS="--recipe classic"        make test ARGS="-k sweep"

PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
PY := $(BIN)/python
INSTALL := $(PY) -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
C_FILES = $(shell find firmware tests -name '*.[ch]' -not -path '*/build/*' \
	-not -path '*/managed_components/*')
JS_FILES = $(shell find firmware/ports/browser qapla/browser -name '*.[jt]s')
DENO := DENO_NO_UPDATE_CHECK=1 $(BIN)/deno

.PHONY: run lab test lint test-long format docs notebooks reproduce measurements pins

# The whole chain of notebooks, on the virtual board
run: .venv/installed
	$(PY) -m qapla run $(ARGS)

lab: .venv/installed
	$(PY) -m jupyterlab --LabApp.default_url=/lab/tree/notebooks/00_start.ipynb \
		--ContentsManager.pre_save_hook=tools.lab.keep_python_version $(ARGS)

test: lint
	$(PY) -m pytest -n 2 --dist worksteal $(ARGS)

lint: .venv/installed-test
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy
	$(BIN)/lint-imports --no-cache --no-logo
	@echo clang-format --dry-run
	@$(BIN)/clang-format --dry-run -Werror $(C_FILES)
	@echo deno lint, fmt and check
	@$(DENO) lint --quiet $(JS_FILES)
	@$(DENO) fmt --quiet --check $(JS_FILES)
	@$(DENO) check --quiet qapla/browser/view/main.js
	@$(DENO) check --quiet qapla/browser/worker/main.js

# The tests marked `slow`
test-long: .venv/installed-test
	$(PY) -m pytest -m slow $(ARGS)

format: .venv/installed-test
	$(PY) -m qapla.engine.descriptor_header
	$(PY) -m tools.write_presets
	$(PY) -m ruff check --fix-only .
	$(PY) -m ruff format .
	@$(BIN)/clang-format -i $(C_FILES)
	@$(DENO) fmt --quiet $(JS_FILES)

# The notebooks and the manual as a site, in build/site/
docs: .venv/installed-docs
	$(PY) -m sphinx -q -W --keep-going -c docs -d build/doctrees . build/site

# Execute the notebooks and keep their outputs: all, with results/reference, or ARGS="05 06"
notebooks: .venv/installed
	$(PY) -m tools.renew_notebooks $(ARGS)

# Check the README's table against new runs: all its rows, or ARGS="fast" or ARGS="quick best-int8"
reproduce: .venv/installed
	$(PY) -m tools.reproduce $(ARGS)

# Measure again for docs/measurements.md, on a quiet machine: all of it, or ARGS="host chain"
measurements: .venv/installed-bench
	$(PY) -m tools.record_measurements $(ARGS)

# Renew constraints.txt, which environment.yml reads too: all of it, or ARGS="--upgrade-package numpy"
# It does not install qapla, whose ranges the old pins may no longer satisfy.
pins: | .venv/created
	$(INSTALL) uv
	$(PY) -m uv pip compile pyproject.toml --all-extras --group build --universal \
		--python-version 3.11 --no-annotate --custom-compile-command "make pins" \
		--quiet --output-file constraints.txt $(or $(ARGS),--upgrade)

.venv/installed: pyproject.toml .venv/pinned-pip
	$(INSTALL) --build-constraint constraints.txt --editable .
	@touch $@

.venv/installed-%: pyproject.toml .venv/pinned-pip
	$(INSTALL) --build-constraint constraints.txt --editable ".[$*]"
	@touch .venv/installed $@

# The pip that comes with Python may be too old for --build-constraint.
.venv/pinned-pip: constraints.txt | .venv/created
	$(INSTALL) pip
	@touch $@

.venv/created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Python 3.11 or later is needed. Name one: make PYTHON=python3.12"; exit 1; }
	@echo "Setting up .venv, which takes a minute or two the first time."
	@$(PY) -m pip --version >/dev/null 2>&1 || $(PYTHON) -m venv .venv
	@touch $@
