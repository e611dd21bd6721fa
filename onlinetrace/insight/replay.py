"""The replay engine: when would every call end, if bursts and transfers took other times?

A call ends at the length of the longest path to it. Give each node a potential that rises along every edge
by at least the edge's weight, and the longest paths become shortest paths over weights that are not
negative, which Dijkstra's algorithm finds. The measured times serve only to put the nodes in order.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from onlinetrace.arrays import Array
from onlinetrace.insight.graph import Graph

# A lane's lead on the others that changes by less than this share of the region is not worth a second pass.
_SETTLED = 0.002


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
    """Node 0 is the origin, node c + 1 is the end of call c, and the hubs follow."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        calls, collectives, dependencies = graph.calls, graph.collectives, graph.dependencies
        count = len(calls)
        self._begin = calls.entry[calls.first] - calls.burst[calls.first]
        self._end = calls.exit[calls.last]

        # The node from which each call, then each hub, is reached.
        self._before = np.concatenate([np.arange(count), count + 1 + np.arange(collectives.count)])
        self._before[calls.first] = 0
        self._via = np.concatenate([np.arange(count), dependencies.source, collectives.enter])
        tail = self._before[self._via]
        head = 1 + np.concatenate([np.arange(count), dependencies.target, count + collectives.hub])
        self._by_tail = np.argsort(tail, kind="stable")
        self._tail, self._head = tail[self._by_tail], head[self._by_tail].astype(np.int32)
        self._via = self._via[self._by_tail]

        # Stable, so that ties keep the order of the program and put hubs last.
        times = np.concatenate([calls.exit, calls.entry[collectives.last_to_arrive(calls.entry)]])
        self._order = 1 + np.argsort(times, kind="stable")
        self._nodes = len(times) + 1
        self._offsets = np.append(0, np.cumsum(np.bincount(tail, minlength=self._nodes))).astype(np.int32)

    def as_measured(self, durations: Durations) -> Schedule:
        """What `run` gives for the measured durations, without the work."""
        calls, lengths = self.graph.calls, self._end - self._begin
        entry, end = calls.entry - self._begin.min(), calls.exit - self._begin.min()
        return Schedule(durations, entry, end, lengths, float(lengths[calls.main].max()))

    def run(self, durations: Durations) -> Schedule:
        """Whole iterations follow others like them, so lanes start with the leads that they end with."""
        schedule = self._from(self._begin, durations)
        calls = self.graph.calls
        moved = schedule.lengths - (self._end - self._begin)
        if calls.periodic and np.ptp(moved[calls.main]) > _SETTLED * schedule.time:
            return self._from(self._begin + moved, durations)
        return schedule

    def _from(self, begin: Array, durations: Durations) -> Schedule:
        calls, collectives = self.graph.calls, self.graph.collectives
        begin = begin - begin.min()
        lead = np.concatenate([durations.burst, np.zeros(collectives.count)])
        lead[calls.first] += begin
        after = np.concatenate([durations.cost, durations.flight, np.zeros(len(collectives.enter))])
        # Whole nanoseconds, so that the sums below are exact.
        weight = np.rint(lead[self._via] + after[self._by_tail])

        heaviest = np.zeros(self._nodes)
        np.maximum.at(heaviest, self._head, weight)
        potential = np.zeros(self._nodes)
        potential[self._order] = np.cumsum(heaviest[self._order])
        slack = np.maximum(potential[self._head] - potential[self._tail] - weight, 0)
        matrix = csr_array((slack, self._head, self._offsets), shape=(self._nodes, self._nodes))
        time = potential - dijkstra(matrix, indices=0, min_only=True)

        count = len(calls)
        entry, end = time[self._before[:count]] + lead[:count], time[1 : count + 1]
        lengths = end[calls.last] - begin
        return Schedule(durations, entry, end, lengths, float(lengths[calls.main].max()))
