"""What sampling stacks costs: beside perf on LAMMPS, and in a rank of 64 busy threads.

    python -m benchmarks.profile_cost [--seconds 120] [--rounds 1]
    python -m benchmarks.profile_cost --threads [--seconds 30] [--rounds 3]

LAMMPS runs on two ranks for the same time under each tool. perf's CPU time is that of its own process, and of
`perf report`; what the kernel spends on its samples inside the ranks is not counted. Ours is that of our processes,
of the sampler inside the ranks, and of `onlinetrace report`. So it includes all our other work. The report's
`helper_cpu_time` is read before the last answers and page are made, so our processes are also timed from outside,
and the larger figure counts.

With --threads, the same work runs untraced, with `--sampling off` and with the defaults, in rotating order.
"""

import argparse
import contextlib
import ctypes
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from benchmarks.overhead import PR_SET_CHILD_SUBREAPER
from benchmarks.profiles import PROGRAMS, UNBOUND, lammps, require
from onlinetrace.store.format1 import encoded
from tests.support import jobs

MOST_CPU, MOST_BYTES = 1 / 2, 1 / 1000  # the aims, as parts of perf's
ALLOWANCE = 0.75  # seconds that the overhead limit grants beside its share of the run
TEAM = {"OMP_NUM_THREADS": "64", "OMP_WAIT_POLICY": "passive"} | UNBOUND
TRIAL_STEPS = 20
WAYS = {"untraced": None, "sampling off": ["--sampling", "off"], "defaults": []}


class Times(NamedTuple):
    wall: float
    own: float  # CPU time of the command's process
    detached: float  # of the processes that left it, as ours do
    cpu: float  # of all


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(command, folder, **options):
    began, before = time.monotonic(), children_cpu()
    with (
        tempfile.TemporaryFile("w+") as errors,
        jobs.start(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors, **options) as job,
    ):
        os.waitid(os.P_PID, job.pid, os.WEXITED | os.WNOWAIT)  # its own times can be read until it is reaped
        wall, own = time.monotonic() - began, psutil.Process(job.pid).cpu_times()
        if job.wait():
            errors.seek(0)
            sys.exit(f"{command[0]} failed, with exit status {job.returncode}:\n{errors.read()[-3000:]}")
    attached = children_cpu()
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    return Times(wall, own.user + own.system, children_cpu() - attached, children_cpu() - before)


def sampled_report(run):
    report = json.loads((run / "report.json").read_text())
    if (report.get("sampling") or {}).get("cost") is None:
        sys.exit("The report has no `sampling.cost`, so nothing was sampled. Try `onlinetrace doctor`.")
    return report


def perf_cost(application, folder):
    """CPU time and bytes."""
    record = ["perf", "record", "-e", "cpu-clock", "-F", 97, "--call-graph", "dwarf", "--no-buildid-cache"]
    recording = timed([*record, "--", *jobs.mpirun(2), *application], folder).own
    reporting = timed(["perf", "report", "--stdio", "--children", "-g", "caller"], folder).cpu
    size = (folder / "perf.data").stat().st_size
    (folder / "perf.data").unlink()
    print(f"  perf: record {recording:.2f} s + report {reporting:.2f} s; perf.data {size:,} B", flush=True)
    return recording + reporting, size


def our_cost(application, folder):
    """CPU time and bytes."""
    outside = timed(jobs.traced(2, "run", *application), folder).detached
    reporting = timed([jobs.CLI, "report", "run"], folder).cpu
    report, detail = sampled_report(folder / "run"), json.loads((folder / "run" / "detail.json").read_text())
    reported, sampler = report["overhead"]["helper_cpu_time"], report["sampling"]["cost"]
    processes = max(outside, reported)
    stored = {"samples": detail["samples"], "functions": report["functions"], "lines": report["lines"]}
    sizes = {name: len(encoded(entry)) for name, entry in stored.items()}
    print(
        f"  ours: processes {processes:.2f} s (helper_cpu_time {reported:.2f}) + sampler {sampler:.2f} s "
        f"+ report {reporting:.2f} s; {' + '.join(f'{name} {size:,} B' for name, size in sizes.items())}",
        flush=True,
    )
    return processes + sampler + reporting, sum(sizes.values())


