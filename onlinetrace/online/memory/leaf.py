"""A host's memory: what its ranks hold, whether that grows, and when we must leave ours to them."""

import math
import os
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import Annotated, TypedDict

import numpy as np

from onlinetrace.model.records import Asked
from onlinetrace.online import merging
from onlinetrace.online.children import Children
from onlinetrace.online.host import Host
from onlinetrace.online.memory.history import READING, Growth, History, Moment
from onlinetrace.online.memory.tally import Tally
from onlinetrace.online.pace import Pace
from onlinetrace.online.stacks.leaf import Spot, commonest, sampled_spot, texts_of
from onlinetrace.online.step import Step
from onlinetrace.sources.live.descendants import usage_of
from onlinetrace.sources.live.memory_use import HostMemory, Kills, address_limit

_MOST_RANKS, _MOST_HOSTS, _MOST_SPOTS = 12, 4, 16  # that are sent
_TIME_PER_COST = 6000  # of reading the processes, which is about half of a look
_LOOKS_UNTIL_FULL = 20
# Seconds between readings of the room. It is read at any tick after the second, and asks for none after the third.
_SHORTEST_PAUSE, _LONGEST_PAUSE, _NO_HURRY = 0.02, 0.25, 10.0
# We leave when there is less room than this, or than the job will take before we have gone.
_LEAST_ROOM, _SECONDS_TO_LEAVE = 50_000_000, 0.1
_LAST_REPORT = 10  # times that room, from where a report is written for each third that is used up
# The ranks are looked at, whatever that costs, when the room has fallen by this part of itself, or of what is ample.
_NOTABLE_FALL, _AMPLE = 0.03, 10_000_000_000
_LAUNCHER = 150_000_000  # a control group that holds no more besides the job's processes is the job's own
# Growth counts once it has taken so much, and has lasted so long, or so large a part of the time that is left.
_LEAST_GROWTH, _LEAST_OF_ROOM, _LONG_ENOUGH, _PART_OF_TIME_LEFT = 20_000_000, 0.01, 10, 0.4
_LEAST_FAULTS = 5  # samples of them, to name a function
_NOTABLE_FAULTS = 0.01  # of the time; the kernel's interrupts look like page faults too, and take less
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
        self._host, self._children, self._memory = host, host.part(Children), HostMemory()
        self._tally, self._history, self._pace = Tally(), History(), Pace(_TIME_PER_COST)
        self._numbers: list[int] = []  # the ranks that the history has
        self._peaks: dict[int | None, int] = {}  # by rank, and None for the host
        self._room = self._least_room = self._room_at_look = self._room_at_call = self._memory.room()
        self._addresses_left = math.inf  # to the rank that is nearest its `ulimit -v`
        self._room_read_at, self._pause = self._seconds(), _LONGEST_PAUSE
        self._growing: Growing | None = None
        self._suspect: int | None = None  # the rank that was asked to sample its page faults
        self._faults: dict[Spot, int] = {}  # where they were, which its ring soon forgets
        self._has_seen_end = False
        host.on_tick.append(self._tick)

    def use(self, note: bytes) -> MemoryUse | None:
        self.note = note
        if self._pace.is_due or self._has_seen_end:
            self._look()
        if not self._numbers:
            return None
        moments, host = self._history.outline(), self._host
        offset = host.now() - host.local_time()
        times = [round(moment.time * 1e9) + offset for moment in moments]

        def series(rank: int | None, sizes: list[int]) -> Series:
            limit, peak = self._memory.limit, self._peaks.get(rank, 0)
            return Series(host=host.name, rank=rank, limit=limit, peak=peak, times=times, sizes=sizes)

        resident = np.stack([moment.ranks["resident"] for moment in moments], axis=1).tolist()
        return MemoryUse(
            ranks=largest([list(map(series, self._numbers, resident))]),
            hosts=[series(None, [moment.host for moment in moments])],
            growing=self._growing and self._with_faults(self._growing),
        )

    def _seconds(self) -> float:
        return self._host.local_time() / 1e9

    def _tick(self) -> None:
        host = self._host
        if not host.memories or self._has_seen_end:
            return
        # A rank waits at its exit, where its peak can still be read.
        self._has_seen_end = not host.starting and all(
            rank.state != "running" for rank in host.ranks.values()
        )
        if self._has_seen_end or self._seconds() - self._room_read_at >= min(self._pause, _LONGEST_PAUSE):
            self._watch_room()
        has_fallen = self._room_at_look - self._room > _NOTABLE_FALL * min(
            self._room, self._addresses_left, _AMPLE
        )
        if self._has_seen_end or self._pace.is_due or has_fallen:
            self._look()
        host.tick_within(max(self._room_read_at + self._pause - self._seconds(), 0))

    def _watch_room(self) -> None:
        """Only a new low is hurried after, so memory that comes and goes in each step costs us nothing."""
        now, room = self._seconds(), self._memory.room()
        rate = (self._least_room - room) / max(now - self._room_read_at, _SHORTEST_PAUSE)
        self._room, self._least_room, self._room_read_at = room, min(room, self._least_room), now
        if self._has_seen_end:
            return
        self.is_short = room < max(
            _LEAST_ROOM, _SECONDS_TO_LEAVE * self._growing["rate"] if self._growing else 0
        )
        self._pause = min(2 * self._pause, _NO_HURRY)
        if rate > 0:
            self._hurry(min(room, self._addresses_left) / rate)
        if room < min(_LAST_REPORT * _LEAST_ROOM, self._room_at_call * 2 / 3):
            self._room_at_call = room
            self._host.calling.add("memory")

    def _hurry(self, full_in: float) -> None:
        self._pause = max(min(full_in / _LOOKS_UNTIL_FULL, self._pause), _SHORTEST_PAUSE)

    def _look(self) -> None:
        host, tally = self._host, self._tally
        self.kills.were_recent()
        self._room_at_look, families = min(self._room, self._room_at_look), self._children.families()
        pids = {number: [memory.pid, *families[number].pids] for number, memory in host.memories.items()}
        everyone = [*chain(*pids.values()), *(host.cost.processes() if host.cost else ())]
        with self._pace.looking():
            tally.read(everyone)
        tally.divide({*everyone} - {pid for pid, *children in pids.values() if not children})
        total, in_group = tally.kept(), self._memory.limit - self._memory.room()
        total = in_group if self._memory.has_group and in_group - total < _LAUNCHER else total
        self._addresses_left = min(
            (
                address_limit(pid) - tally.held[pid].addresses
                for pid, *_ in pids.values()
                if pid in tally.held
            ),
            default=math.inf,
        )
        readings = np.array([self._reading(number, family) for number, family in pids.items()], READING)
        self._peaks[None] = max(total + tally.passing, self._peaks.get(None, 0))
        for (number, memory), resident in zip(
            host.memories.items(), readings["resident"].tolist(), strict=True
        ):
            alone = tally.held[memory.pid].peak if memory.pid in tally.held else 0
            self._peaks[number] = max(resident, alone, memory.reaped_peak, self._peaks.get(number, 0))
        if self._numbers != list(pids):
            self._numbers, self._history = list(pids), History()
        elif not readings["resident"].all():  # what a rank that has gone had last is what matters
            return
        self._history.add(Moment(self._seconds(), total, readings))
        if all(rank.state == "running" for rank in host.ranks.values()):
            self._judge(
                self._history.growth(
                    any(memory.uses_mpi or memory.has_calls for memory in host.memories.values())
                )
            )

    def _reading(self, number: int, family: list[int]) -> tuple[int, ...]:
        held = [self._tally.held[pid] for pid in family if pid in self._tally.held]
        usage, calls = usage_of(family[0]), self._host.memories[number].threads()[0].events.head
        kept, allocated = sum(one.kept for one in held), sum(one.allocated for one in held)
        return self._tally.resident(family), kept, allocated, calls, usage.faults if usage else 0

    def _judge(self, growth: Growth | None) -> None:
        host, was_growing, self._growing = self._host, self._growing, None
        is_notable = growth and growth.rate * growth.lasted > max(_LEAST_GROWTH, _LEAST_OF_ROOM * self._room)
        # Where most faults are in memory that is given back, they say nothing of what stays.
        self._sample_faults(
            self._numbers[growth.column] if growth and _PAGE * growth.faults < 2 * growth.rate else None
        )
        if not (growth and is_notable):
            return
        rank = self._numbers[growth.column]
        pid = host.memories[rank].pid
        of_host = self._room / max(growth.host_rate, growth.rate)
        of_rank = ((ulimit := address_limit(pid)) - self._tally.held[pid].addresses) / growth.rate
        full_in = max(min(of_host, of_rank), 0)
        self._hurry(full_in)
        if growth.lasted >= min(_LONG_ENOUGH, _PART_OF_TIME_LEFT * full_in):
            limit = int(ulimit) if of_rank < of_host else self._memory.limit
            self._growing = Growing(
                rank=rank,
                rate=growth.rate,
                full_in=full_in,
                limit=limit,
                is_ulimit=of_rank < of_host,
                spots=[],
                texts={},
            )
            if not was_growing:
                host.calling.add("memory")

    def _sample_faults(self, rank: int | None) -> None:
        """Without the kernel's events, the samples that fell in page faults must do."""
        if rank != self._suspect:
            for number, wish in (self._suspect, Asked.NOTHING), (rank, Asked.FAULTS):
                if number is not None:
                    self._host.memories[number].ask_for(wish)
            self._suspect, self._faults = rank, {}
        if rank is None or not (sampler := self._host.ranks[rank].sampler):
            return
        samples = sampler.latest()
        faults = samples[(samples["at_page_fault"] > 0) & (samples["depth"] > 0)]
        if (faults["weight"] == 0).sum() >= _LEAST_FAULTS:
            faults = faults[faults["weight"] == 0]
        elif faults["weight"].sum() < _NOTABLE_FAULTS * samples["weight"].sum():
            return
        if len(faults) >= max(_LEAST_FAULTS, sum(self._faults.values())):
            self._faults = {
                sampled_spot(sampler, sample, "main"): count
                for sample, count in commonest(faults)[:_MOST_SPOTS]
            }

    def _with_faults(self, growing: Growing) -> Growing:
        if (sampler := self._host.ranks[growing["rank"]].sampler) and growing["rank"] == self._suspect:
            self._sample_faults(self._suspect)
            growing["spots"] = list(self._faults.items())
            growing["texts"] = texts_of(b"".join(spot.frames for spot in self._faults), sampler.texts)
        return growing


USE: Step[bytes, MemoryUse] = Step(
    "memory.use", lambda host, note: host.part(MemoryLeaf).use(note), merging.of(MemoryUse)
)
