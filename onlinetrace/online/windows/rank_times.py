"""Each rank's useful time, time off the CPU and time in I/O, summed window by window."""

from collections import deque
from functools import partial
from operator import itemgetter
from typing import Annotated, TypedDict

import numpy as np

from onlinetrace.arrays import Array, Columns, mix, sum_by_key, table
from onlinetrace.model.measured import Load, MostOffCpu
from onlinetrace.model.polls import is_spinning
from onlinetrace.online.host import Host, Rank
from onlinetrace.online.host_cost import cpu_seconds
from onlinetrace.online.stream_reader import StreamReader
from onlinetrace.online.windows.open_calls import OpenCall
from onlinetrace.sources.live.tasks import scheduled_seconds

LOAD_BINS = 256
_WINDOWS_REMEMBERED = 256
_LOAD = np.dtype([("key", "i2"), ("useful", "f4"), ("busy", "f4")])
_OFF_CPU = np.dtype([("key", "i8"), ("preempted", "f8"), ("blocked", "f8"), ("io", "f8")])
_LEAST_OFF_CPU = 2000  # nanoseconds; less is the gap between reading the two clocks
_LEAST_METERED = 0.01  # of the bursts' time; less says nothing of the rest

# `busy` is in bursts and calls, and `metered` in the bursts whose CPU time was read.
TIMES = ("useful", "busy", "metered", "off_cpu", "slept", "io", "preempted_in_calls")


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
        self._endless_shares = np.zeros(len(TIMES))

    def note(
        self,
        window: int,
        readers: list[StreamReader],
        totals: list[Array],
        bursts: Columns,
        unfinished: dict[StreamReader, OpenCall],
    ) -> Array:
        host = self._host
        main = np.array([reader.thread == 0 for reader in readers])[bursts["reader"]]
        metered = bursts["weight"] * (main & (bursts["cpu"] >= 0))
        timed, off_cpu = bursts["wall"] * metered, np.maximum(bursts["wall"] - bursts["cpu"], 0) * metered
        blocked = off_cpu * bursts["slept"]
        away, slept = (np.bincount(bursts["reader"], part, len(readers)) for part in (off_cpu, blocked))
        in_calls, real_sleep = np.zeros(len(readers)), np.ones(len(readers))
        for index in (index for index, reader in enumerate(readers) if reader.thread == 0):
            sleep, in_calls[index] = self._by_the_kernel(readers[index].rank, away[index], slept[index])
            real_sleep[index] = sleep / max(slept[index], 1)
        blocked *= real_sleep[bursts["reader"]]
        io = bursts["io"] * bursts["weight"] * main
        self._add_off_cpu(bursts, off_cpu - blocked, blocked, io)
        sums = [np.bincount(bursts["reader"], part, len(readers)) for part in (timed, off_cpu, blocked, io)]
        self.times, latest = dict(self.times), {}
        for index, (reader, change) in enumerate(zip(readers, totals, strict=True)):
            if reader.thread == 0:
                useful = useful_ticks(host, host.ranks[reader.rank], change).sum() * host.tick_length
                busy = (change["burst_ticks"].sum() + change["call_ticks"].sum()) * host.tick_length
                times = latest[reader.rank] = np.array(
                    [useful, busy, *(part[index] for part in (*sums, in_calls))]
                )
                self.times[reader.rank] = self.times.get(reader.rank, 0) + times
        self.after.append((window, self.times))
        self.unfinished = {
            reader.rank: np.array([call.burst, call.burst + call.call, 0, 0, 0, 0, 0]) * host.tick_length
            for reader, call in unfinished.items()
            if reader.thread == 0
        }
        if 0 in self.unfinished and host.job.size == 1:
            self.unfinished[0] += self.unfinished[0][0] * self._shares_of_endless_burst()
        load = table(
            _LOAD,
            key=np.array(list(latest)) // ranks_per_bin(host.job.size, LOAD_BINS),
            useful=[times[0] for times in latest.values()],
            busy=[times[1] for times in latest.values()],
        )
        return sum_by_key([load])

    def _by_the_kernel(self, rank: int, off_cpu: float, slept: float) -> tuple[float, float]:
        """The nanoseconds that a rank has newly slept in bursts, and waited for a core in calls.

        The recorder sees the time `off_cpu` only in bursts, and takes all of it for sleep where one `slept` at all.
        """
        memory = self._host.memories.get(rank)
        if not (memory and (scheduled := memory.scheduled())):
            return slept, 0
        _, _, _, off_cpu_before, slept_before, _, in_calls_before = self.times.get(rank, np.zeros(len(TIMES)))
        all_sleep = 1e9 * (memory.seconds_since_start() - scheduled.ran - scheduled.waited)
        slept = np.clip(all_sleep - slept_before, 0, slept)
        in_bursts = off_cpu_before + off_cpu - slept_before - slept
        return slept, max(1e9 * scheduled.waited - in_bursts, 0) - in_calls_before

    def _shares_of_endless_burst(self) -> Array:
        """The recorder meters a burst as it ends, which in a program without calls is at its exit, if ever.

        So we ask the kernel. Once the program has died, the last answer stands.
        """
        host, memory = self._host, self._host.memories[0]
        if memory.uses_mpi or memory.has_calls or memory.exited_at:
            return np.zeros(len(TIMES))
        if host.ranks[0].state == "running" and (scheduled := scheduled_seconds(memory.pid)):
            seconds, (running, waiting) = host.seconds_of(memory), scheduled
            off_cpu = min(max(1 - (running - memory.cpu_clock[0]) / seconds, 0), 1)
            slept = max(off_cpu - waiting / seconds, 0)
            # As in the recorder, other threads that compute while it sleeps work in its place.
            in_its_place = min(max(cpu_seconds(memory.pid) - running, 0) / seconds, slept)
            in_io = min(memory.io.totals()["ticks"].sum() * host.tick_length / 1e9 / seconds, 1)
            self._endless_shares = np.array([0, 0, 1, off_cpu - in_its_place, slept - in_its_place, in_io, 0])
        return self._endless_shares

    def _add_off_cpu(self, bursts: Columns, preempted: Array, blocked: Array, io: Array) -> None:
        rows = np.flatnonzero(preempted + blocked + io > _LEAST_OFF_CPU)
        key = mix(bursts["edge"][rows], bursts["rank"][rows])[: len(rows)]
        new = table(_OFF_CPU, key=key, preempted=preempted[rows], blocked=blocked[rows], io=io[rows])
        self.off_cpu = sum_by_key([self.off_cpu, new])


