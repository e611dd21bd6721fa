"""Each rank's useful time, time off the CPU and time in I/O, summed window by window."""

from collections import deque
from typing import Any

import numpy as np

from onlinetrace.arrays import Array, Columns, mix, sum_by_key, table
from onlinetrace.model.old_report import Json
from onlinetrace.model.polls import is_spinning
from onlinetrace.online import merging
from onlinetrace.online.host import Host, Rank
from onlinetrace.online.stream_reader import StreamReader
from onlinetrace.online.windows.open_calls import Open

LOAD_BINS = 256
_WINDOWS_REMEMBERED = 256
_LOAD = np.dtype([("key", "i2"), ("useful", "f4"), ("busy", "f4")])
_OFF_CPU = np.dtype([("key", "i8"), ("preempted", "f8"), ("blocked", "f8"), ("io", "f8")])
_LEAST_OFF_CPU = 2000  # nanoseconds; less is the gap between reading the two clocks
_LEAST_METERED = 0.01  # of the bursts' time; less says nothing of the rest
TIMES = ("useful", "busy", "timed", "off_cpu", "slept", "io")


def ranks_per_bin(size: int, bins: int) -> int:
    return -(-size // bins)


def useful_ticks(host: Host, rank: Rank, totals: Array) -> Array:
    """The bursts of each of a thread's totals, unless they are only the loop around failed polls."""
    polling = rank.polls[totals["previous"]] & rank.polls[totals["site"]]
    spinning = polling & is_spinning(totals["burst_ticks"] * host.tick_length / 1e9, totals["count"])
    return np.asarray(totals["burst_ticks"] * ~spinning)


class RankTimes:
    def __init__(self, host: Host) -> None:
        self.times: dict[int, Array] = {}  # each rank's TIMES so far
        self.after: deque[tuple[int, dict[int, Array]]] = deque(maxlen=_WINDOWS_REMEMBERED)  # each window
        self.unfinished: dict[int, Array] = {}  # what `times` lack of the bursts and calls that go on
        self.off_cpu = np.zeros(0, _OFF_CPU)  # so far, by `mix(edge, rank)`
        self._host = host

    def note(
        self,
        window: int,
        readers: list[StreamReader],
        totals: list[Array],
        bursts: Columns,
        unfinished: dict[StreamReader, Open],
    ) -> Array:
        host = self._host
        main = np.array([reader.thread == 0 for reader in readers])[bursts["reader"]]
        metered = bursts["weight"] * (main & (bursts["cpu"] >= 0))
        timed, off_cpu = bursts["wall"] * metered, np.maximum(bursts["wall"] - bursts["cpu"], 0) * metered
        blocked = off_cpu * bursts["slept"]
        io = bursts["io"] * bursts["weight"] * main
        self._add_off_cpu(bursts, off_cpu - blocked, blocked, io)
        sums = [np.bincount(bursts["reader"], part, len(readers)) for part in (timed, off_cpu, blocked, io)]
        self.times, latest = dict(self.times), {}
        for index, (reader, change) in enumerate(zip(readers, totals, strict=True)):
            if reader.thread == 0:
                useful = useful_ticks(host, host.ranks[reader.rank], change).sum() * host.tick_length
                busy = (change["burst_ticks"].sum() + change["call_ticks"].sum()) * host.tick_length
                times = latest[reader.rank] = np.array([useful, busy, *(part[index] for part in sums)])
                self.times[reader.rank] = self.times.get(reader.rank, 0) + times
        self.after.append((window, self.times))
        self.unfinished = {
            reader.rank: np.array([each.burst, each.burst + each.call, 0, 0, 0, 0]) * host.tick_length
            for reader, each in unfinished.items()
            if reader.thread == 0
        }
        load = table(
            _LOAD,
            key=np.array(list(latest)) // ranks_per_bin(host.job.size, LOAD_BINS),
            useful=[times[0] for times in latest.values()],
            busy=[times[1] for times in latest.values()],
        )
        return sum_by_key([load])

    def _add_off_cpu(self, bursts: Columns, preempted: Array, blocked: Array, io: Array) -> None:
        rows = np.flatnonzero(preempted + blocked + io > _LEAST_OFF_CPU)
        key = mix(bursts["edge"][rows], bursts["rank"][rows])[: len(rows)]
        new = table(_OFF_CPU, key=key, preempted=preempted[rows], blocked=blocked[rows], io=io[rows])
        self.off_cpu = sum_by_key([self.off_cpu, new])


def summary(ranks: Array, times: Array, counted: Array | None = None) -> dict[str, Any]:
    """Of ranks' TIMES. One that is not `counted` only says how long the run is."""
    counted = np.ones(len(ranks), bool) if counted is None else counted
    (useful, _, timed, off_cpu, slept, io), busy = times.T * counted, times[:, 1]
    share = off_cpu / np.maximum(timed, 1)
    slowest, idlest = int(useful.argmax()), int(off_cpu.argmax())
    return {
        "ranks": int(counted.sum()),
        "useful": float(useful.sum()),
        "slowest": [float(useful[slowest]), int(ranks[slowest])],
        "elapsed": float(busy.max()),
        "timed": float(timed.sum()),
        "off_cpu": float(off_cpu.sum()),
        "blocked": float(slept.sum()),
        "io": float(io.sum()),
        "most_off_cpu": [
            float(off_cpu[idlest]),
            int(ranks[idlest]),
            float(share[idlest]),
            float(slept[idlest] / max(timed[idlest], 1)),
        ],
    }


MERGE_SUMMARIES = merging.fields(
    ranks=sum,
    useful=sum,
    slowest=max,
    elapsed=max,
    timed=sum,
    off_cpu=sum,
    blocked=sum,
    io=sum,
    most_off_cpu=max,
)


def load_field(load: Json | None) -> Json | None:
    if not load or not load["elapsed"] or not load["ranks"]:
        return None
    _, rank, share, slept = load["most_off_cpu"]
    is_metered = load["timed"] > _LEAST_METERED * load["useful"]
    return {
        "mean": load["useful"] / load["ranks"] / 1e9,
        "max": load["slowest"][0] / 1e9,
        "slowest": load["slowest"][1],
        "elapsed": load["elapsed"] / 1e9,
        "off_cpu": load["off_cpu"] / load["timed"] if is_metered else None,
        "preempted": (load["off_cpu"] - load["blocked"]) / load["ranks"] / 1e9 if load["timed"] else None,
        "blocked": load["blocked"] / load["ranks"] / 1e9 if load["timed"] else None,
        "io": load["io"] / load["ranks"] / 1e9,
        "most_off_cpu": {"rank": rank, "share": share, "slept": slept} if is_metered else None,
    }
