"""Whether the overhead limit holds on a host with many ranks. They are made up, and other processes fill the cores.

python -m benchmarks.full_host [--ranks 64] [--seconds 60] [--iteration 0.006]
"""

import argparse
import ctypes
import os
import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import onlinetrace
from benchmarks import scale, scale_ranks
from benchmarks.overhead import PR_SET_CHILD_SUBREAPER
from onlinetrace.online.host_cost import cpu_seconds
from onlinetrace.sources.live import clock
from tests.support.jobs import RUN

CAPACITY, FEED_MILLISECONDS = 65536, 50


def our_cpu():
    """Our processes leave the job, so they become children of this one."""
    family = psutil.Process().children(recursive=True)
    return sum(cpu_seconds(each.pid) for each in family if each.name().startswith("onlinetrace"))


def run(folder, options, *our_options):
    """Our CPU time from the ranks' start to their end, and the number of iterations."""
    place = {"RANK": 0, "SIZE": options.ranks, "LOCAL_SIZE": 1}
    environment = {f"OMPI_COMM_WORLD_{name}": str(value) for name, value in place.items()}
    environment |= {"PMIX_NAMESPACE": secrets.token_hex(), "OPENBLAS_NUM_THREADS": "1"}
    command = [
        RUN,
        "--output",
        folder,
        *our_options,
        sys.executable,
        "-m",
        scale_ranks.__name__,
        str(options.ranks),
    ]
    first, pipes = clock.read(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | environment, text=True, bufsize=1, **pipes) as job:
        job.stdout.readline()
        before, (start, now) = our_cpu(), clock.read()
        ticks_per_second = round(1e9 * (start - first[0]) / (now - first[1]))
        period = round(options.iteration * ticks_per_second)
        print(start, period, CAPACITY, ticks_per_second, FEED_MILLISECONDS, file=job.stdin)
        time.sleep(options.seconds)
        used, iterations = our_cpu() - before, (clock.read()[0] - start) // period + 1
        print(iterations, file=job.stdin)
    return used, iterations


def on_full_cores(folder, options, *our_options):
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    busy = [subprocess.Popen(["nice", "sh", "-c", "while :; do :; done"]) for _ in os.sched_getaffinity(0)]
    try:
        return run(folder, options, *our_options)
    finally:
        for process in busy:
            process.kill()
            process.wait()
        psutil.wait_procs(psutil.Process().children())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--iteration", type=float, default=0.006, help="seconds in an iteration of 6 calls")
    parser.add_argument("--keep", type=Path, help="the run folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch, "run")
        used, iterations = on_full_cores(folder, options)
        report = onlinetrace.open(folder).report
    allowed, found = 0.4 + 0.002 * options.seconds, scale.judge(report, options.ranks, iterations, options)
    print(f"used {used:.2f} s of {allowed:.2f} s allowed; skipped {report['overhead']['skipped']}\n{found}")
    sys.exit(
        0 if used <= allowed and found["straggler named"] and found["counts exact"] else "a target was missed"
    )


if __name__ == "__main__":
    main()
