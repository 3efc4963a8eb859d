# `make help` lists the commands. They need only make and Python 3.15.

PYTHON ?= python3
PEER_PYTHON ?= python3.14
PYTHON_VERSION := $(shell cat .python-version)

# $(call check_python,COMMAND,REMEDY) stops make unless COMMAND is the version that the lock covers.
get_version = $(shell $1 -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2> /dev/null)
check_python = $(if $(filter $(PYTHON_VERSION),$(call get_version,$1)),,$(error \
  rfcore needs Python $(PYTHON_VERSION), but $1 is $(or $(call get_version,$1),not found). $2))

# Use the conda environment of environment.yml if it is active; otherwise create .venv.
ifeq ($(notdir $(CONDA_DEFAULT_ENV)),rfcore)
  PY := python
  ENV :=
  $(call check_python,$(PY),Create the conda environment again from environment.yml)
else
  PY := .venv/bin/python
  ENV := .venv/installed
endif
# $(call with,test) is the environment plus one dependency group. The conda one has every group.
with = $(ENV:%=%-$1)

STEP := $(PY) -m rfcore.study
PARALLEL_PYTEST := $(PY) -m pytest --numprocesses=2 --dist=worksteal
# Byte-compiling would double pip's time. Python compiles the modules that it imports instead.
unexport PYTHONDONTWRITEBYTECODE
PIP_INSTALL := -m pip install --quiet --disable-pip-version-check --no-compile \
               --constraint requirements.lock
INSTALL := $(PY) $(PIP_INSTALL)

