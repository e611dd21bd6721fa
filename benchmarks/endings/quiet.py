"""Real applications with checkpoints and long set-ups, which must raise no alarm of a hang or a leak.

    python -m benchmarks.endings.quiet [--minutes 60] [--at-once 1]

The minutes are those of all jobs together. Jobs that run at once share the cores, which makes their pace uneven.
"""

import argparse
import itertools
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.workloads import prepare_hpcc, prepare_pitzdaily
from tests.support import jobs
from tests.support.jobs import ROOT, WORKLOADS, need

ALARMS = "job hangs", "ranks stood still", "steadily"
SHARING = ["--bind-to", "none", "--mca", "mpi_yield_when_idle", "1"]
# Fast steps in a small box; then a million atoms, with a restart file and a dump in text after every few steps.
LAMMPS = f"""include {WORKLOADS / "lammps-steady.in"}
replicate 6 6 7
restart 10 one.restart two.restart
dump all all custom 15 atoms.txt id x y z vx vy vz
run 30
write_data atoms.data
"""


def lammps(folder):
    (folder / "large.in").write_text(LAMMPS)
    return [need("lmp"), "-in", "large.in", "-log", "none", "-var", "steps", 3000, "-var", "cells", 10]


def gromacs(folder):
    subprocess.run(["sh", WORKLOADS / "gromacs-water.sh"], cwd=folder, check=True, capture_output=True)
    return [need("gmx_mpi"), "mdrun", "-s", "water.tpr", "-ntomp", 1, "-nsteps", 15000, "-cpt", 0.1]


def hpcc(folder):
    prepare_hpcc(folder, 4000)
    return [need("hpcc")]


def espresso(_):
    return [need("pw.x"), "-in", WORKLOADS / "espresso-silicon.in"]


def openfoam(folder):
    folder.rmdir()
    return prepare_pitzdaily(folder, 50, 600)


def kmeans(_):
    return [sys.executable, ROOT / "examples" / "kmeans.py"]


def run(prepare, folder):
    folder.mkdir()
    command = [need("mpiexec"), "-n", 2, *SHARING, jobs.RUN, "--output", "run", *prepare(folder)]
    began = time.monotonic()
    job = jobs.run(command, cwd=folder, check=False, timeout=3600, env={"OMP_NUM_THREADS": "1"})
    seconds = time.monotonic() - began
    alarms = [line for line in job.stderr.splitlines() if any(words in line for words in ALARMS)]
    print(f"{prepare.__name__:10} {seconds:6.0f} s, status {job.returncode}", *alarms, sep="\n  ", flush=True)
    shutil.rmtree(folder)
    return seconds, bool(alarms)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--at-once", type=int, default=1)
    options = parser.parse_args()
    turns, results = enumerate(itertools.cycle([lammps, gromacs, hpcc, espresso, openfoam, kmeans])), []

    def keep_running(folder):
        while sum(seconds for seconds, _ in results) < 60 * options.minutes:
            number, prepare = next(turns)
            results.append(run(prepare, Path(folder, str(number))))

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.at_once) as pool:
        list(pool.map(keep_running, [folder] * options.at_once))
    minutes = sum(seconds for seconds, _ in results) / 60
    print(
        f"{sum(alarm for _, alarm in results)} of {len(results)} jobs raised an alarm, in {minutes:.0f} minutes."
    )


if __name__ == "__main__":
    main()
