PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
# MONAI Label needs many more packages, so it gets an environment of its own.
LABEL_ENV ?= .venv-label
LABEL_READY := $(LABEL_ENV)/.ready
STUDIES ?= studies
PORT ?= 8000
INSTALL := install --quiet --disable-pip-version-check

.PHONY: setup demo test types behaviour label test-label test-install

setup: $(READY)

$(READY): setup.cfg setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip $(INSTALL) --editable ".[test]"
	touch $@

$(LABEL_READY): setup.cfg requirements-label.txt
	$(PYTHON) -m venv $(LABEL_ENV)
	$(LABEL_ENV)/bin/pip $(INSTALL) --requirement requirements-label.txt --editable ".[test]"
	$(LABEL_ENV)/bin/pip $(INSTALL) --no-deps --no-build-isolation monailabel==0.8.5 pydicom-seg==0.4.1 numpymaxflow
	@# pydicom-seg imports a private module whose content pydicom 3 has moved.
	echo "from pydicom.uid import *" > "$$(echo $(LABEL_ENV)/lib/*/site-packages/pydicom)/_storage_sopclass_uids.py"
	touch $@

demo: $(READY)
	$(BIN)/vessel-monai demo

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(MAKE) --jobs 2 types behaviour

types: $(READY)
	$(BIN)/mypy

# Beside mypy and the other worker, torch's threads would wait for each other.
behaviour: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 --dist loadfile

label: $(LABEL_READY)
	$(LABEL_ENV)/bin/python -m vessel_monai.label_server "$(STUDIES)" --port $(PORT)

test-label: $(LABEL_READY)
	$(LABEL_ENV)/bin/pytest -q -m label tests/label

test-install: $(READY)
	$(BIN)/pytest -q -m install tests/bundles
