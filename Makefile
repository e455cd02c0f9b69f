# Python 3.11 or newer. To choose one: make demo PYTHON=python3.12
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

# The tests' tensors are too small to gain from threads, which would only spin on a busy core.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

.PHONY: demo test browser lint smoke windows install

demo: $(INSTALLED)
	$(BIN)/vidspan demo --out demo

test: $(INSTALLED)
	$(ONE_THREAD) $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

browser: $(INSTALLED)
	$(ONE_THREAD) $(BIN)/python -m pytest tests/browser

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

smoke:
	.ci/smoke newest
	.ci/smoke lowest

windows: $(INSTALLED)
	.ci/windows

install: $(INSTALLED)

# The marker is written last, so an interrupted installation is taken up again.
$(INSTALLED): pyproject.toml constraints.txt
	@test -x $(BIN)/pip || $(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("vidspan needs Python 3.11 or newer. Name one: make demo PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install $(PIP_FLAGS) --constraint constraints.txt --editable ".[dev]"
	touch $@
