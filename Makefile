VERSION := $(shell cat .python-version)
PYTHON ?= $(shell python$(VERSION) -V >/dev/null 2>&1 && echo python$(VERSION) || echo python3)
NODES ?= 2
SEED ?= 1
GOALS ?= demo
CLUSTER ?=
CLUSTER_DIR ?= .cluster
TEST_CLUSTER_DIR ?= .cluster-test
export CLUSTER_DIR
# The tests start our programs hundreds of times, and each start would compile them again.
unexport PYTHONDONTWRITEBYTECODE

BIN := .venv/bin
IS_RECENT := import sys; sys.exit(sys.version_info < (3, 14))
IS_PINNED := import sys; sys.exit(not sys.version.startswith("$(VERSION)."))
INSTALL_VENV := { test "$$(id -u)" = 0 && apt-get update -qq && apt-get install -qqy python3-venv; }
DEV := $(BIN)/python -m dev
PROVIDER := $(if $(CLUSTER),--provider=$(CLUSTER))

.NOTPARALLEL:
.PHONY: help setup generate lint test test-unit test-integration test-e2e test-kind demo deploy \
	bench soak guards cluster-up cluster-down

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-17s %s\n", $$1, $$2}' Makefile

demo: cluster-up deploy ## Start a cluster, install the operator and show it at work
	@$(BIN)/python -m dev.demo

test: lint test-unit test-integration test-e2e ## Run every check

setup: .venv/installed ## Create .venv, with the versions in constraints.txt

# A link, which dangles once its Python has been deleted.
$(BIN)/python:

.venv/installed: pyproject.toml constraints.txt .python-version $(BIN)/python
	@echo "==> Installing the package and its development tools into .venv"
	@$(BIN)/python -c '$(IS_PINNED)' 2>/dev/null && test -x $(BIN)/pip || { \
		$(PYTHON) -c '$(IS_RECENT)' \
		|| { echo "error: this needs Python 3.14 or later; name one with PYTHON="; exit 1; }; \
		$(PYTHON) -c 'import ensurepip' 2>/dev/null || $(INSTALL_VENV) \
		|| { echo "error: this needs Python's venv; on Debian, install python3-venv"; exit 1; }; \
		$(PYTHON) -m venv --clear .venv; }
	@$(BIN)/python -c '$(IS_PINNED)' || { \
		$(BIN)/pip install --quiet --constraint constraints.txt py-rattler \
		&& $(BIN)/python -m dev.fetch_python; }
	@$(BIN)/pip install --constraint constraints.txt --editable '.[dev]' >.venv/pip.log 2>&1 \
		|| { tail -n 20 .venv/pip.log; exit 1; }
	@touch $@

generate: setup ## Rewrite the generated files
	$(DEV) generate

lint: setup ## Check style, types, import layers, generated files and workflows
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(DEV) lint-generated
	$(DEV) lint-workflows

test-unit: setup ## Run the tests that need no server
	$(BIN)/pytest -n 2 tests/unit tests/simulation

test-integration: setup ## Run the tests against a real API server
	@$(DEV) test-integration

test-e2e: setup ## Run the tests on real nodes: a cluster of their own, or E2E_KUBECONFIG
	@$(DEV) test-e2e --directory="$(TEST_CLUSTER_DIR)" $(PROVIDER)

test-kind: setup ## Run the demo on kind as an ordinary user, with no registry [GOALS=test-e2e]
	@$(DEV) test-kind $(GOALS)

soak: setup ## Run 300 random faults over 40 runtimes on two nodes [SEED=1]
	@SOAK_SEED=$(SEED) SOAK_RUNTIMES=40 SOAK_FAULTS=300 SOAK_KINDS=all SOAK_CONVERGENCE_SECONDS=90 \
		PYTEST_ADDOPTS="-raP --show-capture=stdout -k random_faults" \
		$(DEV) test-e2e --directory="$(TEST_CLUSTER_DIR)" --provider=local

guards: setup ## Switch each safety guard off in a copy, and see a test fail
	@$(BIN)/python -m dev.guards

bench: setup ## Time us and the alternatives, for over an hour [BENCH="--help"]
	@$(BIN)/python -m dev.bench $(BENCH)

cluster-up: setup ## Start a test cluster [NODES=2] [CLUSTER=kind|local] [CLUSTER_DIR=.cluster]
	@$(DEV) cluster-up --directory="$(CLUSTER_DIR)" --nodes=$(NODES) $(PROVIDER)

cluster-down: setup ## Stop the test cluster and delete its disks
	@$(DEV) cluster-down --directory="$(CLUSTER_DIR)"

deploy: setup ## Build the image, load it and install the chart on the test cluster
	@$(DEV) deploy --directory="$(CLUSTER_DIR)"
