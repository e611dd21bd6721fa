"""A host's memory: what its ranks hold, whether that grows, and when we must leave ours to them."""

import math
import os
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import Annotated, TypedDict

import numpy as np

from onlinetrace.online import merging
from onlinetrace.online.children import Children
from onlinetrace.online.host import Host
from onlinetrace.online.memory.faults import FaultPlaces
from onlinetrace.online.memory.history import READING, Growth, History, Moment
from onlinetrace.online.memory.room import Room
from onlinetrace.online.memory.tally import Tally
from onlinetrace.online.pace import Pace
from onlinetrace.online.stacks.leaf import Spot
from onlinetrace.online.step import Step
from onlinetrace.sources.live.descendants import usage_of
from onlinetrace.sources.live.memory_use import Kills, address_limit

_MOST_RANKS, _MOST_HOSTS = 12, 4  # that are sent
_TIME_PER_COST = 6000  # of reading the processes, which is about half of a look
# The ranks are looked at, whatever that costs, when the room has fallen by this part of itself, or of what is ample.
_NOTABLE_FALL, _AMPLE = 0.03, 10_000_000_000
_LAUNCHER = 150_000_000  # a control group that holds no more besides the job's processes is the job's own
# Growth counts once it has taken so much, and has lasted so long, or so large a part of the time that is left.
_LEAST_GROWTH, _LEAST_OF_ROOM, _LONG_ENOUGH, _PART_OF_TIME_LEFT = 20_000_000, 0.01, 10, 0.3
_PAGE = os.sysconf("SC_PAGE_SIZE")


class Series(TypedDict):
    host: str
    rank: int | None
    limit: int
    peak: int
    times: list[int]
    sizes: list[int]


class Growing(TypedDict):
    rank: int
    rate: float
    full_in: float
    limit: int
    is_ulimit: bool
    spots: list[tuple[Spot, int]]  # of its page faults, with their counts
    texts: dict[int, str]


def largest(ranks: list[list[Series]]) -> list[Series]:
    return sorted(chain(*ranks), key=lambda line: -line["peak"])[:_MOST_RANKS]


def fullest(hosts: list[list[Series]]) -> list[Series]:
    return sorted(chain(*hosts), key=lambda line: -line["peak"] / line["limit"])[:_MOST_HOSTS]


class MemoryUse(TypedDict):
    ranks: Annotated[list[Series], largest]
    hosts: Annotated[list[Series], fullest]
    growing: Annotated[Growing | None, partial(min, key=itemgetter("full_in"))]


