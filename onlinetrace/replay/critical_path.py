"""The chain of bursts and transfers that sets a replay's length."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from onlinetrace.arrays import Array, bounds_passed, distinct, largest
from onlinetrace.graphs import walk_back
from onlinetrace.replay.engine import Schedule
from onlinetrace.replay.graph import Graph


@dataclass
class PathTimes:
    """Nanoseconds on the path. Bursts are keyed by the sites around them; cluster 0 is no cluster."""

    clusters: Counter[int] = field(default_factory=Counter)
    bursts: Counter[tuple[int, int]] = field(default_factory=Counter)
    calls: Counter[int] = field(default_factory=Counter)
    ranks: Counter[int] = field(default_factory=Counter)

    def add(self, other: "PathTimes") -> None:
        for name, times in vars(self).items():
            times.update(getattr(other, name))


def walk(graph: Graph, schedule: Schedule) -> tuple[Array, Array]:
    """Backwards from the end: the calls that end on the path, and the call whose start set each end."""
    calls, dependencies, count = graph.calls, graph.dependencies, len(graph.calls)
    source = graph.arrivals(schedule.entry)[dependencies.source]
    arrival = schedule.entry[source] + schedule.durations.flight
    last = largest(dependencies.target, arrival, count)
    has_waited = np.append(arrival, -np.inf)[last] > schedule.entry + schedule.durations.cost
    via = np.where(has_waited, np.append(source, 0)[last], np.arange(count))

    previous_call = np.arange(-1, count - 1, dtype=np.int32)
    previous_call[calls.first] = -1
    ends = calls.last[calls.main]
    path = walk_back(previous_call[via], ends[schedule.exit[ends].argmax()])
    return path, via[path]


def path_times(graph: Graph, schedule: Schedule) -> PathTimes:
    calls = graph.calls
    path, via = walk(graph, schedule)
    burst, transfer = schedule.durations.burst[via], schedule.exit[path] - schedule.entry[via]
    pair, examples = calls.pairs
    by_pair = sums(pair[via], burst)
    keys = [(int(calls.previous[call]), int(calls.site[call])) for call in examples[list(by_pair)]]
    return PathTimes(
        clusters=sums(calls.cluster[via], burst),
        bursts=Counter(dict(zip(keys, by_pair.values(), strict=True))),
        calls=sums(calls.site[path], transfer),
        ranks=sums(calls.rank[via], burst) + sums(calls.rank[path], transfer),
    )


def computing(graph: Graph, edges: Array) -> Array:
    """The time that ranks spent computing between each two of the measured times `edges`."""
    calls = graph.calls
    main = calls.on_main
    ends, edges = calls.entry[main] - edges[0], edges - edges[0]

    def time_since(moments: Array) -> Array:
        """For each edge, the time since each moment before it, summed."""
        step = bounds_passed(np.floor(edges) + 1, moments)
        passed, total = (
            np.bincount(step, weights, len(edges) + 1).cumsum()[:-1] for weights in (None, moments)
        )
        return np.asarray(passed * edges - total)

    return np.diff(time_since(ends - calls.burst[main]) - time_since(ends))


def sums(keys: Array, times: Array) -> Counter[int]:
    different, index = distinct(keys)
    return Counter(
        dict(zip(different.tolist(), np.rint(np.bincount(index, times)).astype(int).tolist(), strict=True))
    )
