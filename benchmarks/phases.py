"""Whether default settings find LAMMPS's stages A B C A, and the shares that its own timers give.

    python -m benchmarks.phases --runs 3

A rank runs on every core. The default steps take about a minute on two cores of an EPYC.
"""

import argparse
import os
import re
import tempfile
from pathlib import Path

import onlinetrace
from benchmarks import workloads
from tests.support.jobs import run, traced

# LAMMPS's timers, and a part of the names of the functions that they time.
TIMERS = {"Pair": "::PairLJCut::compute", "Neigh": "::NPair"}
AIM = 0.02


def timer_seconds(output: str, timer: str) -> float:
    """On the mean rank, summed over the stages."""
    return sum(map(float, re.findall(rf"(?m)^{timer} +\|[^|]*\| *(\S+)", output)))


def describe(report: dict, output: str) -> str:
    """Our shares are of the compute time, and LAMMPS's of its loops, which hold the time in MPI too."""
    loops = sum(map(float, re.findall(r"Loop time of (\S+)", output)))
    computing = report["compute_time"] / report["ranks"] / loops
    order = "".join(
        chr(ord("A") + stage["behaviour"] - 1) for stage in report["stages"] if stage["role"] == "main"
    )
    met, parts = order == "ABCA", []
    for timer, name in TIMERS.items():
        ours = computing * sum(entry["share"] for entry in report["functions"] if name in entry["name"])
        theirs = timer_seconds(output, timer) / loops
        met &= abs(ours - theirs) <= AIM
        parts.append(f"{timer} {ours:.1%} for {theirs:.1%}")
    return (
        f"{report['elapsed']:5.1f} s  stages {order:6}{'  '.join(parts)}  "
        f"slowdown {report['overhead']['slowdown']:.2%}  disturbed {report['context']['disturbed'] or 0:.0%}  "
        f"{'met' if met else 'MISSED'}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--steps", type=int, default=workloads.STEPS["phases"])
    parser.add_argument("--cells", type=int, default=16, help="the side of LAMMPS's box")
    parser.set_defaults(workload="phases")
    options = parser.parse_args()
    for _ in range(options.runs):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            command = traced(len(os.sched_getaffinity(0)), "run", *workloads.application(options, folder))
            output = run(command, cwd=folder, timeout=3600).stdout
            print(describe(onlinetrace.open(folder / "run").report, output), flush=True)


if __name__ == "__main__":
    main()
