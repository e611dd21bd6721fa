"""Turns what the Observer knows into the fields of report.json and detail.json."""

import numpy as np

from onlinetrace.analyses.history import cluster_totals
from onlinetrace.analyses.load_leaf import TRAFFIC_BINS, ranks_per_bin
from onlinetrace.analyses.observer import Observer
from onlinetrace.arrays import Array, look_up
from onlinetrace.store.layout import Json
from onlinetrace.structure.stages import Stage

CACHE_LINE = 64
MOST_CLUSTERS = 200
MOST_EDGES = 2000
_BOUNDS = ("MPI_Init", "MPI_Init_thread", "MPI_Session_init", "MPI_Finalize", "MPI_Session_finalize")
_MINOR_STAGE = 0.1


def report_fields(observer: Observer) -> Json:
    total, sites, stages = observer.windows.total, observer.sites, observer.stages
    calls = {
        sites.function(key): {"count": count, "time": time / 1e9, "bytes_sent": sent}
        for key, count, sent, time in sorted(observer.windows.calls().tolist(), key=lambda call: -call[3])
    }
    needs = stages.current.needs if stages.current else stages.needs
    return {
        "budget": observer.ledger.budget,
        "trace_bytes": sum(region["bytes"] for region in observer.ledger.manifest["regions"]),
        "calls": {name: call for name, call in calls.items() if call["count"] and name not in _BOUNDS},
        "compute_time": total.compute / 1e9 if total else None,
        "metrics": observer.windows.metrics,
        "clusters": _clusters(observer),
        "load": _load(observer.loads.get(None)),
        "stages": [_stage(observer, stage) for stage in stages.stages],
        "stability": {
            "tolerance": needs.tolerance,
            "coverage": needs.coverage,
            "in_a_row": needs.in_a_row,
            "relaxed": needs.relaxed,
        },
        "regions": observer.ledger.manifest["regions"],
    }


def detail_fields(observer: Observer) -> Json:
    """All but `windows`."""
    total, size = observer.windows.total, observer.roster.size
    width = ranks_per_bin(size, TRAFFIC_BINS)
    bins, traffic = ranks_per_bin(size, width), np.zeros(TRAFFIC_BINS**2, np.int64)
    if observer.sums:
        traffic[observer.sums["traffic"]["key"]] = observer.sums["traffic"]["bytes"]
    return {
        "scatter_axes": observer.windows.scatter_axes,
        "ranks_per_bin": observer.history.ranks_per_bin,
        "traffic": {
            "ranks_per_bin": width,
            "bytes": traffic.reshape(TRAFFIC_BINS, -1)[:bins, :bins].tolist(),
        },
        "edges": _edges(total.edges) if total else [],
        "behaviours": [
            {
                "id": behaviour.id,
                "time": behaviour.time / 1e9,
                "edges": _edges(behaviour.total.edges),
                "clusters": cluster_totals(behaviour.total.clusters),
            }
            for behaviour in observer.stages.behaviours
        ],
    }


def role(stages: list[Stage], stage: Stage, ended: bool) -> str:
    """A short stage at either end, whose behaviour is seen nowhere else, is not the job's main work."""
    span = stages[-1].end - stages[0].start
    alone = sum(other.behaviour is stage.behaviour for other in stages) == 1
    if alone and stage.end - stages[0].start < _MINOR_STAGE * span:
        return "start-up"
    return (
        "shut-down" if alone and ended and stages[-1].end - stage.start < _MINOR_STAGE / 2 * span else "main"
    )


def _edges(edges: Array) -> list[Json]:
    largest = edges[np.argsort(-(edges["burst"] + edges["call"]))[:MOST_EDGES]]
    return [
        {
            "previous": str(previous),
            "site": str(site),
            "count": count,
            "burst_time": burst / 1e9,
            "call_time": call / 1e9,
            "bytes": sent,
        }
        for _, previous, site, _, count, sent, burst, call in largest.tolist()
    ]


def _clusters(observer: Observer) -> list[Json]:
    total = observer.windows.total
    if not total:
        return []
    clusters = total.clusters[np.argsort(-total.clusters["time"])[:MOST_CLUSTERS]]
    index = look_up(total.edges["key"], clusters["edge"])
    entries = []
    for cluster, edge in zip(clusters[index >= 0], total.edges[index[index >= 0]], strict=True):
        previous, site, time = int(edge["previous"]), int(edge["site"]), float(cluster["time"])
        counts = dict(zip(observer.roster.counters, cluster["counters"].tolist(), strict=False))
        instructions, misses = counts.get("instructions"), counts.get("cache-misses")
        counted = float(cluster["counted"]) / 1e9
        entries.append(
            {
                "id": int(cluster["key"]),
                "share": min(time / total.compute, 1.0),
                "count": round(cluster["count"]),
                "mean_duration": time / float(cluster["count"]) / 1e9,
                "code": observer.sites.between(previous, site),
                "previous": str(previous),
                "site": str(site),
                "off_cpu": _ratio(float(cluster["off_cpu"]), float(cluster["timed"])),
                "ipc": _ratio(instructions, counts.get("cycles")),
                "mips": _ratio(instructions, counted * 1e6),
                "misses_per_kinstr": _ratio(misses, (instructions or 0) / 1000),
                "memory_bandwidth": _ratio(misses, counted / CACHE_LINE),
                "counters": {name: _ratio(count, counted) for name, count in counts.items()},
            }
        )
    return entries


def _ratio(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole else None


def _load(load: Json | None) -> Json | None:
    if not load or not load["elapsed"]:
        return None
    _, rank, share, slept = load["most_off_cpu"]
    return {
        "mean": load["useful"] / load["ranks"] / 1e9,
        "max": load["slowest"][0] / 1e9,
        "slowest": load["slowest"][1],
        "elapsed": load["elapsed"] / 1e9,
        "off_cpu": _ratio(load["off_cpu"], load["timed"]),
        "most_off_cpu": {"rank": rank, "share": share, "slept": slept} if load["timed"] else None,
    }


def _stage(observer: Observer, stage: Stage) -> Json:
    rhythm, seconds = observer.rhythms.get(stage), observer.roster.seconds
    change = (
        stage.change.describe(observer.sites.function, observer.windows.metrics[0]) if stage.change else []
    )
    if stage.speed_only:
        change = [*change, "only the speed changed, and nothing shows that the work did"]
    return {
        "start": seconds(stage.start),
        "end": seconds(stage.end),
        "behaviour": stage.behaviour.id,
        "change": change,
        "speed_only": stage.speed_only,
        "role": role(observer.stages.stages, stage, not observer.roster.sets["running"]),
        "iteration_time": rhythm.mean_seconds if rhythm else None,
        "load": _load(observer.loads.get(stage)),
    }
