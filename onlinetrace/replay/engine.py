"""The replay engine: when would every call end, if bursts and transfers took other times?

A call ends at the length of the longest path to it.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from onlinetrace.arrays import Array
from onlinetrace.graphs import LongestPaths
from onlinetrace.replay.graph import Graph

# A lane's lead on the others that changes by less than this share of the region is not worth a second pass.
_SETTLED = 0.002

Lane = tuple[int, int]  # a rank and its thread


class Durations(NamedTuple):
    """Nanoseconds. A call ends `cost` after it began, and no sooner than `flight` after each source began."""

    burst: Array
    cost: Array
    flight: Array  # for each dependency


class Schedule(NamedTuple):
    durations: Durations
    entry: Array
    exit: Array
    lengths: Array  # of each lane
    time: float  # the longest of the lanes that initialised MPI


class Replayer:
    """Node 0 is the origin, and node c + 1 is the end of call c. Then come the hubs, one for each collective."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        calls, collectives, dependencies = graph.calls, graph.collectives, graph.dependencies
        count = len(calls)
        self.begin = calls.entry[calls.first] - calls.burst[calls.first]
        self.end = calls.exit[calls.last]

        # The node from which each call, then each hub, is reached.
        before = np.concatenate([np.arange(count), count + 1 + np.arange(collectives.count)])
        before[calls.first] = 0
        # Each edge passes through the start of a call, and so through the burst before that call.
        tail = np.concatenate([before[:count], before[dependencies.source], before[collectives.enter]])
        head = 1 + np.concatenate([np.arange(count), dependencies.target, count + collectives.hub])
        self._paths = LongestPaths(tail, head, 1 + len(before), origin=0)

    def as_measured(self, durations: Durations) -> Schedule:
        """What `run` gives for the measured durations, without the work."""
        calls, lengths = self.graph.calls, self.end - self.begin
        entry, end = calls.entry - self.begin.min(), calls.exit - self.begin.min()
        return Schedule(durations, entry, end, lengths, float(lengths[calls.main].max(initial=0)))

    def run(self, durations: Durations) -> Schedule:
        """Whole iterations follow others like them, so lanes start with the leads that they end with."""
        schedule = self.run_from(self.begin, durations)
        calls = self.graph.calls
        moved = schedule.lengths - (self.end - self.begin)
        if calls.periodic and _unsettled(moved[calls.main], schedule.time):
            return self.run_from(self.begin + moved, durations)
        return schedule

    def run_from(self, begin: Array, durations: Durations) -> Schedule:
        """With each lane's first burst beginning at that time."""
        calls, collectives = self.graph.calls, self.graph.collectives
        begin = begin - begin.min()
        lead = np.concatenate([durations.burst, np.zeros(collectives.count)])
        lead[calls.first] += begin
        count, flights = len(calls), lead[self.graph.dependencies.source] + durations.flight
        weight = np.concatenate([lead[:count] + durations.cost, flights, lead[collectives.enter]])
        # In whole nanoseconds, so that the search's sums are exact.
        time, _ = self._paths.search(np.rint(weight, out=weight))

        entry, end = time[:count] + lead[:count], time[1 : count + 1]
        entry[calls.first] = lead[calls.first]
        lengths = end[calls.last] - begin
        return Schedule(durations, entry, end, lengths, float(lengths[calls.main].max(initial=0)))


class Course:
    """One replay through the pieces of a region: each lane goes on from where the piece before left it.

    `leads` are added to the times at which lanes begin, by their rank and thread.
    """

    def __init__(self, leads: Mapping[Lane, float]) -> None:
        self._leads = leads
        self._lanes: dict[Lane, int] = {}
        self._begin, self._length, self._measured = np.zeros((3, 0))
        self._time = 0.0

    def run(self, replayer: Replayer, durations: Durations, measured: bool = False) -> Schedule:
        """The next piece. The `time` is what it adds to the region's."""
        calls = replayer.graph.calls
        lanes = list(zip(calls.rank[calls.first].tolist(), calls.thread[calls.first].tolist(), strict=True))
        known = len(self._lanes)
        at = np.array([self._lanes.setdefault(lane, len(self._lanes)) for lane in lanes])
        begin = replayer.begin + np.array([self._leads.get(lane, 0) for lane in lanes])
        self._begin = np.append(self._begin, begin[at >= known])
        self._length, self._measured = (
            np.pad(times, (0, len(self._lanes) - known)) for times in (self._length, self._measured)
        )
        if measured:
            schedule = replayer.as_measured(durations)
        else:
            schedule = replayer.run_from(self._begin[at] + self._length[at], durations)
        self._length[at] += schedule.lengths
        self._measured[at] += replayer.end - replayer.begin
        before, self._time = self._time, max(self._time, self._length[at[calls.main]].max(initial=0))
        return schedule._replace(time=float(self._time - before))

    def leads(self) -> dict[Lane, float]:
        """What `Replayer.run` would start its second pass with: none if lanes end as far apart as they began."""
        moved = self._length - self._measured
        main = np.array([thread == 0 for _, thread in self._lanes], bool)
        return (
            dict(zip(self._lanes, moved.tolist(), strict=True)) if _unsettled(moved[main], self._time) else {}
        )


def _unsettled(moved: Array, time: float) -> bool:
    return bool(len(moved) and np.ptp(moved) > _SETTLED * time)
