"""The CPU time and the memory of the processes that a host's ranks start."""

import math
import os
import time
from collections.abc import Callable

from onlinetrace.online.host import BUSY, Host
from onlinetrace.online.pace import SHORTEST_PAUSE, Pace
from onlinetrace.sources.live.descendants import TICK, Usage, descendants, joint_memory, usage_of
from onlinetrace.sources.live.rank import RankMemory

# The seconds that pass for each that we spend on looking, and on adding up memory, which the kernel does page by page.
_TIME_PER_COST = 2000
_TIME_PER_MEMORY_COST = 500
_GROWTH = 1.2  # memory is also added up whenever it has grown so much, which cannot happen often


class Family:
    """What one rank's descendants have used while it was recorded."""

    def __init__(self, memory: RankMemory) -> None:
        self.cpu_time = 0.0
        self.most_busy = 0  # threads at one time
        self.peak_memory = 0  # with the rank's own; 0 until it is seen to have a child
        self.is_complete = False
        self._memory = memory
        self._began = self._counted_at = _now() - memory.seconds_since_start()
        self._living: dict[int, Usage] = {}
        self._counted: dict[int, Usage] = {}  # those that lived when the busy ones were last counted
        self._cpu_before: float | None = None
        self._most_added_up = 0  # pages of the children, with shared ones counted for each

    def look(self) -> None:
        memory = self._memory
        reaped_at_start, reaped_at_end = memory.reaped_cpu
        rank = usage_of(memory.pid)
        # Where the rank is a container's first process, it has adopted our supervisor.
        self._living = descendants(memory.pid, without=os.getppid())
        if self._cpu_before is None:
            # When the older ones' time so far was used is not known, so it is left out.
            self._counted = {
                pid: usage for pid, usage in self._living.items() if usage.started < self._began - TICK
            }
            self._cpu_before = reaped_at_start + _cpu_of(self._counted)
        reaped = max(rank.reaped_cpu if rank else 0, reaped_at_end)
        self.cpu_time = max(reaped + _cpu_of(self._living) - self._cpu_before, self.cpu_time)
        self.peak_memory = max(memory.reaped_peak, self.peak_memory)
        self._count_busy()

    @property
    def pids(self) -> list[int]:
        """Of those that lived at the last look."""
        return list(self._living)

    @property
    def has_grown(self) -> bool:
        return _pages_of(self._living) > _GROWTH * self._most_added_up

    def add_up_memory(self) -> None:
        if self._living:
            self._most_added_up = max(_pages_of(self._living), self._most_added_up)
            self.peak_memory = max(joint_memory([self._memory.pid, *self._living]), self.peak_memory)

    def _count_busy(self) -> None:
        now = _now()
        # Those that have ended cannot be listed, but each core that was kept busy took one.
        busy = math.ceil(self.cpu_time / max(now - self._began, 1) - BUSY)
        self.most_busy = max(busy, self.most_busy)
        if (seconds := now - self._counted_at) < SHORTEST_PAUSE:
            return
        busy = 0
        for pid, usage in self._living.items():
            used = usage.own_cpu - (self._counted[pid].own_cpu if pid in self._counted else 0)
            busy += min(max(math.ceil(used / seconds - BUSY), 0), usage.threads)
        self.most_busy = max(busy, self.most_busy)
        self._counted, self._counted_at = self._living, now


class Children:
    """It looks between steps too, since a child may come and go within a window."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._families: dict[int, Family] = {}
        self._pace, self._memory_pace = Pace(_TIME_PER_COST), Pace(_TIME_PER_MEMORY_COST)
        host.on_tick.append(self._tick)

    def families(self) -> dict[int, Family]:
        """By rank, as they were last seen."""
        for rank in self._host.memories.keys() - self._families.keys():
            self._families[rank] = Family(self._host.memories[rank])
        return self._families

    def catch_up(self) -> None:
        """Looks again at the ranks that are known to have had children."""
        self._look_at_those(lambda family: family.cpu_time > 0)
        self._add_up_memory(of_all=False)

    def _look_at_those(self, is_wanted: Callable[[Family], bool]) -> None:
        """A rank that has ended gets one last look in any case."""
        for rank, family in self.families().items():
            has_ended = self._host.ranks[rank].state != "running"
            if not family.is_complete and (has_ended or is_wanted(family)):
                family.look()
                family.is_complete = has_ended

    def _tick(self) -> None:
        if not self._pace.is_due:
            self._look_at_those(lambda _: False)
            return
        with self._pace.looking():
            self._look_at_those(lambda _: True)
        if self._memory_pace.is_due:
            with self._memory_pace.looking():
                self._add_up_memory(of_all=True)
        else:
            self._add_up_memory(of_all=False)

    def _add_up_memory(self, of_all: bool) -> None:
        for family in self._families.values():
            if not family.is_complete and (of_all or family.has_grown):
                family.add_up_memory()


def _now() -> float:
    """On the clock by which the kernel gives a process's start."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def _cpu_of(processes: dict[int, Usage]) -> float:
    return sum(usage.own_cpu + usage.reaped_cpu for usage in processes.values())


def _pages_of(processes: dict[int, Usage]) -> int:
    return sum(usage.resident for usage in processes.values())
