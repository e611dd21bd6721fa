# Needs Python 3.11 or later, make and a C compiler. Everything else goes into a virtual environment.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

# PyPI's MPICH stands in where the machine has no MPI.
MPI_EXTRA := $(if $(shell command -v mpicc >/dev/null && command -v mpiexec),,mpich)
BUILT_FROM := pyproject.toml CMakeLists.txt onlinetrace/records.py $(wildcard launcher/*/*.*)
STRICT := $(if $(CI),-C cmake.define.ONLINETRACE_STRICT=ON)
comma := ,

export PATH := $(BIN):$(PATH)

.PHONY: demo test lint develop clean

demo: $(VENV)/installed
	mkdir -p build/demo && rm -rf build/demo/run
	mpicc -g -O2 -o build/demo/heat examples/heat.c
	OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 \
	PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe \
		mpiexec -n 2 onlinetrace-run --budget 200kB --output build/demo/run build/demo/heat
	"$(BIN)/onlinetrace" report build/demo/run

test: develop
	"$(BIN)/pytest" $(TESTS)

lint: develop
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

develop: $(VENV)/installed-for-tests

$(VENV)/installed: EXTRAS := $(MPI_EXTRA)
$(VENV)/installed-for-tests: EXTRAS := test,lint$(if $(MPI_EXTRA),$(comma)$(MPI_EXTRA))
$(VENV)/installed $(VENV)/installed-for-tests: $(BUILT_FROM)
	test -x "$(BIN)/pip" || $(PYTHON) -m venv "$(VENV)"
	"$(BIN)/pip" install --quiet $(STRICT) --editable ".$(if $(EXTRAS),[$(EXTRAS)])"
	touch "$@" "$(VENV)/installed"

clean:
	rm -rf "$(VENV)" build
