PYTHON ?= python3
VENV ?= .venv
CONDA ?= micromamba
BIN := $(VENV)/bin

.PHONY: demo test lint reproduce results checks bench notebooks
.PRECIOUS: $(VENV)/.installed-%

demo: $(VENV)/.installed-test  ## Fit the simulated example and show the result
	$(BIN)/alma fit data/simulated_reviews.csv --out run

test: $(VENV)/.installed-test  ## Run the tests; ARGS go to pytest
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow" $(ARGS)

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reproduce: $(if $(ARGS),,results) checks  ## Both of the next two; with ARGS, only the checks

results: $(VENV)/.installed-text  ## Write docs/results.md; TABLES names the configs to run again
	$(BIN)/python -m benchmarks.reproduce $(TABLES)

checks: $(VENV)/.installed-test  ## The long statistical checks; ARGS go to pytest
	$(BIN)/pytest -n 2 -m slow $(ARGS)

# CmdStan comes from conda-forge, unless CMDSTAN names an installation.
bench: $(VENV)/.installed-bench $(if $(CMDSTAN),,.cmdstan)
	$(if $(CMDSTAN),,$(CONDA) run -p $(CURDIR)/.cmdstan) $(abspath $(BIN))/python -m benchmarks $(ARGS)

notebooks: $(VENV)/.installed-notebooks  ## Run them again, in place
	$(BIN)/jupyter-execute --inplace notebooks/*.ipynb

.cmdstan:
	$(CONDA) create --yes --quiet --prefix $(CURDIR)/.cmdstan --channel conda-forge cmdstan

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
