"""The report's `placement`, and the warnings of slow hosts and shared cores."""

from collections import Counter
from typing import Any

from onlinetrace.online.feature import Feature, RunState
from onlinetrace.online.old_draft import Report
from onlinetrace.online.placement.leaf import LOAD_STEP, LOOK, MOST_HOSTS

_MOST_BINDINGS = 16
# A host is slow if its ranks compute this many times as long as the median host's, for at least
# this much more of the run.
_SLOW_RATIO, _SLOW_EXCESS = 1.2, 0.05


class Placement(Feature):
    live_only = True

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self._merged: dict[str, Any] | None = None
        self._hosts: dict[str, list[Any]] = {}
        self._layout: dict[str, Any] = {"hosts": [], "bindings": []}

    def before_report(self) -> None:
        self._merged = self.run.tree.ask(LOOK, None).value or self._merged
        if self._merged and self._merged["hosts"]:
            self._list(self._merged["hosts"])

    def report(self, into: Report) -> None:
        if not (merged := self._merged):
            return
        slow, warnings = _slow_hosts(merged["loads"], merged["busiest"]), {}
        sharing = [
            {"host": name, "ranks": ranks, "cores": cores} for _, name, ranks, cores in merged["sharing"]
        ]
        into.add(placement=self._layout | {"slow_hosts": slow, "shared_cores": sharing})
        if slow:
            named = ", ".join(f"{entry['host']} ({entry['ratio']:.2f} times)" for entry in slow)
            warnings["slow_host"] = (
                f"Ranks compute for longer than on the median host on {named}. "
                "Such a host is slower, is busy with something else, or was given more work."
            )
        if sharing:
            more = merged["crowded"] - 1
            warnings["shared_core"] = (
                "Ranks {ranks} on {host} have too few cores for one each: they run on CPUs {cores}.".format(
                    **sharing[0]
                )
                + f" So it is on {more} more {'host' if more == 1 else 'hosts'}." * (more > 0)
                + " A rank that waits for its core looks like slow communication in the others."
                " Check the launcher's binding."
            )
        into.warn(warnings)

    def _list(self, news: list[list[Any]]) -> None:
        self._hosts |= {entry[1]: entry for entry in news}
        entries = sorted(self._hosts.values())[:MOST_HOSTS]
        self._hosts = {entry[1]: entry for entry in entries}
        common = Counter(entry[3] for entry in entries).most_common(_MOST_BINDINGS)
        index = {binding: number for number, (binding, _) in enumerate(common)}
        self._layout = {
            "hosts": [
                {"name": name, "ranks": ranks, "binding": index.get(b)} for _, name, ranks, b in entries
            ],
            "bindings": [[cores or None for cores in binding.split(" ")] for binding in index],
        }


def _slow_hosts(loads: dict[int, int], busiest: list[list[Any]]) -> list[dict[str, Any]]:
    if not loads:
        return []
    steps = sorted(Counter(loads).elements())
    median = LOAD_STEP ** steps[(len(steps) - 1) // 2]
    return [
        {"host": name, "ranks": ranks, "load": load, "ratio": load / median}
        for load, name, ranks in busiest
        if load >= _SLOW_RATIO * median and load - median >= _SLOW_EXCESS
    ]


FEATURE = Placement
