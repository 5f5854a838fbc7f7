PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PEERS := .venv-peers
OLDEST := .venv-oldest

.PHONY: demo test lint format oldest bench reproduce generated

demo: $(VENV)/installed  ## Set everything up, then segment and register the samples
	$(BIN)/smmseg segment sample_data/shapes.png -k 3
	$(BIN)/smmseg evaluate smmseg-out/shapes_labels.png sample_data/shapes_truth.png
	$(BIN)/smmseg register sample_data/bands/*.tif --model affine
	$(BIN)/smmseg evaluate smmseg-out/transforms.json sample_data/bands/truth.json

test: $(VENV)/tools
	$(BIN)/pytest --numprocesses auto

lint: $(VENV)/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/tools
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

oldest:  ## Test with each dependency at its lower bound
	$(PYTHON) -m venv --clear $(OLDEST)
	sed -nE 's/^(    |dask = .)"([A-Za-z0-9.]+)[^>]*>=([0-9.]+).*/\2==\3/p' pyproject.toml > $(OLDEST)/pins
	$(OLDEST)/bin/python -m pip install --quiet --constraint $(OLDEST)/pins --editable '.[test]'
	$(OLDEST)/bin/pytest

bench: $(VENV)/installed $(PEERS)/installed  ## Time smmseg beside other tools
	$(BIN)/python -m compileall -q smmseg
	$(BIN)/python -m benchmarks.bench --peers $(PEERS)/bin/python
	$(BIN)/python -m benchmarks.breadth

reproduce: $(VENV)/tools  ## Run the experiments of both papers
	$(BIN)/python -m benchmarks.reproduce

generated: $(VENV)/installed  ## Rewrite the samples, the settings reference and the pictures
	$(BIN)/python -m sample_data.generate
	$(BIN)/python -m docs.generate

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/tools: $(VENV)/installed
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

$(PEERS)/installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet --requirement $<
	touch $@