def verdict(passes):
    return "pass" if passes else "FAIL"


def beside_perf(scratch, seconds, rounds):
    require("mpiexec", "lmp", "perf")
    cpu_ratios, byte_ratios = [], []
    for number in range(rounds):
        print(f"round {number + 1}", flush=True)
        folder = scratch / str(number)
        application = lammps(folder, seconds)
        order = [our_cost, perf_cost] if number % 2 == 0 else [perf_cost, our_cost]
        costs = {tool: tool(application, folder) for tool in order}
        cpu_ratios.append(costs[our_cost][0] / costs[perf_cost][0])
        byte_ratios.append(costs[our_cost][1] / costs[perf_cost][1])
    cpu, size = median(cpu_ratios), median(byte_ratios)
    print(
        f"CPU time: {spread(cpu_ratios)} of perf's; the aim is {MOST_CPU}: {verdict(cpu <= MOST_CPU)}\n"
        f"bytes: 1/{1 / size:,.0f} of perf's; the aim is 1/{1 / MOST_BYTES:,.0f}: {verdict(size <= MOST_BYTES)}"
    )


def spread(ratios):
    """The median, and the range of several."""
    return f"{median(ratios):.3f}" + f" ({min(ratios):.3f} to {max(ratios):.3f})" * (len(ratios) > 1)


def against_limit(report):
    overhead, elapsed, sampling = report["overhead"], report["elapsed"], report["sampling"]
    limit = ALLOWANCE + overhead["limit"] * elapsed
    # With one rank, `slowdown` is what our processes took from it, plus the recorder's time.
    taken = overhead["slowdown"] * elapsed - overhead["recorder_time"]
    return (
        f"our processes took {taken:.2f} s from the rank, and the sampler {sampling['cost']:.2f} s for "
        f"{sampling['samples']:,} samples; the limit is {limit:.2f} s: {verdict(taken + sampling['cost'] <= limit)}"
    )


def with_threads(scratch, seconds, rounds):
    require("mpiexec", "mpicc")
    program = jobs.build(PROGRAMS / "team.c", scratch, "-fopenmp")
    trial = float(jobs.run([*jobs.mpirun(1), program, TRIAL_STEPS], env=TEAM).stdout)
    application = [program, max(round(TRIAL_STEPS * seconds / trial), 1)]
    ways, times = list(WAYS), {way: [] for way in WAYS}
    for number in range(rounds):
        print(f"round {number + 1}", flush=True)
        for way in ways[number % len(ways) :] + ways[: number % len(ways)]:
            run = scratch / f"{way.replace(' ', '-')}-{number}"
            prefix = jobs.mpirun(1) if WAYS[way] is None else jobs.traced(1, run, *WAYS[way])
            times[way].append(took := timed([*prefix, *application], scratch, env=TEAM))
            print(
                f"  {way}: {took.wall:.2f} s; CPU {took.cpu:.2f} s, {took.detached:.2f} s of it in our processes"
            )
            if way == "defaults":
                print(f"    {against_limit(sampled_report(run))}", flush=True)
    for way, base in ("sampling off", "untraced"), ("defaults", "untraced"), ("defaults", "sampling off"):
        pairs = list(zip(times[way], times[base], strict=True))
        print(
            f"{way} / {base}: CPU time {spread([one.cpu / other.cpu for one, other in pairs])}, "
            f"wall time {spread([one.wall / other.wall for one, other in pairs])}"
        )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--threads", action="store_true", help="measure a rank of 64 threads instead")
    parser.add_argument("--seconds", type=int, help="of each run")
    parser.add_argument("--rounds", type=int)
    options = parser.parse_args()
    if any(value is not None and value < 1 for value in (options.seconds, options.rounds)):
        parser.error("--seconds and --rounds must be at least 1")
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    with tempfile.TemporaryDirectory() as scratch:
        if options.threads:
            with_threads(Path(scratch), options.seconds or 30, options.rounds or 3)
        else:
            beside_perf(Path(scratch), options.seconds or 120, options.rounds or 1)


if __name__ == "__main__":
    main()