class _SlowestRank(TypedDict):
    rank: int
    time: float


class _RankOffCpu(_SlowestRank):
    share: float  # of its metered bursts
    slept: float


_longest = partial(max, key=itemgetter("time", "rank"))


class LoadSums(TypedDict):
    """Of several ranks, in nanoseconds."""

    ranks: Annotated[int, sum]
    useful: Annotated[float, sum]
    slowest: Annotated[_SlowestRank, _longest]
    elapsed: Annotated[float, max]
    metered: Annotated[float, sum]
    off_cpu: Annotated[float, sum]
    blocked: Annotated[float, sum]
    io: Annotated[float, sum]
    preempted_in_calls: Annotated[float, max]
    most_off_cpu: Annotated[_RankOffCpu, _longest]


def load_sums(ranks: Array, times: Array, counted: Array | None = None) -> LoadSums:
    """Of ranks' TIMES. One that is not `counted` only says how long the run is."""
    counted = np.ones(len(ranks), bool) if counted is None else counted
    (useful, _, metered, off_cpu, slept, io, in_calls), busy = times.T * counted, times[:, 1]
    slowest, idlest = int(useful.argmax()), int(off_cpu.argmax())
    return LoadSums(
        ranks=int(counted.sum()),
        useful=float(useful.sum()),
        slowest=_SlowestRank(rank=int(ranks[slowest]), time=float(useful[slowest])),
        elapsed=float(busy.max()),
        metered=float(metered.sum()),
        off_cpu=float(off_cpu.sum()),
        blocked=float(slept.sum()),
        io=float(io.sum()),
        preempted_in_calls=float(in_calls.max(initial=0)),
        most_off_cpu=_RankOffCpu(
            rank=int(ranks[idlest]),
            time=float(off_cpu[idlest]),
            share=float(off_cpu[idlest] / max(metered[idlest], 1)),
            slept=float(slept[idlest] / max(metered[idlest], 1)),
        ),
    )


def load_field(sums: LoadSums | None) -> Load | None:
    if not sums or sums["elapsed"] <= 0 or not sums["ranks"]:
        return None
    per_rank, metered, idlest = 1e9 * sums["ranks"], sums["metered"], sums["most_off_cpu"]
    load = Load(
        mean=sums["useful"] / per_rank,
        max=sums["slowest"]["time"] / 1e9,
        slowest=sums["slowest"]["rank"],
        elapsed=sums["elapsed"] / 1e9,
        io=sums["io"] / per_rank,
    )
    if metered:
        load.preempted = (sums["off_cpu"] - sums["blocked"]) / per_rank
        load.blocked = sums["blocked"] / per_rank
        load.preempted_in_calls = sums["preempted_in_calls"] / 1e9
    if metered > _LEAST_METERED * sums["useful"]:
        load.off_cpu = sums["off_cpu"] / metered
        load.most_off_cpu = MostOffCpu(idlest["rank"], idlest["share"], idlest["slept"])
    return load
