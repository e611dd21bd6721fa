"""What onlinetrace costs a real application, from interleaved pairs of plain and traced runs.

    python -m benchmarks.overhead steady --pairs 5

CPU time and memory are measured from outside, and set beside the report's own `overhead`.
"""

import argparse
import ctypes
import json
import os
import re
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil
from scipy import stats

import onlinetrace
from benchmarks import workloads
from benchmarks.stolen import describe as findings
from tests.support.jobs import bytes_under, mpirun, start, traced

PR_SET_CHILD_SUBREAPER = 36


def sample(job, program):
    """Our processes have left the job, so they are the other children of this one."""
    found = {"ours": [], "ranks": []}
    for child in psutil.Process().children():
        for process in [child, *child.children(recursive=True)]:
            times = process.cpu_times()
            figures = [times.user + times.system, process.memory_info().rss, process.memory_info().shared]
            if child.pid != job.pid:
                found["ours"].append(figures)
            elif process.name() == Path(program).name:
                found["ranks"].append(figures)
    return found


def watch(command, program, folder, report):
    began, lines, samples = time.monotonic(), [], []
    with start(command, cwd=folder, stderr=None) as job:
        reader = threading.Thread(
            target=lambda: lines.extend((time.monotonic(), line) for line in job.stdout)
        )
        reader.start()
        while reader.join(1) or reader.is_alive():
            try:
                samples.append(sample(job, program) | {"started": report.exists()})
            except psutil.Error:
                continue
    wall, ours = time.monotonic() - began, 0
    while psutil.Process().children():
        usage = os.wait3(0)[2]
        ours += usage.ru_utime + usage.ru_stime
    samples = [one for one in samples if len(one["ranks"]) == max(len(other["ranks"]) for other in samples)]
    started = next((one for one in samples if one["started"]), samples[-1])

    def total(one, who, column=0):
        return sum(figures[column] for figures in one[who])

    return {
        "wall": wall,
        "first_output": lines[0][0] - began if lines else None,
        "ranks_cpu": total(samples[-1], "ranks"),
        "ranks_cpu_at_start": total(started, "ranks"),
        "our_cpu": ours,
        "our_cpu_at_start": total(started, "ours"),
        "rank_memory": max(figures[1] for one in samples for figures in one["ranks"]),
        "our_memory": [total(samples[(len(samples) - 1) * tenth // 10], "ours", 1) for tenth in (1, 5, 10)],
        "results": [line for _, line in lines if re.fullmatch(r" +\d+( +[-\d.e]+){5}\s*", line)],
    }


def measure(options, folder, name, tracing):
    saved = folder / f"{name}.json"
    if not saved.exists():
        application = workloads.application(options, folder)
        prefix = (
            traced(options.ranks, folder / name, "--budget", "200kB") if tracing else mpirun(options.ranks)
        )
        page = folder / name / "report.html"  # the last thing that our start loads
        saved.write_text(json.dumps(watch([*prefix, *application], application[0], folder, page)))
    return json.loads(saved.read_text())


def describe(plain, run, folder):
    report = onlinetrace.open(folder).report
    later = (run["our_cpu"] - run["our_cpu_at_start"]) / (run["ranks_cpu"] - run["ranks_cpu_at_start"])
    main = max((r for r in report["regions"] if r["kind"] == "representative"), key=lambda r: r["coverage"])
    print(
        f"{plain['wall']:.1f} s plain, {run['wall']:.1f} s traced; same results: {plain['results'] == run['results']}\n"
        f"  our CPU {run['our_cpu']:.2f} s (report: {report['overhead']['helper_cpu_time']:.2f}): "
        f"{run['our_cpu'] / run['ranks_cpu']:.2%} of the ranks' in all, {later:.2%} once started; "
        f"recorder {report['overhead']['recorder_time']:.3f} s\n"
        f"  starts {(run['first_output'] or np.nan) - (plain['first_output'] or np.nan):.2f} s later; "
        f"a rank gains {(run['rank_memory'] - plain['rank_memory']) / 1e6:.1f} MB; ours hold "
        f"{', '.join(f'{size / 1e6:.0f}' for size in run['our_memory'])} MB after a tenth, half and all "
        f"(report: {report['overhead']['memory_per_host'] / 1e6:.0f})\n"
        f"  stable region at {main['first_kept']} s, {main['bytes'] / main['events']:.1f} B/call, error "
        f"{100 * main['error']:.2f}; {len(report['stages'])} stages; trace/ {bytes_under(folder / 'trace')} B\n"
        f"  overhead.slowdown {report['overhead']['slowdown']:.2%}; {findings(report)}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    workloads.add_options(parser)
    parser.add_argument("--pairs", type=int, default=5)
    options = parser.parse_args()
    folder = (options.keep or Path(tempfile.mkdtemp())).resolve()
    folder.mkdir(exist_ok=True)
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    ratios = []
    for pair in range(options.pairs):
        order = [True, False] if pair % 2 == 0 else [False, True]
        runs = {on: measure(options, folder, f"{'traced' if on else 'plain'}-{pair}", on) for on in order}
        describe(runs[False], runs[True], folder / f"traced-{pair}")
        ratios.append(runs[True]["wall"] / runs[False]["wall"])
    if len(ratios) > 1:
        half = stats.t.ppf(0.975, len(ratios) - 1) * stats.sem(ratios)
        print(f"wall time: {np.mean(ratios) - 1:+.1%} ± {half:.1%} (95%, {len(ratios)} pairs)")


if __name__ == "__main__":
    main()
