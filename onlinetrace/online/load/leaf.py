"""A host's running sums: its ranks' times and traffic, and what we cost."""

import time
from pathlib import Path
from typing import Annotated, TypedDict

import numpy as np

from onlinetrace.arrays import Array, sum_by_key, table
from onlinetrace.model import rank_sets
from onlinetrace.online import merging
from onlinetrace.online.host import Host
from onlinetrace.online.step import Step
from onlinetrace.online.windows import edge_loads
from onlinetrace.online.windows.rank_times import TIMES, LoadSums, RankTimes, load_sums, ranks_per_bin

TRAFFIC_BINS = 64
_TRAFFIC = np.dtype([("key", "i4"), ("bytes", "i8")])


# The first and last of some windows, by number. One that ends with None goes on.
WindowSpan = tuple[int, int | None]


class LoadRequest(TypedDict):
    spans: list[WindowSpan]
    keep: list[int]  # windows, the times after which are not to be forgotten
    with_edges: bool
    serving: bytes  # the ranks that are left out of the loads


class HostCosts(TypedDict):
    recorder_time: Annotated[float, sum]
    cpu_time: Annotated[float, sum]
    memory: Annotated[int, max]
    root_memory: Annotated[int, max]  # on the front-end's host


class HostSums(TypedDict):
    # 0 is the whole run, and the request's spans follow.
    loads: Annotated[dict[int, LoadSums], merging.by_key(merging.of(LoadSums))]
    edges: Annotated[Array | None, edge_loads.merge]
    traffic: Annotated[Array, merging.tables()]
    messages: Annotated[Array, sum]  # how many were sent, by class of size
    notes: Annotated[dict[str, bool], merging.by_key(merging.first)]  # the codes of the recorder's notices
    cost: HostCosts | None  # None for a recording


def own_memory() -> int:
    """This process's resident bytes, without the ranks' buffers that it has mapped."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return sum(int(status[name].split()[0]) for name in ("RssAnon", "RssFile")) * 1024


class LoadLeaf:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._pinned: dict[int, dict[int, Array]] = {}

    def load(self, params: LoadRequest) -> HostSums | None:
        host, spans = self._host, params["spans"]
        known = host.part(RankTimes)
        if not known.times:
            return None
        marks = self._pinned | dict(known.after)
        self._pinned = {window: marks[window] for window in params["keep"] if window in marks}
        ranks, serving = np.array(list(known.times)), rank_sets.unpack(params["serving"])
        counted = np.array([not serving >> rank & 1 for rank in known.times])
        times = np.array([ended + known.unfinished.get(rank, 0) for rank, ended in known.times.items()])

        def after(window: int | None) -> Array:
            if window is None:
                return times
            mark = marks.get(max((number for number in marks if number <= window), default=-1), {})
            return np.array([mark.get(rank, np.zeros(len(TIMES))) for rank in known.times])

        stretches = [times, *(after(last) - after(first - 1) for first, last in spans)]
        has_edges = params["with_edges"] and counted.any()
        return HostSums(
            loads={index: load_sums(ranks, stretch, counted) for index, stretch in enumerate(stretches)},
            edges=edge_loads.of_ranks(host, ranks[counted].tolist()) if has_edges else None,
            traffic=self._traffic(),
            messages=np.sum([rank.source.message_counts() for rank in host.ranks.values()], axis=0),
            notes={code: True for rank in host.ranks.values() for code in rank.source.notes()},
            cost=self._cost() if host.memories else None,
        )

    def _cost(self) -> HostCosts:
        memories = self._host.memories
        resident = own_memory() + sum(memory.resident_bytes() for memory in memories.values())
        return HostCosts(
            recorder_time=sum(memory.recorder_seconds() for memory in memories.values()),
            cpu_time=time.process_time(),
            memory=resident,
            root_memory=resident if 0 in memories else 0,
        )

    def _traffic(self) -> Array:
        width = ranks_per_bin(self._host.job.size, TRAFFIC_BINS)
        sent = {number: rank.source.peer_bytes() for number, rank in self._host.ranks.items()}
        keys = [number // width * TRAFFIC_BINS + peers // width for number, (peers, _) in sent.items()]
        sizes = np.concatenate([sizes for _, sizes in sent.values()])
        return sum_by_key([table(_TRAFFIC, key=np.concatenate(keys), bytes=sizes)])


LOAD: Step[LoadRequest, HostSums] = Step(
    "load.load", lambda host, params: host.part(LoadLeaf).load(params), merging.of(HostSums)
)