class MemoryLeaf:
    def __init__(self, host: Host) -> None:
        self.is_short = False  # our processes must go
        self.note = b""  # for the supervisor, until it has been told
        self.kills = Kills()
        self._host, self._children = host, host.part(Children)
        self._room, self._tally, self._history = Room(self._seconds()), Tally(), History()
        self._faults, self._pace = FaultPlaces(host), Pace(_TIME_PER_COST)
        self._numbers: list[int] = []  # the ranks that the history has
        self._peaks: dict[int | None, int] = {}  # by rank, and None for the host
        self._least_room_at_look = self._room.least
        self._addresses_left: dict[int, float] = {}  # by rank, under its `ulimit -v`
        self._growing: Growing | None = None
        self._has_seen_end = False
        host.on_tick.append(self._tick)

    def use(self, note: bytes) -> MemoryUse | None:
        self.note = note
        if self._pace.is_due or self._has_seen_end:
            self._look()
        if not self._numbers:
            return None
        moments, host, faults = self._history.outline(), self._host, self._faults
        offset = host.now() - host.local_time()
        times = [round(moment.time * 1e9) + offset for moment in moments]

        def series(rank: int | None, sizes: list[int]) -> Series:
            limit, peak = self._room.memory.limit, self._peaks.get(rank, 0)
            return Series(host=host.name, rank=rank, limit=limit, peak=peak, times=times, sizes=sizes)

        if self._growing:
            faults.read()
            self._growing["spots"], self._growing["texts"] = list(faults.counts.items()), faults.texts
        resident = np.stack([moment.ranks["resident"] for moment in moments], axis=1).tolist()
        return MemoryUse(
            ranks=largest([list(map(series, self._numbers, resident))]),
            hosts=[series(None, [moment.host for moment in moments])],
            growing=self._growing,
        )

    def _seconds(self) -> float:
        return self._host.local_time() / 1e9

    def _tick(self) -> None:
        host, room, now = self._host, self._room, self._seconds()
        if not host.memories or self._has_seen_end:
            return
        if not host.starting and all(rank.state != "running" for rank in host.ranks.values()):
            self._has_seen_end = True
            self._look()  # a rank waits at its exit, where its peak can still be read
            return
        left_to_a_rank = min(self._addresses_left.values(), default=math.inf)
        if room.is_due(now):
            room.read(now, left_to_a_rank)
            self.is_short = room.is_short(self._growing["rate"] if self._growing else 0)
            if room.take_wish_for_report():
                host.calling.add("memory")
        notable = _NOTABLE_FALL * min(room.left, left_to_a_rank, _AMPLE)
        if self._pace.is_due or self._least_room_at_look - room.least > notable:
            self._look()
        host.tick_within(room.seconds_to_reading(now))

    def _look(self) -> None:
        host, families = self._host, self._children.families()
        self.kills.were_recent()
        self._least_room_at_look = self._room.least
        pids = {number: [memory.pid, *families[number].pids] for number, memory in host.memories.items()}
        total = self._add_up(list(pids.values()))
        readings = np.array([self._reading(number, family) for number, family in pids.items()], READING)
        if self._numbers != list(pids):
            self._numbers, self._history = list(pids), History()
        elif not readings["resident"].all():  # what a rank that has gone had last is what matters
            return
        self._history.add(Moment(self._seconds(), total, readings))
        if all(rank.state == "running" for rank in host.ranks.values()):
            makes_calls = any(memory.uses_mpi or memory.has_calls for memory in host.memories.values())
            self._judge(self._history.growth(makes_calls))

    def _add_up(self, families: list[list[int]]) -> int:
        """What the job holds on this host."""
        tally, memory = self._tally, self._room.memory
        everyone = {*chain(*families), *(self._host.cost.processes() if self._host.cost else ())}
        with self._pace.looking():
            tally.read(everyone)
        tally.divide(everyone - {pid for pid, *children in families if not children})
        total, in_group = tally.kept(), memory.limit - memory.room()
        total = in_group if memory.has_group and in_group - total < _LAUNCHER else total
        self._peaks[None] = max(total + tally.passing, self._peaks.get(None, 0))
        return total

    def _reading(self, number: int, family: list[int]) -> tuple[int, ...]:
        """A READING. It also notes the rank's peak, and the addresses that it has left."""
        memory, held = self._host.memories[number], self._tally.held
        resident, own, usage = self._tally.resident(family), held.get(memory.pid), usage_of(memory.pid)
        self._peaks[number] = max(
            resident, own.peak if own else 0, memory.reaped_peak, self._peaks.get(number, 0)
        )
        self._addresses_left[number] = max(address_limit(memory.pid) - own.addresses, 0) if own else math.inf
        living = [held[pid] for pid in family if pid in held]
        kept, allocated = (
            sum(process.kept for process in living),
            sum(process.allocated for process in living),
        )
        return resident, kept, allocated, memory.threads()[0].events.head, usage.faults if usage else 0

    def _judge(self, growth: Growth | None) -> None:
        room, was_growing, self._growing = self._room, self._growing, None
        # Where most faults are in memory that is given back, they say nothing of what stays.
        has_telling_faults = growth and _PAGE * growth.faults < 2 * growth.rate
        self._faults.follow(self._numbers[growth.column] if growth and has_telling_faults else None)
        if not growth or growth.rate * growth.lasted < max(_LEAST_GROWTH, _LEAST_OF_ROOM * room.left):
            return
        rank = self._numbers[growth.column]
        of_host = max(room.left, 0) / max(growth.host_rate, growth.rate)
        full_in = min(of_host, self._addresses_left[rank] / growth.rate)
        room.hurry(full_in)
        if growth.lasted < min(_LONG_ENOUGH, _PART_OF_TIME_LEFT * full_in):
            return
        is_ulimit = full_in < of_host
        limit = int(address_limit(self._host.memories[rank].pid)) if is_ulimit else room.memory.limit
        self._growing = Growing(
            rank=rank, rate=growth.rate, full_in=full_in, limit=limit, is_ulimit=is_ulimit, spots=[], texts={}
        )
        if not was_growing:
            self._host.calling.add("memory")


USE: Step[bytes, MemoryUse] = Step(
    "memory.use", lambda host, note: host.part(MemoryLeaf).use(note), merging.of(MemoryUse)
)
