"""Threads' totals by pair of sites, under the ids that all ranks share."""

import numpy as np

from onlinetrace.arrays import Array, join, mix, sum_by_key, table
from onlinetrace.model.records import EDGE
from onlinetrace.online.host import Host, site_pairs
from onlinetrace.online.stream_reader import StreamReader
from onlinetrace.online.windows.open_calls import OpenCall
from onlinetrace.structure import snapshot


def open_edges_of(host: Host, unfinished: dict[StreamReader, OpenCall]) -> Array:
    calls = {reader: call for reader, call in unfinished.items() if call.site is not None}
    rows = np.array(
        [(call.previous, call.site, 0, call.burst, call.call, 0) for call in calls.values()], EDGE
    )
    return edges_of(host, list(calls), list(rows[:, None])) if calls else np.zeros(0, snapshot.EDGE)


def edges_of(host: Host, readers: list[StreamReader], totals: list[Array]) -> Array:
    ranks, rows = [host.ranks[reader.rank] for reader in readers], join(totals)
    previous, site = site_pairs(ranks, totals)
    functions = [rank.functions[part["site"]] for rank, part in zip(ranks, totals, strict=True)]
    edges = table(
        snapshot.EDGE,
        key=mix(previous, site),
        previous=previous,
        site=site,
        function=np.concatenate(functions),
        count=rows["count"],
        bytes=rows["bytes"],
        burst=rows["burst_ticks"] * host.tick_length,
        call=rows["call_ticks"] * host.tick_length,
    )
    changed = rows["count"] | rows["bytes"] | rows["burst_ticks"] | rows["call_ticks"]
    return sum_by_key([edges[changed != 0]], snapshot.EDGE_LABELS)


def functions_of(host: Host, edges: Array) -> dict[int, str]:
    missing = set(edges["function"].tolist())
    names: dict[int, str] = {}
    for rank in host.ranks.values():
        if not missing:
            break
        keys = rank.functions.tolist()
        names |= {key: site.call for key, site in zip(keys, rank.sites, strict=True) if key in missing}
        missing -= names.keys()
    return names
