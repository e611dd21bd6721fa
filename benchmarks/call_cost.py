"""The nanoseconds that tracing adds to an MPI call, beside EZTrace's. Needs Open MPI, gfortran and eztrace.

python -m benchmarks.call_cost [--rounds 9] [c] [each] [each-multiple] [fortran] [mpi4py] [ping-pong]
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
# The loops wait this long, so that the front-end's imports are not timed as a cost of each call.
START_UP_SECONDS = 2
CASES = ["c", "each", "each-multiple", "fortran", "mpi4py", "ping-pong"]


def program(case, folder):
    if case == "mpi4py":
        return [sys.executable, SOURCES / "loops.py"]
    name, *arguments = case.split("-") if case.startswith("each") else ["loops"]
    compiler, source = ("mpif90", "loops.f90") if case == "fortran" else ("mpicc", f"{name}.c")
    jobs.run([compiler, "-g", "-O2", "-o", folder / case, SOURCES / source])
    return [folder / case, *arguments]


def time_once(case, tracer, command):
    """Each loop's figures, as medians if it gives several lines; nothing if EZTrace cannot run the program."""
    with tempfile.TemporaryDirectory() as folder:
        launcher = jobs.mpirun(2 if case == "ping-pong" else 1)
        pause = START_UP_SECONDS if tracer == "onlinetrace" else 0
        job = jobs.run([*launcher, *TRACERS[tracer], *command, pause], cwd=folder, check=tracer != "eztrace")
        if tracer == "onlinetrace" and not list(Path(folder).glob("*/report.json")):
            sys.exit(f"The run was not traced:\n{job.stderr}")
    lines = defaultdict(list)
    for loop, *ns in map(str.split, re.findall(r"^ns (.*)", job.stdout, re.MULTILINE)):
        lines[loop].append(map(float, ns))
    return {loop: list(map(median, zip(*rows, strict=True))) for loop, rows in lines.items()}


def time_round(case, command):
    """The C programs time bare calls themselves. The others' are timed in a run of their own."""
    untraced = time_once(case, "untraced", command) if case in ("fortran", "mpi4py") else None
    for tracer in ("onlinetrace", "eztrace"):
        for loop, figures in time_once(case, tracer, command).items():
            bare, added = (untraced[loop][0], figures[0] - untraced[loop][0]) if untraced else figures
            yield loop, tracer, (bare, added)


def spread(values):
    return f"{median(values):.1f} ({min(values):.1f} to {max(values):.1f})"


def compare(case, command, rounds):
    times = defaultdict(lambda: defaultdict(list))
    for _ in range(rounds):
        for loop, tracer, pair in time_round(case, command):
            times[loop][tracer].append(pair)
    for loop, runs in times.items():
        print(case, loop)
        for tracer, pairs in runs.items():
            bare, added = zip(*pairs, strict=True)
            print(f"  {tracer} adds {spread(added)} ns to {spread(bare)}")
        if "eztrace" in runs:
            paired = list(zip(runs["onlinetrace"], runs["eztrace"], strict=True))
            ratios = [theirs[1] / ours[1] for ours, theirs in paired]
            steadied = [
                ratio * ours[0] / theirs[0] for ratio, (ours, theirs) in zip(ratios, paired, strict=True)
            ]
            print(f"  EZTrace's over ours: {spread(ratios)}")
            print(f"  the same, as shares of each run's bare call: {spread(steadied)}", flush=True)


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
