"""What `make wheel` has built, installed outside the checkout."""

import json
import platform
import sys
import sysconfig

import pytest

from tests.recorder.checks import PROGRAMS
from tests.support import jobs

MACHINE = platform.machine()
TOOLCHAIN = jobs.ROOT / "build" / "toolchain"
OLD_LIBRARIES = TOOLCHAIN / f"{MACHINE}-conda-linux-gnu" / "sysroot" / "lib64"
OLD_LOADER = OLD_LIBRARIES / "ld-2.28.so"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A new environment with the wheel in it, which borrows this one's dependencies."""
    wheels = list(jobs.ROOT.glob(f"dist/onlinetrace-*-py3-none-manylinux_2_28_{MACHINE}.whl"))
    if not wheels:
        jobs.lacking("the result of `make wheel`")
    root = tmp_path_factory.mktemp("installed")
    jobs.run([sys.executable, "-m", "venv", "--without-pip", root])
    jobs.run([sys.executable, "-m", "pip", "--python", root / "bin/python", "install", "--no-deps", *wheels])
    (next(root.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return root


def calls(installed, folder, launcher, *command):
    jobs.run([*launcher, installed / "bin/onlinetrace-run", "--output", "run", *command], cwd=folder)
    report = json.loads((folder / "run" / "report.json").read_text())
    assert report["state"] == "finished"
    return {name: call["count"] for name, call in report["calls"].items()}


def test_it_traces_lammps(installed, tmp_path):
    workload = ["-in", jobs.WORKLOADS / "lammps-steady.in", "-var", "steps", 100, "-var", "cells", 6]
    counts = calls(installed, tmp_path, jobs.mpirun(2), jobs.need("lmp"), *workload)
    assert counts["MPI_Send"] > 2 * 100, "each rank sends at each step"
    assert (tmp_path / "run" / "report.html").exists()


def test_its_c_loads_under_glibc_2_28_and_names_no_folder(installed):
    for built in (installed / "bin/onlinetrace-run", *installed.glob("lib/**/libonlinetrace.so")):
        listed = jobs.run([OLD_LOADER, "--library-path", OLD_LIBRARIES, "--list", built]).stdout
        assert f"{OLD_LIBRARIES}/libc.so.6" in listed
        assert "PATH" not in jobs.run([jobs.need("readelf"), "--dynamic", built]).stdout


def test_it_traces_a_program_on_glibc_2_28(installed, tmp_path):
    compiler, source = TOOLCHAIN / "bin" / f"{MACHINE}-conda-linux-gnu-gcc", PROGRAMS / "stub_mpich.c"
    library, program = tmp_path / "libmpi.so.12", tmp_path / "program"
    old = f"-Wl,--dynamic-linker,{OLD_LOADER},--disable-new-dtags,-rpath,{OLD_LIBRARIES}"
    jobs.run([compiler, "-w", "-DLIBRARY", "-shared", "-fPIC", "-o", library, source])
    jobs.run([compiler, "-w", "-o", program, source, library, old])
    assert calls(installed, tmp_path, [], program)["MPI_Send"] == 10
