"""For each pair of sites: the ranks' time there, and that of the rank which computes there longest."""

import numpy as np

from onlinetrace.arrays import Array, join, look_up, mix, sum_by_key, table
from onlinetrace.model.detail import EdgeLoad, SlowestAtEdge
from onlinetrace.model.texts import SiteId
from onlinetrace.online.host import Host, site_pairs
from onlinetrace.online.windows.rank_times import RankTimes, useful_ticks

_MOST_LISTED = 200
_TIMES = ("burst_time", "call_time", "preempted", "blocked", "io")
_LABELS = ("previous", "site", "slowest", "its_times")
_EDGE_LOAD = np.dtype(
    [(name, "i8") for name in ("key", "previous", "site")]
    + [("ranks", "i4"), ("slowest", "i4"), ("times", "f4", len(_TIMES)), ("its_times", "f4", len(_TIMES))]
)


def of_ranks(host: Host, numbers: list[int]) -> Array:
    """Of the threads that initialised MPI, up to the last window."""
    ranks = [host.ranks[number] for number in numbers]
    parts = [rank.readers[0].taken for rank in ranks]
    rows, number = join(parts), np.repeat(numbers, list(map(len, parts)))
    previous, site = site_pairs(ranks, parts)
    useful = np.concatenate([useful_ticks(host, *pair) for pair in zip(ranks, parts, strict=True)])
    key, off_cpu = mix(previous, site)[: len(site)], host.part(RankTimes).off_cpu
    at = look_up(off_cpu["key"], mix(key, number)[: len(key)])
    times = np.column_stack(
        [useful * host.tick_length, rows["call_ticks"] * host.tick_length]
        + [np.append(off_cpu[name], 0)[at] for name in _TIMES[2:]]
    )
    columns = {"previous": previous, "site": site, "slowest": number, "times": times, "its_times": times}
    return merge([table(_EDGE_LOAD, key=key, ranks=1, **columns)])


def merge(tables: list[Array]) -> Array:
    rows = np.concatenate(tables)
    return sum_by_key([rows[np.argsort(-rows["its_times"][:, 0])]], _LABELS)


def entries(rows: Array, ranks: int) -> list[EdgeLoad]:
    """Those where the ranks differ most, or are blocked or in I/O longest."""
    notable = ranks * rows["its_times"][:, 0] - rows["times"][:, 0] + rows["times"][:, 3:].max(axis=1)
    return [
        EdgeLoad(
            previous=SiteId(row["previous"]),
            site=SiteId(row["site"]),
            ranks=int(row["ranks"]),
            slowest=SlowestAtEdge(rank=int(row["slowest"]), **_seconds(row["its_times"])),
            **_seconds(row["times"]),
        )
        for row in rows[np.argsort(-notable)[:_MOST_LISTED]]
    ]


def _seconds(times: Array) -> dict[str, float]:
    return {name: round(time) / 1e9 for name, time in zip(_TIMES, times.tolist(), strict=True)}
