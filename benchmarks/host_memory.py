"""The memory that tracing adds to a host of many real ranks. They take turns on the cores, and mostly sleep.

python -m benchmarks.host_memory [--ranks 128] [--seconds 30]

Pages that processes share count once. The ranks' part is the difference from an untraced run.
"""

import argparse
import contextlib
import ctypes
import subprocess
import tempfile
from pathlib import Path

import psutil

import onlinetrace
from benchmarks.overhead import PR_SET_CHILD_SUBREAPER
from tests.support import jobs

MOST_BYTES = 800e6
PROGRAM = r"""
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (double end = MPI_Wtime() + atof(argv[1]); MPI_Wtime() < end; usleep(100000))
        for (int i = 0; i < 20; i++) {
            for (double until = MPI_Wtime() + 3e-5; MPI_Wtime() < until;) continue;
            for (int call = 0; call < 10; call++) MPI_Barrier(MPI_COMM_SELF);
        }
    return MPI_Finalize();
}
"""


def peak(command):
    """The most that all of this process's descendants have held together, and ours among them."""
    most = (0, 0)
    with jobs.start(command, stdout=None, stderr=None) as job:
        while job.poll() is None:
            sizes = []
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    sizes.append((process.memory_full_info().pss, process.name().startswith("onlinetrace")))
            most = max(
                most, (sum(size for size, _ in sizes), sum(size for size, is_ours in sizes if is_ours))
            )
            with contextlib.suppress(subprocess.TimeoutExpired):
                job.wait(2)
    return most


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=128)
    parser.add_argument("--seconds", type=float, default=30)
    options = parser.parse_args()
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    with tempfile.TemporaryDirectory() as name:
        (source := Path(name, "naps.c")).write_text(PROGRAM)
        program, folder = jobs.build(source, name), Path(name, "run")
        plain, _ = peak([*jobs.mpirun(options.ranks), program, min(options.seconds, 6)])
        traced, ours = peak(jobs.traced(options.ranks, folder, program, options.seconds))
        said = onlinetrace.open(folder).report["overhead"]["memory_per_host"]
    print(
        f"tracing added {(traced - plain) / 1e6:.0f} MB (aim: {MOST_BYTES / 1e6:.0f}), of which our processes held "
        f"{ours / 1e6:.0f}; the report says {said / 1e6:.0f}"
    )


if __name__ == "__main__":
    main()
