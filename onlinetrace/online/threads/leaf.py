"""A host's running sums of thread time. Times are seconds outside MPI, summed over threads and ranks."""

from typing import Any

import numpy as np

from onlinetrace.arrays import Array, sum_by_key, table
from onlinetrace.model import rank_sets
from onlinetrace.model.spans import PARALLEL_REGION, Teams
from onlinetrace.online import merging
from onlinetrace.online.host import Host
from onlinetrace.online.step import Step

# `time` is the main thread's. `unused` is that of the rank's threads that are not in the team, and `serial` theirs
# while the main thread runs the code before the region.
PARTS = ("time", "useful", "imbalance", "runtime", "unused", "serial")
_REGION = np.dtype([("key", "i8"), ("count", "i8"), *((name, "f8") for name in PARTS)])
_NO_TEAMS = Teams(0, np.zeros(0, PARALLEL_REGION), {})
_MOST_SENT = 512
BUSY = 0.1  # cores of a rank, from which its other threads are worth telling of


def sums(host: Host, serving: bytes) -> dict[str, Any] | None:
    host.now()
    left_out, second = rank_sets.unpack(serving), host.tick_length / 1e9
    ranks = [rank for number, rank in host.ranks.items() if not left_out >> number & 1]
    if not ranks:
        return None
    teams = [rank.source.parallel_regions() or _NO_TEAMS for rank in ranks]
    sizes, regions = (
        np.array([max(team.size, 1) for team in teams]),
        [_regions(team, second) for team in teams],
    )
    outside, elapsed = np.zeros((2, len(ranks)))
    for index, (rank, own) in enumerate(zip(ranks, regions, strict=True)):
        edges = rank.readers[0].totals()
        known = own["time"].sum() + own["serial"].sum() / max(sizes[index] - 1, 1)
        outside[index] = max(edges["burst_ticks"].sum() * second, known)
        elapsed[index] = outside[index] + edges["call_ticks"].sum() * second
    rows, beside = np.concatenate(regions), sum(team.beside for team in teams) * second
    return {
        "team": max(team.size for team in teams),
        "other": _other_threads(host, second),
        "threads": int(sizes.sum()),
        "outside": float(sizes @ outside),
        "useful": float(outside.sum() - rows["time"].sum() + rows["useful"].sum() + beside),
        "imbalance": float(rows["imbalance"].sum()),
        "runtime": float(rows["runtime"].sum()),
        "elapsed": float(elapsed.max()),
        "regions": _merge_regions([rows]),
        "texts": {key: text for team in teams for key, text in team.texts.items()},
    }


def _regions(team: Teams, second: float) -> Array:
    totals = team.regions[team.regions["count"] > 0]
    ticks = {name: totals[name] for name in ("time", "useful", "imbalance")} | {
        "runtime": totals["thread_ticks"] - totals["useful"] - totals["imbalance"],
        "unused": team.size * totals["time"] - totals["thread_ticks"],
        "serial": (team.size - 1) * totals["serial"],
    }
    times = {name: np.maximum(column, 0) * second for name, column in ticks.items()}
    return table(_REGION, key=totals["key"], count=totals["count"], **times)


def _other_threads(host: Host, second: float) -> dict[str, Any] | None:
    """Only the busiest rank's are looked at one by one."""
    busy = {
        number: rank.memory
        for number, rank in host.ranks.items()
        if rank.source.process
        and rank.memory.other_cpu > BUSY * max((host.ticks - rank.memory.init_ticks) * second, 1)
    }
    if not busy:
        return None
    busiest = max(busy.values(), key=lambda memory: memory.other_cpu)
    return {
        "ranks": rank_sets.pack(rank_sets.bits(busy)),
        "cpu_time": sum(memory.other_cpu for memory in busy.values()),
        "busiest": [busiest.other_cpu, busiest.rank, busiest.other_threads()],
    }


def _merge_regions(tables: list[Array]) -> Array:
    rows = sum_by_key(tables)
    return np.asarray(rows[np.argsort(-rows["time"] - rows["serial"])[:_MOST_SENT]])


SUM: Step[bytes, dict[str, Any]] = Step(
    "threads.sum",
    sums,
    merging.fields(
        **dict.fromkeys(("threads", "outside", "useful", "imbalance", "runtime"), sum),
        team=max,
        elapsed=max,
        regions=_merge_regions,
        texts=merging.by_key(merging.first),
        other=merging.fields(ranks=merging.ranks, cpu_time=sum, busiest=max),
    ),
)
