"""The CPU time of the processes that a host's ranks start."""

import math
import time
from collections.abc import Callable

from onlinetrace.online.host import BUSY, Host
from onlinetrace.online.pace import SHORTEST_PAUSE, Pace
from onlinetrace.sources.live.descendants import TICK, Usage, descendants, usage_of
from onlinetrace.sources.live.rank import RankMemory

_TIME_PER_COST = 2000  # the seconds that pass for each that we spend on looking


class Family:
    """What one rank's descendants have used while it was recorded."""

    def __init__(self, memory: RankMemory) -> None:
        self.cpu_time = 0.0
        self.most_busy = 0  # threads at one time
        self.is_complete = False
        self._memory = memory
        self._began = self._counted_at = _now() - memory.seconds_since_start()
        self._living: dict[int, Usage] = {}
        self._counted: dict[int, Usage] = {}  # those that lived when the busy ones were last counted
        self._cpu_before: float | None = None

    def look(self) -> None:
        memory = self._memory
        reaped_at_start, reaped_at_end = memory.reaped_cpu
        rank = usage_of(memory.pid)
        self._living = descendants(memory.pid)
        if self._cpu_before is None:
            # When the older ones' time so far was used is not known, so it is left out.
            self._counted = {
                pid: usage for pid, usage in self._living.items() if usage.started < self._began - TICK
            }
            self._cpu_before = reaped_at_start + _cpu_of(self._counted)
        reaped = max(rank.reaped_cpu if rank else 0, reaped_at_end)
        self.cpu_time = max(reaped + _cpu_of(self._living) - self._cpu_before, self.cpu_time)
        self._count_busy()

    @property
    def pids(self) -> list[int]:
        """Of those that lived at the last look."""
        return list(self._living)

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
        self._pace = Pace(_TIME_PER_COST)
        host.on_tick.append(self._tick)

    def families(self) -> dict[int, Family]:
        """By rank, as they were last seen."""
        for rank in self._host.memories.keys() - self._families.keys():
            self._families[rank] = Family(self._host.memories[rank])
        return self._families

    def catch_up(self) -> None:
        """Looks again at the ranks that are known to have had children."""
        self._look_at_those(lambda family: family.cpu_time > 0)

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


def _now() -> float:
    """On the clock by which the kernel gives a process's start."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def _cpu_of(processes: dict[int, Usage]) -> float:
    return sum(usage.own_cpu + usage.reaped_cpu for usage in processes.values())
