"""Real applications give the same results traced as untraced. Needs Debian's lammps, gromacs, hpcc and
scalapack-mpi-test.

python -m benchmarks.same_results [lammps] [gromacs] [hpcc] [scalapack] [mpi4py]

mpi4py's own suite is run only if named, from the unpacked source of the installed version at $MPI4PY_SOURCE.
"""

import hashlib
import json
import os
import re
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path

from benchmarks.workloads import prepare_hpcc
from tests.support import jobs
from tests.support.mpis import MPIS

TESTERS = ["xdlu", "xdllt", "xdqr", "xdinv", "xzlu"]
# The first two start other jobs; the others test no call of MPI.
LEFT_OUT = ["test_dynproc", "test_spawn", "test_doc", "test_util_pool"]
HPCC_RESULTS = r"^(?:Success|HPL_[RAXB]\w*normI?|PTRANS_residual|\w*RandomAccess\w*_Errors|\w*FFT_maxErr)=.*"


def lammps(run, folder):
    script = jobs.WORKLOADS / "lammps-steady.in"
    printed = run(2, "lmp", "-in", script, "-log", "none", "-var", "steps", 2000, "-var", "cells", 10)
    return re.findall(r"^ +\d+(?: +-?[\d.]+){5} *$", printed, re.MULTILINE)


@cache
def water():
    """Prepared once, because each preparation draws a new seed for the thermostat."""
    with tempfile.TemporaryDirectory() as folder:
        jobs.run(["sh", jobs.WORKLOADS / "gromacs-water.sh", 200], cwd=folder)
        return Path(folder, "water.tpr").read_bytes()


def gromacs(run, folder):
    (folder / "water.tpr").write_bytes(water())
    run(2, "gmx_mpi", "mdrun", "-s", "water.tpr", "-ntomp", 1, "-reprod", "-nobackup")
    return [hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in ("confout.gro", "ener.edr")]


def hpcc(run, folder):
    prepare_hpcc(folder)
    run(2, "hpcc")
    results = re.findall(HPCC_RESULTS, (folder / "hpccoutf.txt").read_text(), re.MULTILINE)
    assert "Success=1" in results
    return results


def scalapack(run, folder):
    """Each case's verdict and each tester's summary. The testers skip grids that need more ranks than cores."""
    testers = next(Path("/usr/lib").glob("*/scalapack/openmpi-tests"))
    for data in testers.glob("*.dat"):
        shutil.copy(data, folder)
    printed = "".join(run(min(4, len(os.sched_getaffinity(0))), testers / name) for name in TESTERS)
    return re.findall(r"PASSED|FAILED|BYPASS|\d+ tests .*", printed)


def mpi4py(run, folder):
    """On Open MPI and MPICH: each rank's count of tests and of skips, and the tests that failed."""
    suite = [Path(os.environ["MPI4PY_SOURCE"], "test", "main.py"), *(f"-x{name}" for name in LEFT_OUT)]
    found = []
    for mpi in (MPIS["debian-openmpi"], MPIS["mpich-5"]):
        printed = run(2, mpi.python, *suite, mpi=mpi)
        summary = sorted(re.findall(r"Ran \d+ tests|(?:OK|FAILED) \(\w+=[^)]*\)", printed))
        assert summary, printed
        print(f"  {mpi.name}: {', '.join(summary)}", flush=True)
        found += summary + sorted(re.findall(r"(?:FAIL|ERROR): \w+ \([\w.]+\)", printed))
    return found


def results(application, traced):
    """What the application computed, and how many calls the reports counted."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def run(ranks, *command, mpi=None):
            """With `mpi`, a suite that reports on standard error, and may fail."""
            launcher = mpi.launcher(ranks) if mpi else jobs.mpirun(ranks)
            line = [*launcher, *([jobs.RUN] if traced else []), *command]
            done = jobs.run(line, check=not mpi, cwd=folder, env={"OMP_NUM_THREADS": "1"}, timeout=900)
            return done.stderr if mpi else done.stdout

        values = application(run, folder)
        reports = [json.loads(path.read_text()) for path in folder.glob("*/report.json")]
        return values, sum(call["count"] for report in reports for call in report["calls"].values())


def compare(application):
    (plain, _), (traced, calls) = results(application, False), results(application, True)
    same = bool(plain) and plain == traced and calls > 0
    verdict = "the same" if same else f"DIFFERENT: {plain} untraced, {traced} traced"
    failed = f", {traced.count('FAILED')} failed" if application is scalapack else ""
    print(
        f"{application.__name__}: {len(plain)} results{failed}, {calls:,} calls recorded, {verdict}",
        flush=True,
    )
    return same


if __name__ == "__main__":
    applications = {function.__name__: function for function in (lammps, gromacs, hpcc, scalapack, mpi4py)}
    verdicts = [compare(applications[name]) for name in sys.argv[1:] or list(applications)[:-1]]
    sys.exit(not all(verdicts))
