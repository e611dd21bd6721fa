# Needs Python 3.11 or later, make and a C compiler. Everything else goes into a virtual environment.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

# PyPI's MPICH stands in where the machine has no MPI.
MPI_EXTRA := $(if $(shell command -v mpicc >/dev/null && command -v mpiexec),,mpich)
BUILT_FROM := pyproject.toml CMakeLists.txt $(wildcard onlinetrace/model/*records.py onlinetrace/model/calls.*) $(shell find launcher native -type f -not -name '*.pyc')
STRICT := $(if $(CI),--config-settings cmake.define.ONLINETRACE_STRICT=ON)
comma := ,

export PATH := $(BIN):$(PATH)

.PHONY: demo test sanitize lint develop wheel clean

demo: $(VENV)/installed
	mkdir -p build/demo && rm -rf build/demo/run
	mpicc -g -O2 -o build/demo/heat examples/heat.c
	OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 \
	PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe \
		mpiexec -n 2 onlinetrace-run --budget 200kB --output build/demo/run build/demo/heat
	"$(BIN)/onlinetrace" report build/demo/run

# First on two cores, and then the tests that need them both. tests/conftest.py says which those are.
test: develop
ifdef TESTS
	"$(BIN)/python" -m pytest $(TESTS)
else
	"$(BIN)/python" -m pytest -m 'not alone' -n 2 --dist loadgroup; first=$$?; \
	"$(BIN)/python" -m pytest -m alone && exit $$first
endif

# The tests that look at the recorder's own records, with a build that has AddressSanitizer and UBSan. MPIs leak.
sanitize: develop
	cmake -S . -B build/sanitized -DONLINETRACE_SANITIZE=ON -DCMAKE_BUILD_TYPE=Release -DPython_EXECUTABLE="$(BIN)/python"
	cmake --build build/sanitized --parallel 2
	SANITIZED_RECORDER="$$($(CC) -print-file-name=libasan.so):$(abspath build/sanitized/libonlinetrace.so)" \
	ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0 \
		"$(BIN)/python" -m pytest -m 'not plain_build' $$(grep -rl 'mock_agent import' tests/*/test_*.py)

lint: develop
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"
	"$(BIN)/python" launcher/check_circles.py

develop: $(VENV)/installed-for-tests

$(VENV)/installed: EXTRAS := $(MPI_EXTRA)
$(VENV)/installed-for-tests: EXTRAS := test,lint$(if $(MPI_EXTRA),$(comma)$(MPI_EXTRA))
$(VENV)/installed $(VENV)/installed-for-tests: $(BUILT_FROM)
	test -x "$(BIN)/pip" || $(PYTHON) -m venv "$(VENV)"
	"$(BIN)/pip" install --quiet $(STRICT) --editable ".$(if $(EXTRAS),[$(EXTRAS)])"
	touch "$@" "$(VENV)/installed"

# A wheel for glibc 2.28 (RHEL 8) and later, in dist/. Needs micromamba, for conda-forge's compiler and C library.
MACHINE := $(shell uname -m)
CONDA_PLATFORM := linux-$(MACHINE:x86_64=64)
TOOLCHAIN := $(abspath build/toolchain)
WHEEL_CC := $(TOOLCHAIN)/bin/$(MACHINE)-conda-linux-gnu-gcc

wheel: $(TOOLCHAIN)/installed
	rm -rf build/wheel dist/*.whl
	CC="$(WHEEL_CC)" "$(TOOLCHAIN)/python/bin/pip" wheel --quiet --no-deps $(STRICT) --wheel-dir build/wheel .
	PATH="$(TOOLCHAIN)/python/bin:$$PATH" \
		auditwheel repair --plat manylinux_2_28_$(MACHINE) --only-plat --wheel-dir dist build/wheel/*.whl

# Conda's specs for the compiler go, as they would write the toolchain's path into what it links.
$(TOOLCHAIN)/installed:
	micromamba create --yes --quiet --prefix "$(TOOLCHAIN)" --channel conda-forge \
		gcc_impl_$(CONDA_PLATFORM)=12 sysroot_$(CONDA_PLATFORM)=2.28
	rm "$$("$(WHEEL_CC)" -print-file-name=specs)"
	$(PYTHON) -m venv "$(TOOLCHAIN)/python"
	"$(TOOLCHAIN)/python/bin/pip" install --quiet auditwheel patchelf
	touch "$@"

clean:
	rm -rf "$(VENV)" build dist
