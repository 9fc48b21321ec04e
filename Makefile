PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# Where pip finds PyTorch's CPU build, if not on its usual index. See BUILD.md.
TORCH_INDEX ?=
PYTEST := $(BIN)/pytest --numprocesses=2
DEMOS := demo/mulmon demo/voxel-ige

.PHONY: demo $(DEMOS) test test-slow wheel

demo: .venv/installed
	$(MAKE) --jobs=2 $(DEMOS)

$(DEMOS):
	rm -rf $@
	$(BIN)/$(@F) demo --out=$@

test: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(PYTEST) --dist=loadfile -m "not slow"

test-slow: .venv/installed-for-tests
	$(PYTEST) --dist=worksteal -m slow

wheel: .venv/installed
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir=dist .

.venv/installed: setup.py constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/installed-for-tests: .venv/installed
	$(INSTALL) $(if $(TORCH_INDEX),--extra-index-url=$(TORCH_INDEX)) --editable ".[test,torch]"
	touch $@
