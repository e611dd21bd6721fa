"""What a host's ranks have sent to other hosts, as far as the recorder knows."""

import math
from collections.abc import Mapping
from functools import cache

import numpy as np

from onlinetrace.model.calls import call_info
from onlinetrace.online.context.counters import Reading
from onlinetrace.sources.live.rank import RankMemory


@cache
def _most_copies(call: str, ranks: int) -> float:
    """The recorder sees only a collective's buffer. The usual algorithms send it at most so often."""
    rounds = math.ceil(math.log2(ranks))
    info = call_info(call)
    if info.role != "collective":
        return 1 if info.role == "io" else 0
    if info.gathers or (info.pattern == "from_root" and not info.splits):
        return ranks - 1
    if info.pattern == "all_to_all" and info.operation == "Alltoall":
        return max(1 - 1 / ranks, rounds / 2)
    return rounds


class JobBytes:
    def __init__(self) -> None:
        self._copies: dict[int, list[float]] = {}  # by rank and site

    def read(self, ranks: Mapping[int, RankMemory]) -> Reading:
        """`injected` is exact, for messages. `unseen` is the most that collectives and MPI-IO can add."""
        injected, unseen = 0, sum(map(self._unseen, ranks.keys(), ranks.values()))
        if ranks:
            peers, sizes = map(
                np.concatenate, zip(*(rank.peer_bytes() for rank in ranks.values()), strict=True)
            )
            injected = int(sizes[~np.isin(peers, list(ranks))].sum())
        # When a rank joins, what is off the host changes, and the interval must not count.
        source = f"{len(ranks)} ranks"
        return {"injected": {source: injected}, "unseen": {source: unseen}}

    def _unseen(self, rank: int, memory: RankMemory) -> float:
        tables = [thread.edges() for thread in memory.threads()]
        copies = self._copies.setdefault(rank, [])
        copies += [_most_copies(site.call, memory.size) for site in memory.sites(len(copies))]
        return sum(float(edges["bytes"] @ np.take(copies, edges["site"])) for edges in tables)
