"""What a window costs as the job grows: real agents, relays and front-end, on made-up ranks.

Every host is a network namespace, so this needs root. docs/figures.md has the results.

    python -m benchmarks.scale [--ranks 1024 4096 16384] [--keep FOLDER]
"""

import argparse
import contextlib
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

import onlinetrace
from benchmarks import scale_ranks
from onlinetrace.online.host_cost import cpu_seconds
from onlinetrace.sources.live import clock
from tests.support.hosts import Hosts
from tests.support.jobs import RUN

RANKS_PER_HOST, FAN_OUT = 128, 8
ROLES = {
    "front-end": "onlinetrace.frontend",
    "relay": "onlinetrace.agent.relay",
    "agent": "onlinetrace-agent",
}
FEED_MILLISECONDS = 5000
SPARE_MEMORY = 3e9
MOST_GROWTH, MOST_PATH_SECONDS = 1.5, 1.0


def check_memory():
    if psutil.virtual_memory().available < SPARE_MEMORY:
        sys.exit("stopped, because this machine has too little memory for so many hosts")


def launch(hosts, ranks, folder, options):
    """Start each host's ranks as Open MPI would, one host after another, since they share two cores."""
    config = folder.with_suffix(".yaml")
    config.write_text(
        f"{{interval: {options.interval}s, output: {folder}, network: {{fan_out: {FAN_OUT}, timeout: 60s}}}}"
    )
    job, started = secrets.token_hex(), []
    for number, host in enumerate(hosts.hosts):
        check_memory()
        place = {"RANK": number * RANKS_PER_HOST, "SIZE": ranks, "LOCAL_SIZE": RANKS_PER_HOST}
        environment = {f"OMPI_COMM_WORLD_{name}": str(value) for name, value in place.items()}
        environment |= {"PMIX_NAMESPACE": job, "OPENBLAS_NUM_THREADS": "1"}
        command = [
            *host.enter,
            RUN,
            "--config",
            config,
            sys.executable,
            "-m",
            scale_ranks.__name__,
            str(RANKS_PER_HOST),
        ]
        # Linux shares the CPU out by session, and every agent has its own.
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "start_new_session": True}
        started.append(subprocess.Popen(command, env=os.environ | environment, text=True, bufsize=1, **pipes))
        if number % 4 == 3 or number == len(hosts.hosts) - 1:
            for process in started[number - number % 4 :]:
                process.stdout.readline()
    return started


def next_report(folder, after):
    """The report of the window after this one."""
    deadline = time.monotonic() + 300
    while time.monotonic() < deadline:
        check_memory()
        with contextlib.suppress(FileNotFoundError):
            report = json.loads((folder / "report.json").read_text())
            if report["elapsed"] > after:
                return report
        time.sleep(0.25)
    raise TimeoutError("the front-end wrote no report")


def read_costs(hosts, report):
    time.sleep(1)  # the page is written after the report
    cpu = {role: {p.pid: cpu_seconds(p.pid) for p in hosts.processes(word)} for role, word in ROLES.items()}
    return cpu | {"bytes": report["tree"]["bytes_received"]}


def measure_windows(hosts, folder, options):
    """From when the tree has settled: for each window, the bytes, and the most CPU time in each role."""
    report, settled = next_report(folder, 0), False
    while not settled:
        report = next_report(folder, report["elapsed"] + options.interval / 2)
        settled = report["tree"]["hosts"] == len(hosts.hosts) and report["tree"]["children"] <= FAN_OUT + 1
    (front_end,) = hosts.processes(ROLES["front-end"])
    before, windows = read_costs(hosts, report), []
    for _ in range(options.windows):
        report = next_report(folder, report["elapsed"] + options.interval / 2)
        after = read_costs(hosts, report)
        window = {
            f"{role} CPU s": max(
                (cpu - before[role].get(pid, 0) for pid, cpu in after[role].items()), default=0
            )
            for role in ROLES
        }
        relays = (report["tree"]["depth"] - 1) * window["relay CPU s"]
        window["path CPU s"] = window["front-end CPU s"] + relays + window["agent CPU s"]
        window["front-end bytes"] = after["bytes"] - before["bytes"]
        print(
            f"to {report['elapsed']:.0f} s:", *(f"{n} {v:.6g};" for n, v in window.items()), file=sys.stderr
        )
        windows.append(window)
        before = after
    status = Path(f"/proc/{front_end.pid}/status").read_text()
    return {
        "relays": report["tree"]["relays"],
        "depth": report["tree"]["depth"],
        "front-end memory MB": int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6,
        **{name: np.mean([window[name] for window in windows]) for name in windows[0]},
        "worst path CPU s": max(window["path CPU s"] for window in windows),
    }


