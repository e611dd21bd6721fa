"""The report's `placement`, and the warnings of slow hosts and shared cores."""

from collections import Counter

from onlinetrace.model.machine import PlacedHost, Placement, SharedCores, SlowHost
from onlinetrace.model.notices import Notice
from onlinetrace.model.report import Documents
from onlinetrace.online.feature import Feature
from onlinetrace.online.placement.leaf import LOAD_STEP, LOOK, MOST_HOSTS, HostRanks, HostSurvey, lowest_ranks
from onlinetrace.online.run_state import RunState

_MOST_BINDINGS = 16
# A host is slow if its ranks compute this many times as long as the median host's, for at least
# this much more of the run.
_SLOW_RATIO, _SLOW_EXCESS = 1.2, 0.05


class PlacementFeature(Feature):
    live_only = True

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self._survey: HostSurvey | None = None
        self._bound: list[HostRanks] = []  # each host's latest bindings
        self._hosts: list[PlacedHost] = []
        self._bindings: list[list[str | None]] = []

    def before_report(self) -> None:
        self._survey = self.run.tree.ask(LOOK, None).value or self._survey
        if self._survey and self._survey["hosts"]:
            self._note_bindings(self._survey["hosts"])

    def report(self, into: Documents) -> None:
        if not (survey := self._survey):
            return
        slow = _slow_hosts(survey)
        shared = [SharedCores(entry["host"], entry["ranks"], entry["cpus"]) for entry in survey["sharing"]]
        into.report.placement = Placement(self._hosts, self._bindings, slow, shared)
        if slow:
            into.report.warn(Notice("slow_host"))
        if shared:
            into.report.warn(Notice("shared_core", figures={"hosts": survey["crowded"]}))

    def _note_bindings(self, news: list[HostRanks]) -> None:
        by_host = {entry["host"]: entry for entry in self._bound + news}
        self._bound = lowest_ranks(MOST_HOSTS)([list(by_host.values())])
        common = Counter(entry["cpus"] for entry in self._bound).most_common(_MOST_BINDINGS)
        index = {binding: number for number, (binding, _) in enumerate(common)}
        self._hosts = [
            PlacedHost(entry["host"], entry["ranks"], index.get(entry["cpus"])) for entry in self._bound
        ]
        self._bindings = [[cpus or None for cpus in binding.split(" ")] for binding in index]


def _slow_hosts(survey: HostSurvey) -> list[SlowHost]:
    if not (steps := sorted(Counter(survey["loads"]).elements())):
        return []
    median = LOAD_STEP ** steps[(len(steps) - 1) // 2]
    return [
        SlowHost(**entry, ratio=entry["load"] / median)
        for entry in survey["busiest"]
        if entry["load"] >= max(_SLOW_RATIO * median, median + _SLOW_EXCESS)
    ]


FEATURE = PlacementFeature
