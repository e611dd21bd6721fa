"""All that replaying finds in one region. A large region is taken piece by piece, and the pieces add up."""

from collections import defaultdict

import numpy as np

from onlinetrace.insight import changes, critical_path, fixes, waiting
from onlinetrace.insight.graph import Graph
from onlinetrace.insight.replay import Replayer

_STEPS = 64
# Each fix costs a replay. Past this many events, they are tried on an even sample of the pieces.
_ALWAYS_TRIED = 400_000
_SHARE_TRIED = 0.1


class Study:
    """Times are nanoseconds. After a change, `ideal`, `useful` and `path` follow it; no loss is sought."""

    def __init__(self, change: changes.WhatIf = changes.NO_CHANGE) -> None:
        self.change = change
        self.events = 0
        self.time = 0.0  # measured
        self.replayed = 0.0  # from the dependencies and typical costs
        self.ideal = 0.0  # on a network with no cost: the span
        self.predicted = 0.0
        self.rank_time = 0.0  # `time` for each rank
        self.blind = 0.0  # in calls whose other end is unknown, over all ranks
        self.useful: defaultdict[int, float] = defaultdict(float)  # by rank
        self.off_cpu = 0.0
        self.metered = 0.0  # the time in bursts for which `off_cpu` is known
        self.preempted: set[int] = set()  # the ranks that were kept off the CPU most
        self.path = critical_path.PathTimes()
        self.waits: defaultdict[waiting.Wait, waiting.Waited] = defaultdict(waiting.Waited)
        self.gains: defaultdict[fixes.Loss, fixes.Gain] = defaultdict(fixes.Gain)
        self.tried = 0.0  # the time of the pieces that `gains` are of
        self.computing: list[tuple[float, float]] = []  # a time, and the compute time of all ranks until then

    def add(self, graph: Graph) -> None:
        calls = graph.calls
        if not calls.main.any():
            return
        main = calls.main[calls.lane]
        replayer = Replayer(graph)
        schedule = replayer.as_measured(changes.measured(graph))
        self.events += len(calls.of_row)
        self.time += schedule.time
        self.rank_time += schedule.time * calls.main.sum()
        self.replayed += replayer.run(changes.typical(graph)).time
        self.blind += float(graph.cost[graph.blind & main].sum())
        self.off_cpu += float((calls.preempted + calls.blocked)[main].sum())
        self.metered += float(calls.burst[main & calls.metered].sum())
        self.preempted |= waiting.foremost(calls.rank[main], calls.preempted[main])
        self._add_computing(graph)

        if self.change == changes.NO_CHANGE:
            self._add_losses(replayer, schedule.time)
        else:
            schedule = replayer.run(changes.changed(graph, self.change))
        self.predicted += schedule.time
        self.ideal += replayer.run(changes.ideal(graph, schedule.durations.burst)).time
        self.path.add(critical_path.path_times(graph, schedule))
        useful = calls.by_lane(schedule.durations.burst)[calls.main]
        for rank, own in zip(calls.rank[calls.first[calls.main]].tolist(), useful.tolist(), strict=True):
            self.useful[rank] += own

    @property
    def work(self) -> float:
        return sum(self.useful.values())

    def ranks_computing(self) -> tuple[float, float, list[float]]:
        """The start, the end, and the mean number of ranks computing in each of the equal steps between."""
        times, total = np.array(self.computing).T
        edges = np.linspace(times[0], times[-1], _STEPS + 1)
        return times[0], times[-1], (np.diff(np.interp(edges, times, total)) / np.diff(edges)).tolist()

    def _add_losses(self, replayer: Replayer, time: float) -> None:
        graph = replayer.graph
        charges = waiting.charge(graph)
        for wait, waited in waiting.summarise(graph, charges).items():
            self.waits[wait].add(waited)
        if self.events <= _ALWAYS_TRIED or self.tried < _SHARE_TRIED * self.time:
            self.tried += time
            for loss, lost, mended in fixes.candidates(graph, charges, time):
                self.gains[loss].lost += float(lost / graph.calls.main.sum())
                self.gains[loss].saved += time - replayer.run(mended).time

    def _add_computing(self, graph: Graph) -> None:
        calls = graph.calls
        start, before = self.computing[-1] if self.computing else ((calls.entry - calls.burst).min(), 0)
        edges = np.linspace(start, max(calls.exit.max(), start + 1), _STEPS + 1)
        total = before + np.append(0, critical_path.computing(graph, edges).cumsum())
        self.computing += zip(edges.tolist(), total.tolist(), strict=True)
