"""Runs whose true answers are known, read from the JSON that a run folder would hold."""

import itertools
import json
from typing import NamedTuple

import numpy as np

from onlinetrace.compare.run import Run
from onlinetrace.store import format1, layout


class Kernel(NamedTuple):
    """A burst, and the call after it."""

    duration: float
    call: str = "MPI_Allreduce"
    function: str = "main"
    wait: float = 1e-4


KERNELS = (Kernel(0.002), Kernel(0.005), Kernel(0.003, "MPI_Barrier"))
QUIET = {"cpu_wait": 0.005, "steal": 0.0, "other_traffic": 0.0, "traffic": 5e6, "stalls": 0.0}
_serial = itertools.count()


def slowed(kernels, index, factor):
    return [k._replace(duration=k.duration * factor) if i == index else k for i, k in enumerate(kernels)]


def context(network="kernel", **metrics):
    def summary(value):
        return dict.fromkeys(("mean", "p75", "p95", "p99", "max"), value) | {"variance": 0.0, "hosts": 1}

    known = {name: None if value is None else summary(value) for name, value in (QUIET | metrics).items()}
    return {"network": network, "metrics": known}


def drift(random, windows, deviation, memory):
    """A machine's slowness in each window, which remembers so much of the one before."""
    level, levels = random.normal(), []
    for _ in range(windows):
        level = memory * level + np.sqrt(1 - memory**2) * random.normal()
        levels.append(np.exp(deviation * level))
    return levels


def make(kernels=KERNELS, speeds=(1,) * 10, ranks=2, build=0, command=("./app",), steps=100, **report):
    """A window of `steps` iterations for each of `speeds`. Another `build` moves lines and site ids."""
    number = next(_serial)
    ids = [str(1000 + (i + build) % len(kernels)) for i in range(len(kernels))]
    sites = {}
    for i, kernel in enumerate(kernels):
        line = 10 * (i + 1 + build)
        where = {"file": f"/build{build}/app.c", "line": line, "function": kernel.function, "offset": line}
        sites[ids[i]] = {
            "call": kernel.call,
            "code": f"app.c:{line}",
            "module": "app",
            "caller": None,
            **where,
        }
    count, pace = steps * len(speeds) * ranks, float(np.mean(speeds))
    step = sum(kernel.duration + kernel.wait for kernel in kernels)
    windows, now = [], 0.0
    for speed in speeds:
        clusters = [
            {"id": i + 1, "count": steps * ranks, "time": steps * ranks * kernel.duration * speed}
            for i, kernel in enumerate(kernels)
        ]
        busy = sum(cluster["time"] for cluster in clusters)
        times = {"compute": busy, "mpi": steps * ranks * step * speed - busy, "clusters": clusters}
        windows.append({"start": now, "end": (now := now + steps * step * speed), **times})
    edges, clusters, calls, phases = [], [], {}, []
    for i, kernel in enumerate(kernels):
        around = {"previous": ids[i - 1], "site": ids[i], "count": count}
        burst, wait, code = kernel.duration * pace, kernel.wait * pace, sites[ids[i]]["code"]
        edges.append(around | {"burst_time": count * burst, "call_time": count * wait, "bytes": 8 * count})
        clusters.append(
            around | {"id": i + 1, "share": kernel.duration / step, "mean_duration": burst, "code": [code]}
        )
        timing = {"weight": count / ranks, "mean_duration": burst + wait}
        phases.append({"id": i + 1, "code": code, "previous": None, "site": ids[i], **timing})
        total = calls.setdefault(kernel.call, {"count": 0, "time": 0, "bytes_sent": 0})
        for name, amount in (("count", count), ("time", count * wait), ("bytes_sent", 8 * count)):
            total[name] += amount
    compute = sum(edge["burst_time"] for edge in edges)
    fields = {
        "format": 1,
        "state": "finished",
        "ranks": ranks,
        "hosts": 1,
        "missing_ranks": 0,
        "elapsed": now,
        "updated": "2026-01-01T00:00:00+00:00",
        "job": {"command": list(command), "started": f"2026-01-01T00:00:00.{number:06}+00:00"},
        "calls": calls,
        "compute_time": compute,
        "load": {"mean": compute / ranks, "max": compute / ranks, "slowest": 0, "elapsed": now},
        "efficiency": {"parallel": compute / ranks / now},
        "clusters": clusters,
        "phases": phases,
        "stages": [],
        "regions": [],
        "context": context(),
        "warnings": [],
    }
    detail = {"windows": windows, "edges": edges, "behaviours": [], "traffic": None}
    readers = {format1.read_report: fields | report, format1.read_detail: detail, format1.read_sites: sites}
    return Run(f"run-{number}", *(read(json.dumps(content).encode()) for read, content in readers.items()))


def history(count=24, seed=0, shuffled=False):
    """Repeats of two programs, which other traffic slows by up to 30% and 80%."""
    random = np.random.default_rng(seed)
    loads = np.linspace(0, 1, count)
    causes = random.permutation(loads) if shuffled else loads
    return [
        congested(load, i % 2, cause + random.normal(0, 0.03), steal=random.uniform(0, 0.02))
        for i, (load, cause) in enumerate(zip(loads, causes, strict=True))
    ]


def congested(load, program=0, cause=None, **metrics):
    """The traffic is too light for the fixed limits of fairness: only a model can know its effect."""
    speed = (1 + (0.3, 0.8)[program] * (load if cause is None else cause)) * (1, 3)[program]
    around = context(other_traffic=1e5 * load, injection=1e6 / speed, **metrics)
    return make(speeds=[speed] * 5, command=[f"./app{program}"], hosts=2, context=around)


def write(run, folder):
    folder.mkdir(parents=True)
    files = {layout.REPORT: run.report, layout.DETAIL: run.detail, layout.SITES: run.sites}
    for name, value in (files | {layout.MANIFEST: {"regions": [], "chunks": {}}}).items():
        (folder / name).write_bytes(format1.encoded(value))
    return folder
