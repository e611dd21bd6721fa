"""A host's cores and load, and which of its ranks share a core."""

import contextlib
import math
import os
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

from onlinetrace.online import merging
from onlinetrace.online.host import Host
from onlinetrace.online.step import Step
from onlinetrace.online.windows.rank_times import RankTimes
from onlinetrace.ranges import format_ranks

MOST_HOSTS = 1024
LOAD_STEP = 1.005  # between the bins in which hosts' loads are counted
_MOST_NAMED = 8
_SLOW_AFTER = 1e9  # nanoseconds of a rank's time, before which no host is called slow

Cores = frozenset[int]


class PlacementLeaf:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._cores: dict[int, Cores] = {}
        self._sharing: list[list[Any]] = []
        self._windows = 0

    def look(self) -> dict[str, Any]:
        host = self._host
        useful, busy = (
            sum(float(times[at]) for times in host.part(RankTimes).times.values()) for at in (0, 1)
        )
        self._windows += 1
        part: dict[str, Any] = {"hosts": [], "loads": {}, "busiest": []}
        # Bindings seldom change, so they are read and sent in windows 1, 2, 4, 8 and so on.
        if host.ranks and (self._windows.bit_count() == 1 or self._cores.keys() != host.ranks.keys()):
            part["hosts"] = [self._survey(host)]
        if useful > 0 and busy > _SLOW_AFTER * len(host.ranks):
            load = useful / busy
            part["loads"] = {round(math.log(load, LOAD_STEP)): 1}
            part["busiest"] = [[load, host.name, format_ranks(host.ranks)]]
        return part | {"sharing": self._sharing, "crowded": len(self._sharing)}

    def _survey(self, host: Host) -> list[Any]:
        for number, rank in host.ranks.items():
            self._cores.setdefault(number, frozenset())
            if rank.state == "running":
                with contextlib.suppress(OSError):
                    self._cores[number] = frozenset(os.sched_getaffinity(rank.memory.pid))
        known = {number: cores for number, cores in self._cores.items() if cores}
        shared = sharing_ranks(known)
        # Two threads of one core are shared by mistake only if there is a whole core for each rank.
        if not shared and len(known) <= len(set(_physical_cores().values())):
            whole = {n: frozenset(_physical_cores().get(c, c) for c in cores) for n, cores in known.items()}
            shared = sharing_ranks(whole)
        cpus = format_ranks(cpu for number in shared for cpu in known[number])
        self._sharing = [[min(shared), host.name, format_ranks(shared), cpus]] if shared else []
        texts = {cores: format_ranks(cores) for cores in set(self._cores.values())}
        binding = [texts[self._cores[number]] for number in sorted(self._cores)]
        return [min(self._cores), host.name, format_ranks(self._cores), " ".join(binding)]


def sharing_ranks(allowed: dict[int, Cores]) -> list[int]:
    """The ranks that are confined to some set of cores which is smaller than their number."""
    shared: set[int] = set()
    for cores in [*set(allowed.values()), frozenset[int]().union(*allowed.values())]:
        within = [rank for rank, own in allowed.items() if own <= cores]
        # Smaller sets name the culprits better than the whole host does.
        if len(within) > len(cores) and not (shared and cores not in allowed.values()):
            shared.update(within)
    return sorted(shared)


@cache
def _physical_cores() -> dict[int, int]:
    """For each CPU, the first CPU of its core."""
    cores = {}
    for path in Path("/sys/devices/system/cpu").glob("cpu[0-9]*/topology/thread_siblings_list"):
        with contextlib.suppress(OSError, ValueError):
            cores[int(path.parts[-3][3:])] = int(path.read_text().replace("-", ",").split(",")[0])
    return cores


def _merge(first: Any, second: Any) -> dict[str, Any]:
    return {
        "hosts": sorted(first["hosts"] + second["hosts"])[:MOST_HOSTS],
        "loads": dict(Counter(first["loads"]) + Counter(second["loads"])),
        "busiest": sorted(first["busiest"] + second["busiest"], reverse=True)[:_MOST_NAMED],
        "sharing": sorted(first["sharing"] + second["sharing"])[:_MOST_NAMED],
        "crowded": first["crowded"] + second["crowded"],
    }


LOOK: Step[None, dict[str, Any]] = Step(
    "placement.look", lambda host, _: host.part(PlacementLeaf).look(), merging.pairwise(_merge)
)
