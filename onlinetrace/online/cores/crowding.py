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
from onlinetrace.online.pace import Pace
from onlinetrace.ranges import format_ranks
from onlinetrace.sources.live.tasks import Scheduled, scheduled_threads

_TIME_PER_COST = 2000  # the seconds that pass for each that we spend on looking
_LEAST_WAITING = 0.25  # threads, on average; those that mostly take turns by themselves wait less


class _Thread(NamedTuple):
    rank: int
    of_child: bool
    cpus: Cpus
    ready: float  # seconds since the last look, running or waiting to
    ran: float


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


class _Sighting(NamedTuple):
    watched: float  # seconds until then
    children_cpu: float  # their seconds in that time
    children_cores: float  # that they kept busy just then


class Crowding:
    def __init__(self, host: Host, given_cpus: Callable[[], float]) -> None:
        self._host, self._given_cpus = host, given_cpus
        self._scheduled: dict[int, Scheduled] = {}
        self._pace, self._looked_at = Pace(_TIME_PER_COST), 0.0
        self._watched = self._children_cpu = 0.0  # seconds, between the first look and the last
        self._last_seen = _Sighting(0, 0, 0)
        self._waiting = Counter[_Shape]()  # milliseconds, by what the crowd was like
        host.on_tick.append(self._tick)

    def crowd(self) -> Crowd | None:
        """As it mostly was."""
        if not self._waiting:
            return None
        shape = self._waiting.most_common(1)[0][0]
        return Crowd(
            share=min(self._waiting.total() / 1e3 / self._watched, 1),
            until=self._until(),
            host=self._host.name,
            ranks=shape.ranks,
            threads=shape.threads,
            children=shape.children,
            cpus=shape.cpus,
            host_ranks=len(self._host.memories),
            host_threads=shape.host_threads,
            host_cpus=self._given_cpus(),
        )

    def _until(self) -> float:
        """Looks can be seconds apart. The children's CPU time shows for how long they went on after the last."""
        host, seen = self._host, self._last_seen
        if not seen.children_cores:
            return seen.watched / self._watched
        later = sum(family.cpu_time for family in host.part(Children).families().values()) - seen.children_cpu
        elapsed = max(map(host.seconds_of, host.memories.values()))
        return min((seen.watched + max(later, 0) / seen.children_cores) / elapsed, 1)

    def _tick(self) -> None:
        ranks = self._host.ranks.values()
        # A rank that has yet to start, or has ended, would count as one that leaves its core to the others.
        if not self._pace.is_due or self._host.starting or {rank.state for rank in ranks} != {"running"}:
            return
        now, is_first = time.monotonic(), not self._scheduled
        seconds, self._looked_at = now - self._looked_at, now
        with self._pace.looking():
            busy = self._busy_threads(seconds)
            if not is_first:
                self._note(busy, seconds)

    def _busy_threads(self, seconds: float) -> dict[int, _Thread]:
        before, self._scheduled, busy = self._scheduled, {}, {}
        for rank, family in self._host.part(Children).families().items():
            own = self._host.memories[rank].pid
            for pid in own, *family.pids:
                self._scheduled |= (threads := scheduled_threads(pid))
                for thread, now in threads.items():
                    then = before.get(thread, Scheduled(0, 0))
                    if (ready := sum(now) - sum(then)) > BUSY * seconds:
                        with contextlib.suppress(OSError):
                            cpus = frozenset(os.sched_getaffinity(thread))
                            busy[thread] = _Thread(rank, pid != own, cpus, ready, now.ran - then.ran)
        return busy

    def _note(self, busy: dict[int, _Thread], seconds: float) -> None:
        children_cpu = sum(thread.ran for thread in busy.values() if thread.of_child)
        self._watched += seconds
        self._children_cpu += children_cpu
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
        self._last_seen = _Sighting(
            self._watched, self._children_cpu, children_cpu / seconds if children else 0
        )
