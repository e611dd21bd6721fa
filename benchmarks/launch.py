"""How much longer a 2 s job with a rank on every core takes under onlinetrace, and what naming sites costs.

python -m benchmarks.launch [LIBRARY...]
"""

import os
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from onlinetrace.model.records import Site, StackFrame
from onlinetrace.symbols.names import Namer
from tests.support import jobs

PAIRS = 15
RANKS = len(os.sched_getaffinity(0))
SITES = 300
PROGRAM = r"""
#include <mpi.h>
#include <stdio.h>
#include <time.h>
static void stamp(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    printf("%ld.%09ld\n", t.tv_sec, t.tv_nsec);
}
int main(void) {
    stamp();
    MPI_Init(NULL, NULL);
    for (int i = 0; i < 2000; i++) {
        for (double end = MPI_Wtime() + 1e-3; MPI_Wtime() < end;) continue;
        MPI_Barrier(MPI_COMM_WORLD);
    }
    stamp();
    return MPI_Finalize();
}
"""


def delays(command: list[str | Path]) -> tuple[float, float, float]:
    """Seconds until the last rank is in main(), from the last MPI_Finalize until mpirun returns, and in all."""
    start = time.monotonic()
    stamps = sorted(map(float, jobs.run(command).stdout.split()))
    return stamps[RANKS - 1] - start, time.monotonic() - stamps[-1], time.monotonic() - start


def naming(library: str) -> float:
    offsets = random.Random(0).sample(range(Path(library).stat().st_size // 4), SITES)
    start = time.process_time()
    Namer().name(
        Site(offset, "MPI_Send", (StackFrame(library, offset), StackFrame(library, offset + 1)))
        for offset in offsets
    )
    return time.process_time() - start


def main() -> None:
    for library in sys.argv[1:]:
        print(f"{SITES} sites in {Path(library).name}: {naming(library) * 1000:.0f} ms of CPU")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "stamps.c").write_text(PROGRAM)
        program = jobs.build(folder / "stamps.c", folder)
        pairs = [
            (
                delays([*jobs.mpirun(RANKS), program]),
                delays(jobs.traced(RANKS, folder / f"run-{pair}", program)),
            )
            for pair in range(PAIRS)
        ]
    for index, moment in enumerate(("start", "end", "launch to exit")):
        added = [traced[index] - plain[index] for plain, traced in pairs]
        print(f"{moment}: {statistics.median(added):.2f} s more ({min(added):.2f} to {max(added):.2f})")


if __name__ == "__main__":
    main()
