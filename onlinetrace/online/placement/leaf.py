"""A host's cores and load, and which of its ranks share a core."""

import contextlib
import math
import os
from itertools import chain
from typing import Annotated, TypedDict

from onlinetrace.online import merging
from onlinetrace.online.cpus import Cpus, physical_cores, too_confined
from onlinetrace.online.host import Host
from onlinetrace.online.step import Step
from onlinetrace.online.windows.rank_times import RankTimes
from onlinetrace.ranges import format_ranks

MOST_HOSTS = 1024
LOAD_STEP = 1.005  # between the bins in which hosts' loads are counted
_MOST_NAMED = 8
_SLOW_AFTER = 1e9  # nanoseconds of a rank's time, before which no host is called slow


class HostRanks(TypedDict):
    first: int  # the lowest of the ranks
    host: str
    ranks: str
    cpus: str


class HostLoad(TypedDict):
    host: str
    ranks: str
    load: float


def lowest_ranks(most: int) -> merging.Rule:
    return lambda lists: sorted(chain(*lists), key=lambda entry: entry["first"])[:most]


def _highest_loads(lists: list[list[HostLoad]]) -> list[HostLoad]:
    return sorted(chain(*lists), key=lambda entry: (entry["load"], entry["host"]), reverse=True)[:_MOST_NAMED]


class HostSurvey(TypedDict):
    hosts: Annotated[list[HostRanks], lowest_ranks(MOST_HOSTS)]  # `cpus` has each rank's, with spaces between
    sharing: Annotated[list[HostRanks], lowest_ranks(_MOST_NAMED)]  # the ranks that have too few cores
    crowded: Annotated[int, sum]  # how many hosts have such ranks
    loads: Annotated[dict[int, int], merging.by_key(sum)]  # how many hosts have a load of LOAD_STEP ** key
    busiest: Annotated[list[HostLoad], _highest_loads]


class PlacementLeaf:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._cores: dict[int, Cpus] = {}
        self._sharing: list[HostRanks] = []
        self._windows = 0

    def look(self) -> HostSurvey:
        host = self._host
        useful, busy = (
            sum(float(times[at]) for times in host.part(RankTimes).times.values()) for at in (0, 1)
        )
        self._windows += 1
        # Bindings seldom change, so they are read and sent in windows 1, 2, 4, 8 and so on.
        is_due = self._windows.bit_count() == 1 or self._cores.keys() != host.ranks.keys()
        hosts = [self._read_bindings(host)] if host.ranks and is_due else []
        survey = HostSurvey(
            hosts=hosts, sharing=self._sharing, crowded=len(self._sharing), loads={}, busiest=[]
        )
        if useful > 0 and busy > _SLOW_AFTER * len(host.ranks):
            load = useful / busy
            survey["loads"] = {round(math.log(load, LOAD_STEP)): 1}
            survey["busiest"] = [{"host": host.name, "ranks": format_ranks(host.ranks), "load": load}]
        return survey

    def _read_bindings(self, host: Host) -> HostRanks:
        for number, rank in host.ranks.items():
            self._cores.setdefault(number, frozenset())
            if rank.state == "running":
                with contextlib.suppress(OSError):
                    self._cores[number] = frozenset(os.sched_getaffinity(host.memories[number].pid))
        known = {number: cores for number, cores in self._cores.items() if cores}
        shared = too_confined(known)
        # Two threads of one core are shared by mistake only if there is a whole core for each rank.
        if not shared and len(known) <= len(set(physical_cores().values())):
            whole = {n: frozenset(physical_cores().get(c, c) for c in cores) for n, cores in known.items()}
            shared = too_confined(whole)
        cpus = format_ranks(cpu for number in shared for cpu in known[number])
        self._sharing = [self._entry(shared, cpus)] if shared else []
        texts = {cores: format_ranks(cores) for cores in set(self._cores.values())}
        binding = [texts[self._cores[number]] for number in sorted(self._cores)]
        return self._entry(list(self._cores), " ".join(binding))

    def _entry(self, ranks: list[int], cpus: str) -> HostRanks:
        return {"first": min(ranks), "host": self._host.name, "ranks": format_ranks(ranks), "cpus": cpus}


LOOK: Step[None, HostSurvey] = Step(
    "placement.look", lambda host, _: host.part(PlacementLeaf).look(), merging.of(HostSurvey)
)
