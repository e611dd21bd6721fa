"""Finds the job's threads waiting for cores that its other threads hold. Its child processes are the job too."""

import contextlib
import os
import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, TypedDict

from onlinetrace.online.children import Children
from onlinetrace.online.cpus import Cpus, too_confined
from onlinetrace.online.host import BUSY, Host
from onlinetrace.ranges import format_ranks
from onlinetrace.sources.live.tasks import Scheduled, scheduled_threads

_SHORTEST_PAUSE = 0.25  # seconds between looks, which are many of the scheduler's turns
_TIME_PER_COST = 2000  # the seconds that pass for each that we spend on looking
_LEAST_WAITING = 0.25  # threads, on average; those that mostly take turns by themselves wait less


class _Thread(NamedTuple):
    rank: int
    of_child: bool
    cpus: Cpus
    ready: float  # seconds since the last look, running or waiting to


class Crowd(TypedDict):
    """See `machine.Crowd`."""

    share: float
    until: float
    host: str
    ranks: str
    threads: int
    children: int
    cpus: float
    host_ranks: int
    host_threads: int
    host_cpus: float


class _Shape(NamedTuple):
    ranks: str
    threads: int
    children: int
    cpus: float
    host_threads: int


class Crowding:
    def __init__(self, host: Host, given_cpus: Callable[[], float]) -> None:
        self._host, self._given_cpus = host, given_cpus
        self._scheduled: dict[int, Scheduled] = {}
        self._looked_at, self._look_at = 0.0, 0.0
        self._watched = self._until = 0.0
        self._waiting = Counter[_Shape]()  # milliseconds, by what the crowd was like
        host.on_tick.append(self._tick)

    def crowd(self) -> Crowd | None:
        """As it mostly was."""
        if not self._waiting:
            return None
        shape = self._waiting.most_common(1)[0][0]
        return Crowd(
            share=min(self._waiting.total() / 1e3 / self._watched, 1),
            until=self._until / self._watched,
            host=self._host.name,
            ranks=shape.ranks,
            threads=shape.threads,
            children=shape.children,
            cpus=shape.cpus,
            host_ranks=len(self._host.memories),
            host_threads=shape.host_threads,
            host_cpus=self._given_cpus(),
        )

    def _tick(self) -> None:
        now, began = time.monotonic(), time.thread_time()
        ranks = self._host.ranks.values()
        # A rank that has yet to start, or has ended, would count as one that leaves its core to the others.
        if now < self._look_at or self._host.starting or {rank.state for rank in ranks} != {"running"}:
            return
        seconds, is_first = now - self._looked_at, not self._scheduled
        busy = self._busy_threads(seconds)
        if not is_first:
            self._watched += seconds
            self._note(busy, seconds)
        self._looked_at = now
        self._look_at = now + max(
            _SHORTEST_PAUSE, _TIME_PER_COST * (time.thread_time() - began) * (not is_first)
        )

    def _busy_threads(self, seconds: float) -> dict[int, _Thread]:
        before, self._scheduled, busy = self._scheduled, {}, {}
        for rank, family in self._host.part(Children).families().items():
            own = self._host.memories[rank].pid
            for pid in own, *family.pids:
                self._scheduled |= (threads := scheduled_threads(pid))
                for thread, now in threads.items():
                    if (ready := sum(now) - sum(before.get(thread, ()))) > BUSY * seconds:
                        with contextlib.suppress(OSError):
                            cpus = frozenset(os.sched_getaffinity(thread))
                            busy[thread] = _Thread(rank, pid != own, cpus, ready)
        return busy

    def _note(self, busy: dict[int, _Thread], seconds: float) -> None:
        crowd = [busy[thread] for thread in too_confined({key: thread.cpus for key, thread in busy.items()})]
        if not crowd and len(busy) > self._given_cpus():  # by a quota
            crowd = list(busy.values())
        cpus = min(len(frozenset[int]().union(*(thread.cpus for thread in crowd))), self._given_cpus())
        # So much of their waiting would remain even if no other process used those CPUs.
        waited = sum(thread.ready for thread in crowd) - cpus * seconds
        if waited < _LEAST_WAITING * seconds:
            return
        children = sum(thread.of_child for thread in crowd)
        ranks = format_ranks({thread.rank for thread in crowd})
        shape = _Shape(ranks, len(crowd) - children, children, cpus, len(busy))
        self._waiting[shape] += round(1e3 * min(waited, seconds))
        self._until = self._watched
