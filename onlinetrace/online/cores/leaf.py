"""A host's cores, and the CPU time and busy threads of its ranks and their children so far."""

import math
import os
from collections import Counter
from functools import cached_property
from typing import Annotated, TypedDict

from onlinetrace.online import merging
from onlinetrace.online.children import Children
from onlinetrace.online.cores.crowding import Crowd, Crowding
from onlinetrace.online.cores.given import Given, given
from onlinetrace.online.cpus import physical_cores
from onlinetrace.online.host import Host
from onlinetrace.online.host_cost import cpu_seconds
from onlinetrace.online.step import Step
from onlinetrace.sources.live.rank import RankMemory


class CoreSums(TypedDict):
    given: Annotated[float, sum]
    reserved: Annotated[bool, all]
    threads: Annotated[int, sum]
    cpu_time: Annotated[float, sum]  # NaN if a rank's is not known
    children_cpu_time: Annotated[float, sum]
    read_at: Annotated[int | None, max]  # None once no rank runs
    cpus_per_core: Annotated[int, max]
    crowd: Annotated[Crowd | None, merging.largest("share")]


class CoresLeaf:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._crowding = Crowding(host, lambda: self._given.cpus)
        # By rank: the most other threads that were busy, and in how many reports some were.
        self._most_busy, self._reports = Counter[int](), Counter[int]()

    @cached_property
    def _given(self) -> Given:
        return given(self._host.name, (memory.pid for memory in self._host.memories.values()), os.environ)

    def sums(self) -> CoreSums | None:
        host, memories = self._host, self._host.memories.values()
        if not memories:
            return None
        now, is_running = host.now(), any(rank.state == "running" for rank in host.ranks.values())
        children = host.part(Children)
        children.catch_up()
        families = children.families().values()
        threads = sum(max(memory.team_size, 1) + self._other_threads(memory) for memory in memories)
        return {
            "cpu_time": sum(map(self._cpu_time, memories)),
            "children_cpu_time": sum(family.cpu_time for family in families),
            "read_at": now if is_running else None,
            "given": self._given.cpus,
            "reserved": self._given.reserved,
            "cpus_per_core": max(Counter(physical_cores().values()).values(), default=1),
            "crowd": self._crowding.crowd(),
            "threads": threads + sum(family.most_busy for family in families),
        }

    def _cpu_time(self, memory: RankMemory) -> float:
        """The kernel's clock of a process includes the threads that have ended. It goes with the process."""
        first, last = memory.cpu_clock
        if not last and self._host.ranks[memory.rank].state != "died":
            last = cpu_seconds(memory.pid)
        return last - first if 0 < first <= last else math.nan

    def _other_threads(self, memory: RankMemory) -> int:
        """The most that were busy, of those that are neither the main one nor OpenMP's."""
        rank, least = memory.rank, self._host.busy_from(memory)
        if memory.other_cpu > least:
            self._reports[rank] += 1
            # Threads that have ended cannot be listed, but each core that was kept busy took one.
            busy = math.ceil((memory.other_cpu - least) / max(self._host.seconds_of(memory), 1))
            # Listing them costs a file for each, so that is done in reports 1, 2, 4, 8 and so on.
            if self._reports[rank].bit_count() == 1:
                listed = sum(time > least for _, time in memory.other_threads())
                busy = max(busy, listed)
            self._most_busy[rank] = max(busy, self._most_busy[rank])
        return self._most_busy[rank]


SUM: Step[None, CoreSums] = Step(
    "cores.sum", lambda host, _: host.part(CoresLeaf).sums(), merging.of(CoreSums)
)
