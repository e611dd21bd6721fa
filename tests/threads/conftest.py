from functools import cache
from pathlib import Path

import pytest

from tests.support import jobs

# Each with its compiler and flags.
BUILDS = {
    "gcc": ("gcc", []),
    "clang": ("clang", ["-fno-optimize-sibling-calls"]),  # or a region has the line of its function's call
    "gcc-on-llvm": ("gcc", ["-Wl,--as-needed", "-l:libomp.so.5"]),
    "fortran": ("gfortran", []),
    "fortran-on-llvm": ("gfortran", ["-Wl,--as-needed", "-l:libomp.so.5"]),
}


@pytest.fixture(scope="session")
def programs():
    return Path(__file__).parent / "programs"


@pytest.fixture(scope="session")
def hybrid(programs, tmp_path_factory):
    @cache
    def build(name, alone=False):
        (compiler, flags), program = BUILDS[name], tmp_path_factory.mktemp(name) / "hybrid"
        wrapper, source = ("mpif90", "hybrid.f90") if compiler == "gfortran" else ("mpicc", "hybrid.c")
        command = [jobs.need(compiler), "-DALONE"] if alone else [jobs.need(wrapper)]
        chosen = dict.fromkeys(["OMPI_CC", "MPICH_CC"], jobs.need(compiler)) if wrapper == "mpicc" else {}
        jobs.run([*command, "-g", "-O2", "-fopenmp", "-o", program, programs / source, *flags], env=chosen)
        assert ("libgomp" in jobs.run(["ldd", program]).stdout) == (name in ("gcc", "fortran"))
        return program

    return build
