"""Real applications give the same results traced as untraced. Needs Debian's lammps, gromacs, hpcc and
scalapack-mpi-test.

python -m benchmarks.same_results [lammps] [gromacs] [hpcc] [scalapack]
"""

import hashlib
import json
import re
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path

from benchmarks.workloads import prepare_hpcc
from tests.support import jobs

TESTERS = ["xdlu", "xdllt", "xdqr", "xdinv", "xzlu"]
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
    """Each case's verdict and each tester's summary; the other columns are times."""
    testers = next(Path("/usr/lib").glob("*/scalapack/openmpi-tests"))
    for data in testers.glob("*.dat"):
        shutil.copy(data, folder)
    printed = "".join(run(4, testers / name) for name in TESTERS)
    return re.findall(r"PASSED|FAILED|BYPASS|\d+ tests .*", printed)


def results(application, traced):
    """What the application computed, and how many calls the reports counted."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def run(ranks, *command):
            line = [*jobs.mpirun(ranks), *([jobs.RUN] if traced else []), *command]
            return jobs.run(line, cwd=folder, env={"OMP_NUM_THREADS": "1"}).stdout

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
    applications = {function.__name__: function for function in (lammps, gromacs, hpcc, scalapack)}
    verdicts = [compare(applications[name]) for name in sys.argv[1:] or applications]
    sys.exit(not all(verdicts))
