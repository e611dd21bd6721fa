"""A host's running sums: its ranks' times and traffic, and what we cost."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from onlinetrace.arrays import Array, sum_by_key, table
from onlinetrace.model import rank_sets
from onlinetrace.online import merging
from onlinetrace.online.host import Host
from onlinetrace.online.step import Step
from onlinetrace.online.windows import edge_loads
from onlinetrace.online.windows.rank_times import MERGE_SUMMARIES, TIMES, RankTimes, ranks_per_bin, summary

TRAFFIC_BINS = 64
_TRAFFIC = np.dtype([("key", "i4"), ("bytes", "i8")])


def own_memory() -> int:
    """This process's resident bytes, without the ranks' buffers that it has mapped."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return sum(int(status[name].split()[0]) for name in ("RssAnon", "RssFile")) * 1024


class LoadLeaf:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._pinned: dict[int, dict[int, Array]] = {}

    def load(self, params: dict[str, Any]) -> dict[str, Any] | None:
        """The ranks' times in the whole run and in each span of windows, and what is summed over the run.

        A span that ends with None goes on. The times after the windows in `keep` are not forgotten.
        The times are those of the ranks that are not `serving`.
        """
        host, spans = self._host, params["spans"]
        known = host.part(RankTimes)
        if not known.times:
            return None
        marks = self._pinned | dict(known.after)
        self._pinned = {window: marks[window] for window in params["keep"] if window in marks}
        ranks, serving = np.array(list(known.times)), rank_sets.unpack(params["serving"])
        counted = np.array([not serving >> rank & 1 for rank in known.times])
        times = np.array([own + known.unfinished.get(rank, 0) for rank, own in known.times.items()])

        def after(window: int | None) -> Array:
            if window is None:
                return times
            mark = marks.get(max((number for number in marks if number <= window), default=-1), {})
            return np.array([mark.get(rank, np.zeros(len(TIMES))) for rank in known.times])

        sources = [rank.source for rank in host.ranks.values()]
        processes = [source.process for source in sources if source.process]
        memory = own_memory() + sum(process.resident_bytes() for process in processes) if processes else None
        return {
            "loads": {
                index: summary(ranks, part, counted)
                for index, part in enumerate(
                    [times, *(after(last) - after(first - 1) for first, last in spans)]
                )
            },
            "edges": edge_loads.of_ranks(host, ranks[counted].tolist())
            if params["edges"] and counted.any()
            else None,
            "traffic": self._traffic(),
            "notes": {code: True for source in sources for code in source.notes()},
            "recorder_time": sum(process.recorder_seconds() for process in processes) if processes else None,
            "cpu_time": time.process_time() if processes else None,
            "memory": memory,
            "root_memory": memory if 0 in host.ranks else None,
        }

    def _traffic(self) -> Array:
        width = ranks_per_bin(self._host.job.size, TRAFFIC_BINS)
        sent = {number: rank.source.peer_bytes() for number, rank in self._host.ranks.items()}
        keys = [number // width * TRAFFIC_BINS + peers // width for number, (peers, _) in sent.items()]
        sizes = np.concatenate([sizes for _, sizes in sent.values()])
        return sum_by_key([table(_TRAFFIC, key=np.concatenate(keys), bytes=sizes)])


LOAD: Step[dict[str, Any], dict[str, Any]] = Step(
    "load.load",
    lambda host, params: host.part(LoadLeaf).load(params),
    merging.fields(
        loads=merging.by_key(MERGE_SUMMARIES),
        edges=edge_loads.merge,
        traffic=merging.tables(),
        notes=merging.by_key(merging.first),
        recorder_time=sum,
        cpu_time=sum,
        memory=max,
        root_memory=max,
    ),
)
