"""The report's load, traffic and overhead, from the hosts' running sums."""

import time

import numpy as np

from onlinetrace.arrays import Array, run_starts
from onlinetrace.model import rank_sets
from onlinetrace.model.notices import Notice
from onlinetrace.model.old_report import Json
from onlinetrace.online.feature import Feature
from onlinetrace.online.groups.root import Groups
from onlinetrace.online.load.leaf import LOAD, TRAFFIC_BINS, own_memory
from onlinetrace.online.old_draft import Report
from onlinetrace.online.run_state import RunState
from onlinetrace.online.stages.root import StageFinder
from onlinetrace.online.windows import edge_loads
from onlinetrace.online.windows.rank_times import load_field, ranks_per_bin
from onlinetrace.structure.stages import Stage


class Load(Feature):
    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self.slowest = 0  # the rank, in the latest stage
        self._stages = run.feature(StageFinder).stages
        self._loads: dict[Stage | None, Json] = {}  # None: the whole run
        self._unsettled: dict[Stage | None, Json] = {}  # before each stage; None: after the last
        self._spans: dict[Stage, list[int]] = {}  # the windows in each load that all hosts gave
        self._sums: Json = {}
        self._edges: Array | None = None
        self._serving = 0
        self._lacking = 0  # the ranks that are not in the loads

    def on_window(self) -> None:
        if any(stage not in self._spans for stage in self._stages.stages[-1:]):
            self._gather(with_edges=False)

    def before_report(self) -> None:
        self.run.until_settled(self._gather)

    def report(self, into: Report) -> None:
        sums, size = self._sums, self.run.ranks.size
        into.add(load=load_field(self._loads.get(None)), overhead=self._overhead())
        into.add_to_each(
            "stages", "load", (load_field(self._loads.get(stage)) for stage in self._stages.stages)
        )
        width = ranks_per_bin(size, TRAFFIC_BINS)
        bins, traffic = ranks_per_bin(size, width), np.zeros(TRAFFIC_BINS**2, np.int64)
        if sums:
            traffic[sums["traffic"]["key"]] = sums["traffic"]["bytes"]
            into.report.warn(*map(Notice, sums["notes"]))
        into.add_detail(
            edge_loads=[] if self._edges is None else edge_loads.entries(self._edges, size),
            unsettled=list(filter(None, map(load_field, self._unsettled.values()))),
        )
        sent = traffic.reshape(TRAFFIC_BINS, -1)[:bins, :bins].tolist()
        into.add_detail(traffic={"ranks_per_bin": width, "bytes": sent})
        if lacking := self._lacking & self.run.ranks.answering:
            message = f"The load and the traffic lack the latest work of {rank_sets.phrase(lacking)}."
            into.warn({"incomplete_totals": message})

    def _gather(self, with_edges: bool = True) -> int:
        """A stage's windows can change until the next one has begun."""
        recent, serving = self._stages.stages[-2:], self.run.feature(Groups).serving
        if serving != self._serving:
            self._serving, self._spans = serving, {stage: [] for stage in self._spans}
        stages = [stage for stage in recent if self.run.last or self._spans.get(stage) != _span(stage)]
        ends = [0, *(stage.last for stage in recent)]
        unsettled: dict[Stage | None, list[int | None]] = {None: [ends[-1] + 1, None]}
        if recent and recent[-1] not in self._spans:
            unsettled[recent[-1]] = [ends[-2] + 1, recent[-1].first - 1]
        params = {
            "spans": [*map(_span, stages), *unsettled.values()],
            "keep": [*ends, *(stage.first - 1 for stage in recent)],
            "edges": with_edges,
            "serving": rank_sets.pack(serving),
        }
        result = self.run.tree.ask(LOAD, params)
        self._lacking = self.run.ranks.everyone & ~result.answered
        if sums := result.value:
            self._sums = _with_lost_hosts(sums, self._sums) if self._sums and self._lacking else sums
            loads = [sums["loads"][index] for index in range(len(sums["loads"]))]
            self._loads |= zip([None, *stages], loads, strict=False)
            self._unsettled |= zip(unsettled, loads[-len(unsettled) :], strict=True)
            self._edges = self._edges if sums["edges"] is None else sums["edges"]
            self._spans |= {stage: _span(stage) for stage in stages if result.complete}
            self.slowest = self._loads[recent[-1] if recent else None]["slowest"][1]
        return self._lacking

    def _overhead(self) -> Json:
        run, sums = self.run, self._sums
        found = {"limit": run.overhead.limit, "skipped": sorted(run.overhead.skipped)}
        if sums.get("cpu_time") is None:
            return found | dict.fromkeys(("slowdown", "recorder_time", "helper_cpu_time", "memory_per_host"))
        relays, taken = run.tree.stats().relay_cpu_time, run.overhead.taken
        added = None if taken is None else taken + sums["recorder_time"] / run.ranks.size
        elapsed = run.ranks.seconds(run.now if run.last else run.clock())
        return found | {
            "slowdown": added and min(added / max(elapsed, 1e-9), 1),
            "recorder_time": sums["recorder_time"],
            "helper_cpu_time": sums["cpu_time"] + relays + time.process_time(),
            "memory_per_host": max(sums["memory"], (sums["root_memory"] or 0) + own_memory()),
        }


def _span(stage: Stage) -> list[int]:
    return [stage.first, stage.last]


def _with_lost_hosts(sums: Json, earlier: Json) -> Json:
    """Running totals only grow, so where one has shrunk, the earlier figure is the nearer."""
    traffic = np.concatenate([sums["traffic"], earlier["traffic"]])
    traffic = traffic[np.lexsort((-traffic["bytes"], traffic["key"]))]
    largest = {name: max(sums[name], earlier[name]) for name in ("recorder_time", "cpu_time") if sums[name]}
    return sums | largest | {"traffic": traffic[run_starts(traffic["key"])]}


FEATURE = Load
