# Every target sets up what it needs in $(VENV), so a fresh machine needs only Python 3.11+.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test lint bench bench-models bench-inference gpu-check generated

demo: $(VENV)/installed-demo
	$(BIN)/oarlock run examples/train_digits.py $(ARGS)

test: $(VENV)/installed-dev
	$(BIN)/python -m pytest -n 2 $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

bench: $(VENV)/installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

bench-models: $(VENV)/installed-bench
	$(BIN)/python -m benchmarks.models $(ARGS)

bench-inference: $(VENV)/installed-bench
	$(BIN)/python -m benchmarks.inference $(ARGS)

# Needs an NVIDIA GPU, or else DEVICE=opencl.
DEVICE ?= gpu
gpu-check: $(VENV)/installed-dev $(if $(filter gpu%,$(DEVICE)),$(VENV)/installed-cudnn)
	$(BIN)/python -m benchmarks.devices --device $(DEVICE) $(ARGS)

# Tests fail while one of these files is stale.
generated: $(VENV)/installed-dev
	$(BIN)/python tools/write_stubs.py
	$(BIN)/python tools/list_api_coverage.py

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

# The tests run the GPU schedules through the OpenCL plug-in, on a driver for the CPU.
$(VENV)/installed-dev: PLUG_INS := --editable "./plugins/oarlock-opencl[pocl]"
$(VENV)/installed-dev: plugins/oarlock-opencl/pyproject.toml

# One marker for each extra of pyproject.toml, so that the demo installs neither Paddle nor torch.
$(VENV)/installed-%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[$*]" $(PLUG_INS)
	touch $@
