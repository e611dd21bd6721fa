"""A host's running sums for each rank: useful time, time off the CPU, traffic, and what we cost."""

import time
from collections import deque
from pathlib import Path
from typing import Any

import numpy as np

from onlinetrace.analyses import merging
from onlinetrace.analyses.host import Host
from onlinetrace.analyses.tape import Tape
from onlinetrace.arrays import Array, Columns, sum_by_key, table
from onlinetrace.insight.polls import is_spinning

LOAD_BINS = 256
TRAFFIC_BINS = 64
_WINDOWS_REMEMBERED = 256

_TRAFFIC = np.dtype([("key", "i4"), ("bytes", "i8")])
_LOAD = np.dtype([("key", "i2"), ("useful", "f4"), ("busy", "f4")])
_RANK_TIMES = ("useful", "busy", "timed", "off_cpu", "slept")


def ranks_per_bin(size: int, bins: int) -> int:
    return -(-size // bins)


def own_memory() -> int:
    """This process's resident bytes, without the ranks' buffers that it has mapped."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return sum(int(status[name].split()[0]) for name in ("RssAnon", "RssFile")) * 1024


class LoadLeaf:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._times: dict[int, Array] = {}  # each rank's _RANK_TIMES so far
        self._marks: deque[tuple[int, dict[int, Array]]] = deque(maxlen=_WINDOWS_REMEMBERED)
        self._pinned: dict[int, dict[int, Array]] = {}

    def load(self, params: dict[str, Any]) -> dict[str, Any] | None:
        """The ranks' times in the whole run and in each span of windows, and what is summed over the run."""
        host, spans = self._host, params["spans"]
        if not self._times:
            return None
        marks = self._pinned | dict(self._marks)
        self._pinned = {first - 1: marks[first - 1] for first in params["keep"] if first - 1 in marks}
        ranks, times = np.array(list(self._times)), np.array(list(self._times.values()))

        def after(window: int) -> Array:
            mark = marks.get(max((number for number in marks if number <= window), default=-1), {})
            return np.array([mark.get(rank, np.zeros(len(_RANK_TIMES))) for rank in self._times])

        memories = [rank.memory for rank in host.ranks.values()]
        memory = own_memory() + sum(memory.resident_bytes() for memory in memories)
        return {
            "loads": {
                index: _summarise(ranks, part)
                for index, part in enumerate(
                    [times, *(after(last) - after(first - 1) for first, last in spans)]
                )
            },
            "traffic": self._traffic(),
            "notes": {code: text for memory in memories for code, text in memory.notes().items()},
            "recorder_time": sum(memory.recorder_seconds() for memory in memories),
            "cpu_time": time.process_time(),
            "memory": memory,
            "root_memory": memory if 0 in host.ranks else None,
        }

    def note(self, window: int, tapes: list[Tape], totals: list[Array], bursts: Columns) -> Array:
        host = self._host
        timed = bursts["wall"] * (bursts["cpu"] >= 0)
        off_cpu = np.maximum(timed - np.maximum(bursts["cpu"], 0), 0)
        sums = [
            np.bincount(bursts["tape"], part, len(tapes))
            for part in (timed, off_cpu, off_cpu * bursts["slept"])
        ]
        self._times = dict(self._times)
        for index, (tape, change) in enumerate(zip(tapes, totals, strict=True)):
            if tape.thread == 0:
                rank = host.ranks[tape.rank]
                between = change["burst_ticks"] * host.tick_length
                polling = rank.polls[change["previous"]] & rank.polls[change["site"]]
                rank.useful = float(between[~(polling & is_spinning(between / 1e9, change["count"]))].sum())
                rank.busy = float(between.sum() + change["call_ticks"].sum() * host.tick_length)
                times = np.array([rank.useful, rank.busy, *(part[index] for part in sums)])
                self._times[tape.rank] = self._times.get(tape.rank, 0) + times
        self._marks.append((window, self._times))
        load = table(
            _LOAD,
            key=np.array(list(host.ranks)) // ranks_per_bin(host.job.size, LOAD_BINS),
            useful=[rank.useful for rank in host.ranks.values()],
            busy=[rank.busy for rank in host.ranks.values()],
        )
        return sum_by_key([load])

    def _traffic(self) -> Array:
        width = ranks_per_bin(self._host.job.size, TRAFFIC_BINS)
        sent = {number: rank.memory.peer_bytes() for number, rank in self._host.ranks.items()}
        keys = [number // width * TRAFFIC_BINS + peers // width for number, (peers, _) in sent.items()]
        sizes = np.concatenate([sizes for _, sizes in sent.values()])
        return sum_by_key([table(_TRAFFIC, key=np.concatenate(keys), bytes=sizes)])


def _summarise(ranks: Array, times: Array) -> dict[str, Any]:
    useful, busy, timed, off_cpu, slept = times.T
    share = off_cpu / np.maximum(timed, 1)
    slowest, idlest = int(useful.argmax()), int(off_cpu.argmax())
    return {
        "ranks": len(ranks),
        "useful": float(useful.sum()),
        "slowest": [float(useful[slowest]), int(ranks[slowest])],
        "elapsed": float(busy.max()),
        "timed": float(timed.sum()),
        "off_cpu": float(off_cpu.sum()),
        "most_off_cpu": [
            float(off_cpu[idlest]),
            int(ranks[idlest]),
            float(share[idlest]),
            float(slept[idlest] / max(timed[idlest], 1)),
        ],
    }


_LOADS = merging.fields(
    ranks=sum, useful=sum, slowest=max, elapsed=max, timed=sum, off_cpu=sum, most_off_cpu=max
)
MERGES = {
    "load": merging.fields(
        loads=merging.by_key(_LOADS),
        traffic=merging.tables(),
        notes=merging.by_key(merging.first),
        recorder_time=sum,
        cpu_time=sum,
        memory=max,
        root_memory=max,
    ),
}
