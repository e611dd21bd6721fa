"""How much later a job starts and ends under onlinetrace, and what naming its sites costs.

python -m benchmarks.launch [LIBRARY...]
"""

import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from onlinetrace.model.records import Site, StackFrame
from onlinetrace.symbols.names import Namer
from tests.support import jobs

PAIRS = 5
SITES = 300
PROGRAM = r"""
#include <mpi.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>
static void stamp(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    printf("%ld.%09ld\n", t.tv_sec, t.tv_nsec);
}
int main(void) {
    stamp();
    MPI_Init(NULL, NULL);
    for (int i = 0; i < 3000; i++) usleep(1000), MPI_Barrier(MPI_COMM_WORLD);
    stamp();
    return MPI_Finalize();
}
"""


def delays(command: list[str | Path]) -> tuple[float, float]:
    """Seconds until the last rank is in main(), and from the last MPI_Finalize until mpirun returns."""
    start = time.monotonic()
    stamps = sorted(map(float, jobs.run(command).stdout.split()))
    return stamps[1] - start, time.monotonic() - stamps[-1]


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
            (delays([*jobs.mpirun(2), program]), delays(jobs.traced(2, folder / f"run-{pair}", program)))
            for pair in range(PAIRS)
        ]
    for index, moment in enumerate(("starts", "ends")):
        added = [traced[index] - plain[index] for plain, traced in pairs]
        print(f"{moment} {statistics.median(added):.2f} s later ({min(added):.2f} to {max(added):.2f})")


if __name__ == "__main__":
    main()