include rfcore/study/schedule.cfg
CHAPTERS := $(sort $(basename $(notdir $(wildcard notebooks/[0-9]*.ipynb))))
SCHEDULE := $(filter $(FIRST_CHAPTERS),$(CHAPTERS)) $(filter-out $(FIRST_CHAPTERS),$(CHAPTERS))
EXECUTED := $(SCHEDULE:%=reports/executed/%.ipynb)
REPORT := $(patsubst %,html/%.html,index ledger $(CHAPTERS)) results/claims.csv results/agreement.csv
PAGE_SOURCES := $(wildcard $(foreach package,rfcore/study rfcore/_notebook,$(package)/*.py \
                  $(package)/templates/*) rfcore/_formatting.py data/reference/*.csv)

# User input reaches the commands through the environment, so neither make nor the shell expands it.
unexport DATA TARGET OUT NB PARAMS
OUT = reports/your-$(if $(filter reproduce,$(MAKECMDGOALS)),course,data)
export RFCORE_DATA := $(value DATA)
export RFCORE_TARGET := $(value TARGET)
export RFCORE_OUT := $(if $(filter file,$(origin OUT)),$(OUT),$(value OUT))
export RFCORE_NB := $(value NB)
export RFCORE_PARAMS := $(value PARAMS)

# Runs the rfcore command that has the make target's name. $1 precedes the file's path.
define run_on_table
@test -n "$$RFCORE_DATA" && test -n "$$RFCORE_TARGET" \
  || { echo "usage: make $@ DATA=customers.csv TARGET=churn" >&2; exit 2; }
@$(PY:python=rfcore) $@ --target="$$RFCORE_TARGET" --out="$$RFCORE_OUT" $(OPTIONS) $1"$$RFCORE_DATA"
endef

ifeq ($(filter-out reproduce html,$(MAKECMDGOALS)),)
  MAKEFLAGS += --jobs=$(CONCURRENT_CHAPTERS)
endif

.DEFAULT_GOAL := help
.PHONY: reproduce html quick notebook report lab benchmark peers data figure test slow-test lint clean help

reproduce:  ## Run every chapter and check every number. On your own table: DATA=file TARGET=column
ifeq ($(findstring command line,$(origin DATA) $(origin TARGET)),)
reproduce: reports/verified
else
reproduce: $(ENV)
	$(call run_on_table,--data=)
endif

html: $(REPORT:%=reports/%)  ## Write the report to reports/html, without the final check

quick: $(ENV)  ## A small trial of the whole report, in reports/quick
	@$(STEP) quick reports/quick

notebook: $(if $(findstring playground,$(value NB)),$(call with,lab),$(ENV))
notebook:  ## One notebook, in reports/custom: NB=04-mtry PARAMS="dataset=churn seeds=[1,2]"
	@$(STEP) notebook reports/custom --notebook="$$RFCORE_NB" --parameters="$$RFCORE_PARAMS"

report: $(ENV)  ## Study your own table: DATA=customers.csv TARGET=churn [OUT=DIR] [OPTIONS="--drop notes"]
	$(call run_on_table,-- )

# JUPYTER_PATH puts this environment's kernel ahead of any other that is named python3.
lab: $(call with,lab)  ## Open the course in JupyterLab: [OPTIONS="--port 9000 --no-browser"]
	@prefix="$$($(PY) -c 'import sys; print(sys.prefix)')"; \
	  PATH="$$prefix/bin:$$PATH" JUPYTER_PATH="$$prefix/share/jupyter" $(PY) -m jupyterlab --allow-root \
	  --ServerApp.root_dir=notebooks --LabApp.default_url=/lab/tree/start.ipynb $(OPTIONS)

benchmark: $(ENV)  ## Install other forests and time rfcore against them, in reports/benchmark and docs
	$(INSTALL) --group benchmark
	@$(MAKE) --no-print-directory peers || echo "Continuing without .venv-peers." >&2
	@$(PY) -m benchmarks "$$RFCORE_PARAMS"

peers: .venv-peers/installed  ## Install the libraries that need Python 3.14, in .venv-peers

data: $(ENV)  ## Rebuild data/ames.csv and data/churn.csv from their source
	$(INSTALL) --group data
	$(PY) data/build.py

figure: reports/executed/07-sampling.ipynb  ## Copy the README's figure out of the report
	@$(STEP) figure docs --notebook=$<

test: $(call with,test)  ## Run the quick tests
	$(PARALLEL_PYTEST)

# The second pass compiles the kernels again, bounds-checked and without wide vectors.
slow-test: $(call with,test)  ## Run the rest: chapters, exercises, browsers, and all kernels bounds-checked
	$(PY) -m pytest -m slow
	NUMBA_BOUNDSCHECK=1 NUMBA_CPU_NAME=generic $(PARALLEL_PYTEST) tests/forest

lint: $(call with,lint)  ## Check style, formatting and types
	$(PY) -m ruff check
	$(PY) -m ruff format --check
	$(PY) -m mypy

clean:  ## Remove what the commands above generate, except results/, your-*/ and .venv
	rm -rf $(addprefix reports/,executed html verified quick custom benchmark)
	rm -rf .hypothesis .mypy_cache .pytest_cache .ruff_cache

help:  ## List these commands
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-10s %s\n", $$1, $$2 }' Makefile

# --clear replaces an environment that another Python version created.
.venv/bin/pip$(PYTHON_VERSION):
	$(call check_python,$(PYTHON),Add PYTHON=python$(PYTHON_VERSION) to the command)
	$(PYTHON) -m venv --clear .venv

.venv/installed: requirements.lock pyproject.toml | .venv/bin/pip$(PYTHON_VERSION)
	$(INSTALL) --editable .
	@touch $@

.venv/installed-lab: PACKAGES = --editable '.[lab]'
.venv/installed-test .venv/installed-lint: PACKAGES = --group $*
$(addprefix .venv/installed-,lab test lint): .venv/installed-%: .venv/installed
	$(INSTALL) $(PACKAGES)
	@touch $@

.venv-peers/bin/pip:
	@$(PEER_PYTHON) -m venv --clear .venv-peers \
	  || { echo "Cannot create .venv-peers with $(PEER_PYTHON). Set PEER_PYTHON to Python 3.14." >&2; exit 1; }

# The lock gives both environments the same numpy and pandas, whose objects they exchange as pickles.
.venv-peers/installed: requirements.lock pyproject.toml | .venv-peers/bin/pip
	.venv-peers/bin/python $(PIP_INSTALL) --upgrade --group peers
	@touch $@

$(EXECUTED): reports/executed/%.ipynb: notebooks/%.ipynb $(ENV)
	@$(STEP) chapter reports --notebook=$*

# Each run records the modules and data files that its chapter depends on.
-include $(EXECUTED:.ipynb=.d)

# A pattern with several targets is how every version of make says "one command writes them all".
$(addprefix %/,$(REPORT)): $(EXECUTED) $(PAGE_SOURCES)
	@$(STEP) html $*

reports/verified: $(REPORT:%=reports/%)
	@$(STEP) verify reports
	@touch $@
