"""The report's load, traffic and overhead, from the hosts' running sums."""

import time

import numpy as np

from onlinetrace.arrays import Array, run_starts
from onlinetrace.config import Config
from onlinetrace.model import rank_sets
from onlinetrace.model.detail import Traffic
from onlinetrace.model.measured import OwnCost
from onlinetrace.model.notices import Notice
from onlinetrace.model.report import Documents
from onlinetrace.model.work import MessageSize
from onlinetrace.online.feature import Feature
from onlinetrace.online.groups.root import Groups
from onlinetrace.online.load.leaf import LOAD, TRAFFIC_BINS, HostSums, LoadRequest, WindowSpan, own_memory
from onlinetrace.online.run_state import RunState
from onlinetrace.online.stages.root import StageFinder
from onlinetrace.online.windows import edge_loads
from onlinetrace.online.windows.rank_times import LoadSums, load_field, ranks_per_bin
from onlinetrace.structure.stages import TrackedStage


class Loads(Feature):
    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self.slowest = 0  # the rank, in the latest stage
        self._stages = run.feature(StageFinder).stages
        self._loads: dict[TrackedStage | None, LoadSums] = {}  # None: the whole run
        self._unsettled: dict[TrackedStage | None, LoadSums] = {}  # before each stage; None: after the last
        # The windows in each load that all hosts gave.
        self._spans: dict[TrackedStage, WindowSpan | None] = {}
        self._sums: HostSums | None = None
        self._edges: Array | None = None
        self._serving = 0
        self._lacking = 0  # the ranks that are not in the loads

    def on_window(self) -> None:
        if any(stage not in self._spans for stage in self._stages.stages[-1:]):
            self._gather(with_edges=False)

    def before_report(self) -> None:
        self.run.until_settled(self._gather)

    def report(self, into: Documents) -> None:
        report, detail, size = into.report, into.detail, self.run.ranks.size
        report.load, report.overhead = load_field(self._loads.get(None)), self._overhead()
        for entry, stage in zip(report.stages, self._stages.stages, strict=True):
            entry.load = load_field(self._loads.get(stage))
        detail.edge_loads = [] if self._edges is None else edge_loads.entries(self._edges, size)
        detail.unsettled = list(filter(None, map(load_field, self._unsettled.values())))
        width = ranks_per_bin(size, TRAFFIC_BINS)
        bins, traffic = ranks_per_bin(size, width), np.zeros(TRAFFIC_BINS**2, np.int64)
        if sums := self._sums:
            traffic[sums["traffic"]["key"]] = sums["traffic"]["bytes"]
            report.message_sizes = [
                MessageSize(2**size // 2, count)
                for size, count in enumerate(sums["messages"].tolist())
                if count
            ]
            # Most clusters allow no counters, so only a user who has chosen some misses them.
            is_default = self.run.job.config.counters == Config().counters
            report.warn(
                *(Notice(code) for code in sums["notes"] if not (is_default and code == "no_counters"))
            )
        detail.traffic = Traffic(width, traffic.reshape(TRAFFIC_BINS, -1)[:bins, :bins].tolist())
        self.warn_of_lacking(into, self._lacking)

    def _gather(self, with_edges: bool = True) -> int:
        """A stage's windows can change until the next one has begun."""
        recent, serving = self._stages.stages[-2:], self.run.feature(Groups).serving
        if serving != self._serving:
            self._serving, self._spans = serving, dict.fromkeys(self._spans)
        stages = [stage for stage in recent if self.run.last or self._spans.get(stage) != _span(stage)]
        ends = [0, *(stage.last for stage in recent)]
        unsettled: dict[TrackedStage | None, WindowSpan] = {None: (ends[-1] + 1, None)}
        if recent and recent[-1] not in self._spans:
            unsettled[recent[-1]] = ends[-2] + 1, recent[-1].first - 1
        request = LoadRequest(
            spans=[*map(_span, stages), *unsettled.values()],
            keep=[*ends, *(stage.first - 1 for stage in recent)],
            with_edges=with_edges,
            serving=rank_sets.pack(serving),
        )
        result = self.run.tree.ask(LOAD, request)
        self._lacking = self.run.ranks.everyone & ~result.answered
        if sums := result.value:
            self._sums = _with_lost_hosts(sums, self._sums) if self._sums and self._lacking else sums
            loads = [sums["loads"][index] for index in range(len(sums["loads"]))]
            self._loads |= zip([None, *stages], loads, strict=False)
            self._unsettled |= zip(unsettled, loads[-len(unsettled) :], strict=True)
            self._edges = self._edges if sums["edges"] is None else sums["edges"]
            self._spans |= {stage: _span(stage) for stage in stages if result.complete}
            self.slowest = self._loads[recent[-1] if recent else None]["slowest"]["rank"]
        return self._lacking

    def _overhead(self) -> OwnCost:
        run = self.run
        cost = OwnCost(run.overhead.limit, sorted(run.overhead.skipped))
        if not (hosts := self._sums["cost"] if self._sums else None):
            return cost
        cost.recorder_time = hosts["recorder_time"]
        cost.helper_cpu_time = hosts["cpu_time"] + run.tree.stats().relay_cpu_time + time.process_time()
        cost.memory_per_host = max(hosts["memory"], hosts["root_memory"] + own_memory())
        if (taken := run.ranks.taken) and (by_processes := run.overhead.taken_by_processes) is not None:
            ended = run.now if run.last else run.clock()
            at_end = (run.clock() - ended) / 1e9 if run.last else 0
            cost.taken_by_processes, cost.allowed = by_processes, run.overhead.allowed
            cost.taken = taken.at_start + by_processes + taken.by_readings + taken.by_sampler + at_end
            by_calls = max(cost.recorder_time / run.ranks.size - taken.by_readings, 0)
            cost.slowdown = min((cost.taken + by_calls) / max(run.ranks.seconds(ended), 1e-9), 1)
        return cost


def _span(stage: TrackedStage) -> WindowSpan:
    return stage.first, stage.last


def _with_lost_hosts(sums: HostSums, earlier: HostSums) -> HostSums:
    """Running totals only grow, so where one has shrunk, the earlier figure is the nearer."""
    traffic = np.concatenate([sums["traffic"], earlier["traffic"]])
    traffic = traffic[np.lexsort((-traffic["bytes"], traffic["key"]))]
    if (cost := sums["cost"]) and (earlier_cost := earlier["cost"]):
        for name in ("recorder_time", "cpu_time"):
            cost[name] = max(cost[name], earlier_cost[name])
    sums["messages"] = np.maximum(sums["messages"], earlier["messages"])
    sums["traffic"] = traffic[run_starts(traffic["key"])]
    return sums


FEATURE = Loads
