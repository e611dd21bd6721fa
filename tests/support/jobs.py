"""Builds MPI programs and runs them, under onlinetrace or without it."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
WORKLOADS = ROOT / "examples" / "workloads"
BIN = Path(sys.executable).parent
RUN = str(BIN / "onlinetrace-run")
CLI = str(BIN / "onlinetrace")
ENV = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


def lacking(what):
    """Fail under CI, which must have everything, and skip elsewhere."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not available")


def need(program):
    """The program's path."""
    return shutil.which(program, path=f"{os.environ['PATH']}:{BIN}") or lacking(program)


@cache
def _is_open_mpi():
    version = subprocess.run([need("mpiexec"), "--version"], capture_output=True, text=True).stdout
    return "open-mpi" in version


def mpirun(ranks):
    """The start of a command line for the machine's default MPI, which may have more ranks than cores."""
    crowded = _is_open_mpi() and ranks > len(os.sched_getaffinity(0))
    sharing = ["--oversubscribe", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1"]
    return [need("mpiexec"), "-n", str(ranks), *(sharing if crowded else [])]


def build(source, folder, *flags):
    """Compile a C program with the default MPI and return its path."""
    program = Path(folder) / Path(source).stem
    subprocess.run([need("mpicc"), "-g", "-O1", "-o", program, source, "-lm", *flags], check=True)
    return program


def start(command, **options):
    """Start a command with its output captured as text."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL} | options
    environment = os.environ | ENV | options.pop("env", {})
    return subprocess.Popen([str(word) for word in command], text=True, env=environment, **options)


def run(command, timeout=200, check=True, **options):
    """Run a command to its end."""
    with start(command, **options) as process:
        try:
            out, err = process.communicate(timeout=timeout)
        finally:
            process.terminate()
    assert not check or process.returncode == 0, f"exit {process.returncode}\n{out}\n{err}"
    return subprocess.CompletedProcess(command, process.returncode, out, err)


def traced(ranks, output, *words):
    """The command line that runs `words` (our options, then the application) into the run folder `output`."""
    return [*mpirun(ranks), RUN, "--output", output, *words]


def bytes_under(folder):
    """As `du -sb` counts them, folders included."""
    return sum(path.stat().st_size for path in [Path(folder), *Path(folder).rglob("*")])
