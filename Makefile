VENV ?= .venv
BENCH ?= speed
BIN = $(VENV)/bin
PYTHON_VERSION := $(shell cat .python-version)
# uv finds or fetches that Python. Where there is no uv, any python3 will do to get one.
UV := $(or $(shell command -v uv),.uv/bin/uv)
INSTALL = $(UV) pip install --quiet --python $(BIN)/python --constraint envs/constraints.txt --editable
CONDA ?= $(firstword $(foreach name,micromamba mamba conda,$(shell command -v $(name))))
HEADERS = $(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("include"))'
CAN_COMPILE = $(CXX) -fsyntax-only -x c++ -include "$$($(HEADERS))/Python.h" /dev/null 2>/dev/null
NO_COMPILER = The dense CRF and pyGCO need a C++ compiler ($(CXX)) and the headers of Python $(PYTHON_VERSION).

.PHONY: demo install solvers nifty readers test lint test-slurm test-install bench config constraints

demo: $(VENV)/.installed
	$(BIN)/snakemake --cores all

install: $(VENV)/.installed

solvers: $(VENV)/.installed
	@$(CAN_COMPILE) || { echo "$(NO_COMPILER)" >&2; exit 1; }
	$(INSTALL) '.[crf,gco]'

nifty: $(VENV)/.installed-nifty

readers: $(VENV)/.installed-readers

# Where Python may not write bytecode, each process that a test starts would compile uvos again.
# Checked by hash, it also serves the tests' copies of uvos, which have other dates.
test: lint readers
	@if $(CAN_COMPILE); then $(INSTALL) '.[crf,gco]'; else echo "$(NO_COMPILER) Their tests skip."; fi
	$(BIN)/python -m compileall -q -f --invalidation-mode checked-hash uvos
	OMP_NUM_THREADS=1 OPENCV_FOR_THREADS_NUM=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 \
		--dist loadfile --no-loadscope-reorder

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/snakefmt --check workflow rules
	$(BIN)/mypy

# Needs root, and Debian's slurm-wlm and munge.
test-slurm: $(VENV)/.installed-dev
	$(BIN)/pytest -m slurm

test-install: $(VENV)/.installed-dev
	$(BIN)/pytest -m install

bench: $(VENV)/.installed
	$(BIN)/python benchmarks/$(BENCH).py $(ARGS)

# Rewrites config.yaml from the settings' defaults and docstrings.
config: $(VENV)/.installed
	$(BIN)/python -m uvos.pipeline.config_file config.yaml

# Rewrites envs/constraints.txt with the latest releases, for every platform at once.
constraints: | $(UV)
	$(UV) pip compile --quiet --upgrade --universal --all-extras --no-annotate --python-version $(PYTHON_VERSION) \
		--custom-compile-command 'make constraints' --output-file envs/constraints.txt pyproject.toml

# From /, since here pyenv would make python3 follow .python-version, which it may not have.
.uv/bin/uv:
	@(cd / && python3 -m venv "$(CURDIR)/.uv") && .uv/bin/python -m pip install --quiet uv \
		|| { echo "Install uv (https://docs.astral.sh/uv/) and run make again." >&2; exit 1; }

# An environment of another Python is built anew.
ifneq ($(shell $(BIN)/python -c 'import sys; print(*sys.version_info[:2], sep=".")' 2>/dev/null),$(PYTHON_VERSION))
.PHONY: $(VENV)/pyvenv.cfg
endif
$(VENV)/pyvenv.cfg: | $(UV)
	@$(UV) venv --quiet --clear --seed --python $(PYTHON_VERSION) $(VENV) \
		|| { echo "Put Python $(PYTHON_VERSION) on the PATH (https://www.python.org/downloads/) and run make again." >&2; exit 1; }

$(VENV)/.installed: pyproject.toml envs/constraints.txt $(VENV)/pyvenv.cfg | $(UV)
	$(INSTALL) .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed | $(UV)
	$(INSTALL) '.[dev]'
	touch $@

# The libraries that read our exports back need other versions of NumPy and OpenCV than uvos does.
$(VENV)/.installed-readers: envs/readers.txt envs/readers-excluded.txt $(VENV)/pyvenv.cfg | $(UV)
	$(UV) venv --no-config --quiet --clear --python $(BIN)/python $(VENV)/readers
	$(UV) pip install --no-config --quiet --python $(VENV)/readers/bin/python \
		--requirements envs/readers.txt --excludes envs/readers-excluded.txt
	touch $@

$(VENV)/.installed-nifty: envs/nifty.yaml | $(VENV)/.installed
	$(if $(CONDA),,$(error nifty comes from conda-forge: install micromamba, mamba or conda))
	rm -rf $(VENV)/nifty
	$(CONDA) env create --quiet --yes --prefix "$(abspath $(VENV))/nifty" --file envs/nifty.yaml
	touch $@
