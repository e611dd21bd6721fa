"""Where the ranks run: their hosts and cores, hosts that are slow, and ranks that share a core."""

import contextlib
import math
import os
from collections import Counter
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from onlinetrace.analyses.watcher import Findings, View, Watcher
from onlinetrace.job import Job
from onlinetrace.ranges import format_ranks

if TYPE_CHECKING:
    from onlinetrace.analyses.host import Host

_MOST_HOSTS = 1024
_MOST_BINDINGS = 16
_MOST_NAMED = 8
_STEP = 1.005  # between the bins in which hosts' loads are counted
# A host is slow if its ranks compute this many times as long as the median host's, for at least
# this much more of the run, after this many ns.
_SLOW_RATIO, _SLOW_EXCESS, _SLOW_AFTER = 1.2, 0.05, 1e9

Cores = frozenset[int]


class Placement(Watcher):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._cores: dict[int, Cores] = {}
        self._sharing: list[list[Any]] = []
        self._windows = self._useful = self._busy = 0
        self._hosts: dict[str, list[Any]] = {}  # at the root
        self._layout: dict[str, Any] = {"hosts": [], "bindings": []}

    def leaf(self, host: "Host") -> dict[str, Any]:
        self._useful += sum(int(rank.useful) for rank in host.ranks.values())
        self._busy += sum(int(rank.busy) for rank in host.ranks.values())
        self._windows += 1
        part: dict[str, Any] = {"hosts": [], "loads": {}, "busiest": []}
        # Bindings seldom change, so they are read and sent in windows 1, 2, 4, 8 and so on.
        if host.ranks and (self._windows.bit_count() == 1 or self._cores.keys() != host.ranks.keys()):
            part["hosts"] = [self._survey(host)]
        if self._useful > 0 and self._busy > _SLOW_AFTER * len(host.ranks):
            load = self._useful / self._busy
            part["loads"] = {round(math.log(load, _STEP)): 1}
            part["busiest"] = [[load, host.name, format_ranks(host.ranks)]]
        return part | {"sharing": self._sharing, "crowded": len(self._sharing)}

    @staticmethod
    def merge(first: Any, second: Any) -> dict[str, Any]:
        return {
            "hosts": sorted(first["hosts"] + second["hosts"])[:_MOST_HOSTS],
            "loads": dict(Counter(first["loads"]) + Counter(second["loads"])),
            "busiest": sorted(first["busiest"] + second["busiest"], reverse=True)[:_MOST_NAMED],
            "sharing": sorted(first["sharing"] + second["sharing"])[:_MOST_NAMED],
            "crowded": first["crowded"] + second["crowded"],
        }

    def root(self, merged: Any, view: View) -> Findings:
        if merged["hosts"]:
            self._list(merged["hosts"])
        slow = _slow_hosts(merged["loads"], merged["busiest"])
        sharing = [
            {"host": name, "ranks": ranks, "cores": cores} for _, name, ranks, cores in merged["sharing"]
        ]
        findings = Findings({"placement": self._layout | {"slow_hosts": slow, "shared_cores": sharing}})
        if slow:
            named = ", ".join(f"{entry['host']} ({entry['ratio']:.2f} times)" for entry in slow)
            findings.warnings["slow_host"] = (
                f"Ranks compute for longer than on the median host on {named}. "
                "Such a host is slower, is busy with something else, or was given more work."
            )
        if sharing:
            more = merged["crowded"] - 1
            findings.warnings["shared_core"] = (
                "Ranks {ranks} on {host} have too few cores for one each: they run on CPUs {cores}.".format(
                    **sharing[0]
                )
                + f" So it is on {more} more {'host' if more == 1 else 'hosts'}." * (more > 0)
                + " A rank that waits for its core looks like slow communication in the others."
                " Check the launcher's binding."
            )
        return findings

    def _survey(self, host: "Host") -> list[Any]:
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

    def _list(self, news: list[list[Any]]) -> None:
        self._hosts |= {entry[1]: entry for entry in news}
        entries = sorted(self._hosts.values())[:_MOST_HOSTS]
        self._hosts = {entry[1]: entry for entry in entries}
        common = Counter(entry[3] for entry in entries).most_common(_MOST_BINDINGS)
        index = {binding: number for number, (binding, _) in enumerate(common)}
        self._layout = {
            "hosts": [
                {"name": name, "ranks": ranks, "binding": index.get(b)} for _, name, ranks, b in entries
            ],
            "bindings": [[cores or None for cores in binding.split(" ")] for binding in index],
        }


def sharing_ranks(allowed: dict[int, Cores]) -> list[int]:
    """The ranks that are confined to some set of cores which is smaller than their number."""
    shared: set[int] = set()
    for cores in [*set(allowed.values()), frozenset[int]().union(*allowed.values())]:
        within = [rank for rank, own in allowed.items() if own <= cores]
        # Smaller sets name the culprits better than the whole host does.
        if len(within) > len(cores) and not (shared and cores not in allowed.values()):
            shared.update(within)
    return sorted(shared)


def _slow_hosts(loads: dict[int, int], busiest: list[list[Any]]) -> list[dict[str, Any]]:
    if not loads:
        return []
    steps = sorted(Counter(loads).elements())
    median = _STEP ** steps[(len(steps) - 1) // 2]
    return [
        {"host": name, "ranks": ranks, "load": load, "ratio": load / median}
        for load, name, ranks in busiest
        if load >= _SLOW_RATIO * median and load - median >= _SLOW_EXCESS
    ]


@cache
def _physical_cores() -> dict[int, int]:
    """For each CPU, the first CPU of its core."""
    cores = {}
    for path in Path("/sys/devices/system/cpu").glob("cpu[0-9]*/topology/thread_siblings_list"):
        with contextlib.suppress(OSError, ValueError):
            cores[int(path.parts[-3][3:])] = int(path.read_text().replace("-", ",").split(",")[0])
    return cores