def judge(report, ranks, iterations, options):
    """Whether the report holds what was planted."""

    def cluster(share):
        near = [
            c for c in report["clusters"] if abs(c["mean_duration"] / share / options.iteration - 1) < 0.03
        ]
        return sum(c["count"] for c in near)

    planted = [share for _, _, share, _ in scale_ranks.STEPS]
    return {
        "clusters found": sum(cluster(share) > ranks * iterations / 2 for share in planted)
        + (iterations / 2 < cluster(scale_ranks.STRAGGLER_SHARE) <= iterations),
        "clusters planted": len(planted) + 1,
        "clusters reported": len(report["clusters"]),
        "straggler named": report["load"]["slowest"] == scale_ranks.straggler(ranks),
        "counts exact": report["calls"]["MPI_Barrier"]["count"] == ranks * iterations,
        "trace MB": report["trace_bytes"] / 1e6,
    }


def run(ranks, folder, options):
    first = clock.read()
    with Hosts(ranks // RANKS_PER_HOST, folder.parent) as hosts:
        started = launch(hosts, ranks, folder, options)
        start, now = clock.read()
        ticks_per_second = round(1e9 * (start - first[0]) / (now - first[1]))
        period = round(options.iteration * ticks_per_second)
        capacity = 1 << int(2 * options.interval / options.iteration * len(scale_ranks.STEPS)).bit_length()
        for process in started:
            print(start, period, capacity, ticks_per_second, FEED_MILLISECONDS, file=process.stdin)
        figures = measure_windows(hosts, folder, options)
        print(figures, file=sys.stderr)
        iterations = (clock.read()[0] + ticks_per_second - start) // period
        for process in started:
            print(iterations, file=process.stdin)
        for process in started:
            while process.poll() is None:
                check_memory()
                time.sleep(0.1)
    return figures | judge(onlinetrace.open(folder).report, ranks, iterations, options)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--ranks", type=int, nargs="+", default=[1024, 4096, 16384])
    # Shorter ones, with as many bursts in them, can leave 128 agents too little time on two cores.
    parser.add_argument("--interval", type=float, default=30, help="seconds in a window")
    parser.add_argument("--iteration", type=float, default=0.8, help="seconds in an iteration of 6 calls")
    parser.add_argument("--windows", type=int, default=3, help="how many are measured")
    parser.add_argument("--keep", type=Path, help="an empty folder in which to leave the run folders")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        parent = (options.keep or Path(scratch)).absolute()
        results = [run(ranks, parent / f"scale-{ranks}", options) for ranks in options.ranks]
    print(f"{'ranks':20}", *(f"{ranks:10}" for ranks in options.ranks))
    for name in results[0]:
        print(f"{name:20}", *(f"{result[name]:10.6g}" for result in results))
    growth = {
        name: results[-1][name] / results[0][name] for name in results[0] if name.startswith("front-end")
    }
    print("growth:", ", ".join(f"{name} {ratio:.2f}" for name, ratio in growth.items()))
    passed = max(growth.values()) <= MOST_GROWTH and all(
        result["worst path CPU s"] <= MOST_PATH_SECONDS
        and result["clusters found"] == result["clusters planted"]
        and result["straggler named"]
        and result["counts exact"]
        for result in results
    )
    sys.exit(0 if passed else "a target was missed")


if __name__ == "__main__":
    main()
