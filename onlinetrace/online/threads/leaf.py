"""A host's running sums of thread time. Times are seconds outside MPI, summed over threads and ranks."""

from typing import Annotated, TypedDict

import numpy as np

from onlinetrace.arrays import Array, sum_by_key, table
from onlinetrace.model import rank_sets
from onlinetrace.model.spans import PARALLEL_REGION, Teams
from onlinetrace.online import merging
from onlinetrace.online.host import Host
from onlinetrace.online.step import Step

# `time` is the main thread's. `unused` is that of the rank's threads that are not in the team, and `serial` theirs
# while the main thread runs the code before the region. The order is that of `work.ParallelRegion`.
_PARTS = ("time", "useful", "imbalance", "runtime", "unused", "serial")
_REGION = np.dtype([("key", "i8"), ("count", "i8"), *((name, "f8") for name in _PARTS)])
_NO_TEAMS = Teams(0, np.zeros(0, PARALLEL_REGION), {})
_MOST_SENT = 512


def _merge_regions(tables: list[Array]) -> Array:
    rows = sum_by_key(tables)
    return np.asarray(rows[np.argsort(-rows["time"] - rows["serial"])[:_MOST_SENT]])


class BusyRank(TypedDict):
    cpu_time: float
    threads: list[tuple[str, float]]  # each one's name and CPU time


class OtherSums(TypedDict):
    """Of the ranks whose other threads are busy: those that are neither the main one nor OpenMP's."""

    ranks: Annotated[bytes, merging.ranks]
    cpu_time: Annotated[float, sum]
    busiest: Annotated[BusyRank, merging.largest("cpu_time")]


class ThreadSums(TypedDict):
    team: Annotated[int, max]  # the size of the largest, or 0 without OpenMP
    threads: Annotated[int, sum]
    elapsed: Annotated[float, max]
    outside: Annotated[float, sum]  # all threads' time while their main thread is not in MPI
    useful: Annotated[float, sum]
    imbalance: Annotated[float, sum]
    runtime: Annotated[float, sum]
    regions: Annotated[Array, _merge_regions]
    texts: Annotated[dict[int, str], merging.by_key(merging.first)]
    other: OtherSums | None


def sums(host: Host, serving: bytes) -> ThreadSums | None:
    host.now()
    left_out, second = rank_sets.unpack(serving), host.tick_length / 1e9
    ranks = [rank for number, rank in host.ranks.items() if not left_out >> number & 1]
    if not ranks:
        return None
    teams = [rank.source.parallel_regions() or _NO_TEAMS for rank in ranks]
    sizes = np.array([max(team.size, 1) for team in teams])
    regions = [_regions(team, second) for team in teams]
    outside, elapsed = np.zeros((2, len(ranks)))
    for index, (rank, rows) in enumerate(zip(ranks, regions, strict=True)):
        edges = rank.readers[0].totals()
        known = rows["time"].sum() + rows["serial"].sum() / max(sizes[index] - 1, 1)
        outside[index] = max(edges["burst_ticks"].sum() * second, known)
        elapsed[index] = outside[index] + edges["call_ticks"].sum() * second
    rows, beside = np.concatenate(regions), sum(team.beside for team in teams) * second
    return {
        "team": max(team.size for team in teams),
        "other": _other_threads(host),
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


def _other_threads(host: Host) -> OtherSums | None:
    """Only the busiest rank's are looked at one by one."""
    busy = [memory for memory in host.memories.values() if memory.other_cpu > host.busy_from(memory)]
    if not busy:
        return None
    busiest = max(busy, key=lambda memory: memory.other_cpu)
    return {
        "ranks": rank_sets.pack(rank_sets.bits(memory.rank for memory in busy)),
        "cpu_time": sum(memory.other_cpu for memory in busy),
        "busiest": {"cpu_time": busiest.other_cpu, "threads": busiest.other_threads()},
    }


SUM: Step[bytes, ThreadSums] = Step("threads.sum", sums, merging.of(ThreadSums))
