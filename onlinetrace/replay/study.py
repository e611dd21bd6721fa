"""All that replaying finds in one region. A large region is taken piece by piece, and the pieces add up."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from onlinetrace.arrays import Array
from onlinetrace.model.detail import Pair
from onlinetrace.replay import changes, critical_path, losses, waiting
from onlinetrace.replay.engine import Course, Durations, Lane, Replayer, Schedule
from onlinetrace.replay.graph import Graph

_STEPS = 64
# Each fix costs a replay. Past this many events, they are tried on an even sample of the pieces.
_ALWAYS_TRIED = 400_000
_SHARE_TRIED = 0.1


class Study:
    """Times are nanoseconds. After a change, `ideal`, `useful` and `path` follow it, and `parts` do not."""

    def __init__(self, change: changes.WhatIf = changes.NO_CHANGE) -> None:
        self.change = change
        self.events = 0
        self.time = 0.0  # measured
        self.replayed = 0.0  # from the dependencies and typical costs
        self.ideal = 0.0  # on a network with no cost: the span
        self.predicted = 0.0
        self.blind = 0.0  # in calls whose other end is unknown, over all ranks
        self.useful: defaultdict[int, float] = defaultdict(float)  # by rank
        self.off_cpu = Counter[losses.Column]()  # in bursts: `off_cpu` and `blocked`
        self.metered = 0.0  # the time in bursts for which `off_cpu` is known
        self.bursts = 0.0  # as measured
        self.clusters = Counter[int]()  # their bursts, as measured
        self.counts = Counter[Pair]()  # of calls, by `Calls.spent`
        self.path = critical_path.PathTimes()
        self.parts: defaultdict[losses.Part, losses.Spent] = defaultdict(losses.Spent)
        # Over all ranks: what each loss takes, and what a replay without it saves.
        self.lost, self.saved = Counter[losses.Column](), Counter[losses.Column]()
        self._tried = 0.0  # the time of the pieces that those are of
        self.computing: list[tuple[float, float]] = []  # a time, and the compute time of all ranks until then
        self._courses: defaultdict[str, Course] | None = None  # by replay, where graphs follow each other

    @classmethod
    def of_pieces(cls, graphs: Callable[[], Iterable[Graph]], change: changes.WhatIf) -> "Study":
        """Of the consecutive pieces of one region. They are read again if lanes must start with other leads."""
        leads: dict[str, dict[Lane, float]] = {}
        for _ in range(2):
            study, periodic = cls(change), False
            study._courses = defaultdict(
                lambda: Course({}), {name: Course(by_lane) for name, by_lane in leads.items()}
            )
            for graph in graphs():
                study.add(graph)
                periodic |= graph.calls.periodic
                del graph  # before the next is made
            leads = {name: course.leads() for name, course in study._courses.items()}
            if not periodic or not any(leads.values()):
                break
        return study

    def add(self, graph: Graph) -> None:
        calls = graph.calls
        if not calls.main.any() and self._courses is None:
            return
        replayer, unchanged = Replayer(graph), self.change == changes.NO_CHANGE
        measured = changes.measured(graph)
        by_itself = schedule = replayer.as_measured(measured)
        if self._courses is not None:
            schedule = self._courses["measured"].run(replayer, measured, measured=True)
        time = schedule.time
        if not unchanged:
            schedule = self._run("changed", replayer, changes.changed(graph, self.change))
        self.events += len(calls.of_row)
        self.time += time
        self.predicted += schedule.time
        self.replayed += self._run("typical", replayer, changes.typical(graph)).time
        ideal = self._run("ideal", replayer, changes.ideal(graph, schedule.durations.burst))
        self.ideal += ideal.time
        if not calls.main.any():
            return

        main = calls.on_main
        self.blind += float(graph.cost[graph.blind & main].sum())
        self.off_cpu["off_cpu"] += int(calls.preempted[main].sum())
        self.off_cpu["blocked"] += int(calls.blocked[main].sum())
        self.metered += float(calls.burst[main & calls.metered].sum())
        self._add_totals(graph, main)
        self._add_computing(graph)
        self.path.add(critical_path.path_times(graph, schedule))
        useful = calls.by_lane(schedule.durations.burst)[calls.main]
        for rank, work in zip(calls.rank[calls.first[calls.main]].tolist(), useful.tolist(), strict=True):
            self.useful[rank] += work
        if not unchanged:
            ideal = self._run("unchanged ideal", replayer, changes.ideal(graph))
        self._add_losses(replayer, ideal, by_itself.time, time)

    @property
    def rank_time(self) -> float:
        """`time` for each rank."""
        return self.time * len(self.useful)

    @property
    def work(self) -> float:
        return sum(self.useful.values())

    def ranks_computing(self) -> tuple[float, float, list[float]]:
        """The start, the end, and the mean number of ranks computing in each of the equal steps between."""
        times, total = np.array(self.computing).T
        edges = np.linspace(times[0], times[-1], _STEPS + 1)
        return times[0], times[-1], (np.diff(np.interp(edges, times, total)) / np.diff(edges)).tolist()

    def _run(self, name: str, replayer: Replayer, durations: Durations) -> Schedule:
        return (
            replayer.run(durations) if self._courses is None else self._courses[name].run(replayer, durations)
        )

    def _add_totals(self, graph: Graph, main: Array) -> None:
        calls = graph.calls
        self.bursts += float(calls.burst[main].sum())
        self.clusters += critical_path.sums(calls.cluster[main], calls.burst[main])
        place, examples = calls.places
        counts = np.bincount(place[main], minlength=len(examples))
        pairs = zip(*(sites[examples].tolist() for sites in calls.spent), strict=True)
        for pair, count in zip(pairs, counts.tolist(), strict=True):
            if count:
                self.counts[pair] += count

    def _add_losses(self, replayer: Replayer, ideal: Schedule, time: float, added: float) -> None:
        """`time` is the piece's own, and `added` what it adds to the region's."""
        graph, ranks = replayer.graph, len(self.useful)
        charges = waiting.charge(graph, ideal.exit - ideal.entry)
        for part, spent in losses.divide(graph, charges):
            self.parts[part].add(spent)
            self.lost["transfer"] += round(spent.time) * (part.column == "transfer")
        self.saved["transfer"] += round((added - ideal.time) * ranks)
        if self.events <= _ALWAYS_TRIED or self._tried < _SHARE_TRIED * self.time:
            self._tried += added
            for column, lost, mended in losses.mended(graph, charges, time):
                self.lost[column] += round(lost)
                self.saved[column] += round((time - replayer.run(mended).time) * ranks)

    def _add_computing(self, graph: Graph) -> None:
        calls = graph.calls
        start, before = self.computing[-1] if self.computing else ((calls.entry - calls.burst).min(), 0)
        edges = np.linspace(start, max(calls.exit.max(), start + 1), _STEPS + 1)
        total = before + np.append(0, critical_path.computing(graph, edges).cumsum())
        self.computing += zip(edges.tolist(), total.tolist(), strict=True)
