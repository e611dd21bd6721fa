"""The nanoseconds that tracing adds to an MPI call, beside EZTrace's. Needs Open MPI, gfortran and eztrace.

python -m benchmarks.call_cost [--rounds 9] [c] [fortran] [mpi4py] [ping-pong]
"""

import argparse
import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from tests.support import jobs

SOURCES = Path(__file__).parent / "calls"
TRACERS = {"untraced": [], "onlinetrace": [jobs.RUN], "eztrace": ["eztrace", "-t", "openmpi"]}
CASES = ["c", "fortran", "mpi4py", "ping-pong"]


def program(case, folder):
    if case == "mpi4py":
        return [sys.executable, SOURCES / "loops.py"]
    compiler, source = ("mpif90", "loops.f90") if case == "fortran" else ("mpicc", "loops.c")
    jobs.run([compiler, "-g", "-O2", "-o", folder / case, SOURCES / source])
    return [folder / case]


def time_once(case, tracer, command):
    """Each loop's nanoseconds per call, or nothing if the tracer cannot run the program."""
    with tempfile.TemporaryDirectory() as folder:
        launcher = jobs.mpirun(2 if case == "ping-pong" else 1)
        job = jobs.run([*launcher, *TRACERS[tracer], *command], cwd=folder, check=tracer != "eztrace")
        if tracer == "onlinetrace" and not list(Path(folder).glob("*/report.json")):
            sys.exit(f"The run was not traced:\n{job.stderr}")
    return {loop: float(ns) for loop, ns in re.findall(r"^ns (\S+) (\S+)$", job.stdout, re.MULTILINE)}


def compare(case, command, rounds):
    times = defaultdict(lambda: defaultdict(list))
    for _ in range(rounds):
        for tracer in TRACERS:
            for loop, ns in time_once(case, tracer, command).items():
                times[loop][tracer].append(ns)
    for loop, by_tracer in times.items():
        untraced = median(by_tracer.pop("untraced"))
        added = {tracer: [ns - untraced for ns in runs] for tracer, runs in by_tracer.items()}
        cells = [f"{name} +{median(ns):.1f} ({min(ns):.0f} to {max(ns):.0f})" for name, ns in added.items()]
        if "eztrace" in added:
            cells.append(f"ratio 1/{median(added['eztrace']) / median(added['onlinetrace']):.1f}")
        print(f"{case} {loop}: untraced {untraced:.1f} ns", *cells, sep="; ", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("cases", nargs="*", default=CASES)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for case in options.cases:
            compare(case, program(case, Path(folder)), options.rounds)


if __name__ == "__main__":
    main()
