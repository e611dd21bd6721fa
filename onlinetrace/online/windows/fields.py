"""The totals, as fields of report.json and detail.json."""

import numpy as np

from onlinetrace.arrays import Array, look_up, ratio, sum_by_key, table
from onlinetrace.model.calls import call_info
from onlinetrace.model.detail import ClusterSums, Edge
from onlinetrace.model.texts import SiteId
from onlinetrace.model.work import CallTotals, Cluster
from onlinetrace.online.rank_table import RankTable
from onlinetrace.online.sites import Sites
from onlinetrace.structure.snapshot import Snapshot

CACHE_LINE = 64
MOST_LISTED = 200  # clusters

_CALLS = np.dtype([("key", "i8"), ("count", "i8"), ("bytes", "i8"), ("time", "f8")])


def calls(edges: Array, functions: dict[int, str]) -> dict[str, CallTotals]:
    """The calls that begin and end the run are no part of it, and an imported state is no call."""
    sums = sum_by_key(
        [table(_CALLS, key=edges["function"], count=edges["count"], bytes=edges["bytes"], time=edges["call"])]
    )
    return {
        functions[key]: CallTotals(count, time / 1e9, sent)
        for key, count, sent, time in sums[np.argsort(-sums["time"])].tolist()
        if (count or time) and call_info(functions[key]).pattern not in ("begin", "end")
        if call_info(functions[key]).family != "state"
    }


def edges(totals: Array) -> list[Edge]:
    """Largest first."""
    largest = totals[np.argsort(-(totals["burst"] + totals["call"]))]
    return [
        Edge(
            previous=SiteId(previous),
            site=SiteId(site),
            count=count,
            burst_time=burst / 1e9,
            call_time=call / 1e9,
            bytes=sent,
        )
        for _, previous, site, _, count, sent, burst, call in largest.tolist()
    ]


def cluster_sums(clusters: Array, most: int | None = None) -> list[ClusterSums]:
    """Largest first."""
    largest = clusters[np.argsort(-clusters["time"])[:most]][["key", "count", "time"]].tolist()
    return [ClusterSums(key, round(count), time / 1e9) for key, count, time in largest]


def clusters(total: Snapshot, sites: Sites, ranks: RankTable) -> list[Cluster]:
    largest = total.clusters[np.argsort(-total.clusters["time"])[:MOST_LISTED]]
    index = look_up(total.edges["key"], largest["edge"])
    entries = []
    for cluster, edge in zip(largest[index >= 0], total.edges[index[index >= 0]], strict=True):
        previous, site, time = SiteId(edge["previous"]), SiteId(edge["site"]), float(cluster["time"])
        # Each counter has its own time, so one that some ranks lack is the rate of those that have it.
        per_second = map(ratio, cluster["counters"].tolist(), (cluster["counted"] / 1e9).tolist())
        rates = dict(zip(ranks.counters, per_second, strict=False))
        instructions = rates.get("instructions")
        entry = Cluster(
            id=int(cluster["key"]),
            share=min(time / total.compute, 1.0),
            count=round(cluster["count"]),
            mean_duration=time / float(cluster["count"]) / 1e9,
            code=sites.between(previous, site),
            previous=previous,
            site=site,
            off_cpu=ratio(float(cluster["off_cpu"]), float(cluster["timed"])),
            ipc=ratio(instructions, rates.get("cycles")),
            mips=ratio(instructions, 1e6),
            misses_per_kinstr=ratio(rates.get("cache-misses"), (instructions or 0) / 1000),
            memory_bandwidth=ratio(rates.get(ranks.memory_counter or ""), 1 / CACHE_LINE),
            counters=rates,
        )
        entries.append(entry)
    return entries
