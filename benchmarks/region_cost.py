"""What tracing adds to an empty parallel region, and to a rank with 64 threads. Needs Open MPI, GCC and Clang.

python -m benchmarks.region_cost [--rounds 7]
"""

import argparse
import tempfile
from pathlib import Path

import onlinetrace
from tests.support import jobs

SOURCE = Path(__file__).parent / "programs" / "regions.c"


def pair(program, *arguments, policy="active"):
    """Nanoseconds a region and resident kB, plain and traced, and the report."""
    launcher, env = [*jobs.mpirun(1), "--bind-to", "none"], {"OMP_WAIT_POLICY": policy}
    with tempfile.TemporaryDirectory() as folder:
        tracers = [], [jobs.RUN, "--output", Path(folder) / "run"]
        printed = [jobs.run([*launcher, *tracer, program, *arguments], env=env).stdout for tracer in tracers]
        return *(list(map(float, each.split())) for each in printed), onlinetrace.open(
            Path(folder) / "run"
        ).report


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        for compiler in "gcc", "clang":
            program = Path(folder) / compiler
            jobs.run(["mpicc", "-g", "-O2", "-fopenmp", "-o", program, SOURCE], env={"OMPI_CC": compiler})
            for threads in 1, 2:
                pairs = [pair(program, threads, 0, 500, 1001) for _ in range(rounds)]
                # The machine's speed varies by more than the cost, so the fastest blocks of all runs are compared.
                bare, traced = (min(each[side][0] for each in pairs) for side in (0, 1))
                print(
                    f"{compiler}, {threads} threads: {(traced - bare) / threads:.0f} ns a thread, on {bare:.0f}"
                )
        plain, traced, report = pair(Path(folder) / "gcc", 64, 300_000, 10, 400, policy="passive")
        added, taken = (traced[1] - plain[1]) / 1e3, report["overhead"]["slowdown"] * report["elapsed"]
        print(
            f"64 threads: {added:.1f} MB more in the rank, and {taken:.2f} s taken of {report['elapsed']:.0f} s"
        )


if __name__ == "__main__":
    main()
