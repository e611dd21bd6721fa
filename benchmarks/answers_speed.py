"""The time and memory of a full analysis of ten million events, and what the front-end pays for its slice.

python -m benchmarks.answers_speed [EVENTS]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from onlinetrace.answers.update import Answers
from onlinetrace.store.folder import RunFolder
from tests.support.jobs import CLI
from tests.support.simulated import MS, Call, simulate
from tests.support.simulated_run import write_run

CHUNK_EVENTS = 20_000


def ping_pong(rank, ranks):
    exchange = [Call("MPI_Send", 1, 200, 1 - rank), Call("MPI_Recv", 2, 50, 1 - rank)]
    return exchange[:: 1 - 2 * rank]


def ring(rank, ranks):
    calls = []
    for site, step in enumerate([1, -1, 2, -2]):
        work = MS + rank * 7919 * (site + 1) % 1000 * 200
        calls.append(Call("MPI_Send", 1 + 2 * site, work, (rank + step) % ranks, cluster=1))
        calls.append(Call("MPI_Recv", 2 + 2 * site, 100, (rank - step) % ranks))
    return [*calls, Call("MPI_Bcast", 9, MS, 0), Call("MPI_Allreduce", 10, MS)]


def make(path, program, ranks, events):
    """One simulated chunk, over and over."""
    iterations = max(CHUNK_EVENTS // (ranks * len(program(0, ranks))), 1)
    rows, names, sizes = simulate(lambda rank: program(rank, ranks), ranks, iterations)
    steps = dict.fromkeys(("burst_start", "start", "end"), rows["end"].max())
    steps |= {"ordinal": rows["ordinal"].max() + 1, "iteration": iterations}
    count = int(np.ceil(events / len(rows["site"])))
    chunks = (rows | {name: rows[name] + n * step for name, step in steps.items()} for n in range(count))
    write_run(path, chunks, names, sizes)


def full_analysis(path, *options):
    start = time.monotonic()
    with subprocess.Popen([CLI, "predict", path, *options, "--json"], stdout=subprocess.PIPE) as process:
        result = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    events = result["regions"][0]["replay"]["events"]
    cpu = usage.ru_utime + usage.ru_stime
    wall, memory = time.monotonic() - start, usage.ru_maxrss * 1024 / 1e6
    return f"{events:,} events in {wall:.1f} s ({cpu:.1f} s of CPU), {memory:.0f} MB"


def live_updates(path):
    folder, costs = RunFolder(path), []
    for _ in range(9):
        answers = Answers()
        marks = [time.process_time()]
        for _ in range(2):
            answers.update(folder, final=False)
            marks.append(time.process_time())
        costs.append(np.diff(marks) * 1000)
    new, again = map(statistics.median, zip(*costs, strict=True))
    return f"live: {new:.1f} ms with a new region, {again:.1f} ms without"


if __name__ == "__main__":
    events = float(sys.argv[1]) if len(sys.argv) > 1 else 1e7
    for program, ranks in ((ping_pong, 2), (ring, 64), (ring, 16_384)):
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch) / "run"
            with ProcessPoolExecutor(1) as pool:  # a child's peak memory starts from its parent's
                pool.submit(make, path, program, ranks, events).result()
            print(f"{program.__name__}, {ranks} ranks\n  {live_updates(path)}")
            print(f"  every answer: {full_analysis(path)}\n  --balanced: {full_analysis(path, '--balanced')}")
