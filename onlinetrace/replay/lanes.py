"""The replay of hosts' calls and devices' spans. Each span has two nodes, its start and its end.

A rank's threads are one sequence, since a trace does not say how they wait for each other. A device's delays are
its rank's typical ones, so an unchanged replay is right only if the dependencies are.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, dijkstra

from onlinetrace.arrays import Array, Columns, groups, largest, run_starts
from onlinetrace.model.spans import EVERY_LANE, ON_HOST, UNKNOWN
from onlinetrace.replay.joint import pair_collectives

# What an edge's time is spent on. The first five are kinds of span, and `compute` is also the host between its calls.
KINDS = ("compute", "kernel", "copy", "collective", "runtime", "wait", "launch", "before", "transfer")
_COMPUTE, _KERNEL, _COPY, _COLLECTIVE, _RUNTIME, _WAIT, _LAUNCH, _BEFORE, _TRANSFER = range(len(KINDS))
_LAUNCHED, _QUEUED, _AWAITED = range(3)


class Links(NamedTuple):
    """What ties the calls of MPI or PyTorch together. Those that leave a hub end `cost` after its last has entered."""

    enter: Array  # rows
    entered: Array  # their hubs, each of which has some
    leave: Array
    left: Array
    cost: Array  # for each row, its time beyond waiting; -1 if it is no such call


class Outcome(NamedTuple):
    ends: Array  # of each rank
    path: Columns  # the critical one's edges: `kind`, `time`, and the `span` that each leads to


class LaneGraph:
    """`rows` are `spans.SPAN` with a `rank`, and with `kind` as an index of KINDS. Times count from `origin`."""

    def __init__(self, rows: Columns, origin: int, links: Links | None = None) -> None:
        order = np.lexsort((rows["start"], rows["rank"]))
        none, place = np.zeros(0, np.int64), np.argsort(order)
        links = links or Links(none, none, none, none, np.full(len(order), -1))
        links = self._links = Links(
            place[links.enter], links.entered, place[links.leave], links.left, links.cost[order]
        )
        rows = self.rows = {name: column[order].astype(np.int64) for name, column in rows.items()}
        self._start = np.maximum(rows["start"] - origin, 0)
        self._end = np.maximum(rows["end"] - origin, self._start + 1)
        self._count, self._joint = len(order), pair_collectives(rows)
        self.measured = int(self._end.max())
        # A hub is the moment at which all members of a collective have begun. The last node is the origin.
        hubs = np.zeros(links.entered.max(initial=-1) + 1, np.int64)
        np.maximum.at(hubs, links.entered, self._start[links.enter])
        hubs = np.append(self._start[self._joint.last], hubs)
        times = np.concatenate([self._start, self._end, hubs, [-1]])
        ties = np.repeat([1, 0, 2, 0], [self._count, self._count, len(hubs), 1])
        self._place = np.argsort(np.lexsort((ties, times)))
        self._edges: list[Array] = []
        for own in np.split(np.arange(self._count), np.flatnonzero(run_starts(rows["rank"]))[1:]):
            on_host = rows["device"][own] == ON_HOST
            self._link_rank(own[on_host], own[~on_host])
        self._link_collectives()
        first_hub = 2 * self._count + len(self._joint.last)
        self._add(links.enter, first_hub + links.entered, 0, _WAIT)
        self._add(first_hub + links.left, self._count + links.leave, links.cost[links.leave], _TRANSFER)
        edges = np.concatenate(self._edges, axis=1)
        edges = edges[:, self._place[edges[0]] < self._place[edges[1]]]
        first = np.setdiff1d(np.arange(self._count), edges[1])
        self._edges = [edges]
        self._add(len(times) - 1, first, self._start[first], _BEFORE)
        edges = np.concatenate(self._edges, axis=1)
        self._source, self._target, self._time, self._kind = edges[:, np.argsort(edges[0], kind="stable")]

    def replay(self, faster: Mapping[str, float], coupled: bool = True) -> Outcome:
        """`faster` has a factor for some KINDS. Unless `coupled`, no rank waits for another."""
        nodes, source, target = len(self._place), self._source, self._target
        time = self._time / np.array([faster.get(kind, 1.0) for kind in KINDS])[self._kind]
        if not coupled:
            is_hub = (source >= 2 * self._count) & (source < nodes - 1)
            source = np.where(is_hub, target - self._count, source)
        order = np.argsort(source, kind="stable")
        source, target, time, kind = source[order], target[order], time[order], self._kind[order]
        # With these potentials the longest path is the shortest one, and no cost is negative.
        steps = np.ones(nodes)
        np.maximum.at(steps, self._place[target], time + 1)
        potential = np.cumsum(steps)[self._place]
        cost = potential[target] - potential[source] - time
        graph = csr_array((cost, target, np.searchsorted(source, np.arange(nodes + 1))), (nodes, nodes))
        distance, before = dijkstra(graph, indices=nodes - 1, return_predecessors=True)
        reached = potential - potential[-1] - distance
        ends = reached[self._count : 2 * self._count]
        linked = np.flatnonzero(before >= 0)
        back = csr_array((np.ones(len(linked)), (linked, before[linked])), (nodes, nodes))
        on_path = np.zeros(nodes, bool)
        on_path[breadth_first_order(back, self._count + int(ends.argmax()), return_predecessors=False)] = True
        at = np.flatnonzero(on_path[target] & (before[target] == source))
        group, examples = groups(target[at])
        at = at[largest(group, time[at], len(examples))]
        spans = np.where(target[at] < 2 * self._count, target[at], source[at]) % self._count
        by_rank = np.maximum.reduceat(ends, np.flatnonzero(run_starts(self.rows["rank"])))
        return Outcome(by_rank, {"kind": kind[at], "time": time[at], "span": spans})

    def _add(self, source: Array | int, target: Array, time: Array | int, kind: Array | int) -> None:
        self._edges.append(
            np.stack(np.broadcast_arrays(source, target, np.maximum(time, 0), kind)).astype(np.int64)
        )

    def _link_rank(self, host: Array, device: Array) -> None:
        rows, start, end, count = self.rows, self._start, self._end, self._count
        previous = _last(host[np.argsort(end[host], kind="stable")], end, start[host])
        known = previous >= 0
        self._add(count + previous[known], host[known], (start[host] - end[previous])[known], _COMPUTE)
        lanes = [device[rows["lane"][device] == lane] for lane in np.unique(rows["lane"][device]).tolist()]
        # One whose launch is not in the trace was launched before it.
        launched = np.where(rows["launched"] == UNKNOWN, -1, start - rows["launched"])
        for lane in lanes:
            launched[lane] = np.maximum.accumulate(launched[lane])
        self._link_device(host, device, lanes, launched)
        waits = host[rows["kind"][host] == _WAIT]
        awaited = self._awaited(waits, lanes, launched, end)
        ready = np.maximum(np.append(end, 0)[awaited].max(axis=0, initial=0), start[waits])
        for spans in awaited:
            self._add(
                count + spans[spans >= 0], count + waits[spans >= 0], (end[waits] - ready)[spans >= 0], _WAIT
            )
        self._add(waits, count + waits, end[waits] - ready, _WAIT)
        plain = np.setdiff1d(np.append(host, device), np.append(waits, self._joint.spans))
        cost = self._links.cost[plain]
        self._add(
            plain, count + plain, np.where(cost < 0, end[plain] - start[plain], cost), rows["kind"][plain]
        )

    def _link_device(self, host: Array, device: Array, lanes: list[Array], launched: Array) -> None:
        start, end, count = self._start, self._end, self._count
        call = _last(host, start, launched[device])
        queued = np.full(count, -1)
        for lane in lanes:
            queued[lane[1:]] = lane[:-1]
        awaited = self._awaited(device, lanes, launched, start)
        awaited = np.take_along_axis(awaited, np.append(end, -1)[awaited].argmax(axis=0)[None], axis=0)[0]
        sources = np.stack([call, queued[device], awaited])
        ready = np.stack(
            [np.append(times, -1)[own] for times, own in zip((start, end, end), sources, strict=True)]
        )
        cause, delay = ready.argmax(axis=0), start[device] - ready
        for own in _LAUNCHED, _QUEUED, _AWAITED:
            known, holds = sources[own] >= 0, (cause == own) & (sources[own] >= 0)
            typical = np.median(delay[own][holds]) if holds.any() else 0
            # A launch takes as long as its own call. Where that is unknown, so is what else the span waited for.
            is_own = holds & ((call < 0) | (own == _LAUNCHED) & (start[device] <= end[call]))
            time = np.where(is_own, delay[own], np.minimum(delay[own], typical))
            self._add(sources[own][known] + count * (own != _LAUNCHED), device[known], time[known], _LAUNCH)

    def _awaited(self, spans: Array, lanes: list[Array], launched: Array, until: Array) -> Array:
        """By lane, the span that each one needs, or -1. Where the trace does not say, that is the last to end."""
        wanted, cutoff = self.rows["awaited"][spans], self._start[spans] - self.rows["recorded"][spans]
        on_device = (self.rows["device"][spans] != ON_HOST) & (wanted == UNKNOWN)
        cutoff = np.where(on_device, launched[spans], cutoff)
        found = np.stack([np.full(len(spans), -1), *(_last(lane, launched, cutoff) for lane in lanes)])
        # A wait for an event that is not known may be for an earlier span than the last.
        ended = np.stack(
            [found[0], *(_last(lane[np.argsort(self._end[lane])], self._end, until[spans]) for lane in lanes)]
        )
        is_earlier = (ended < found) & (self.rows["device"][spans] == ON_HOST) & (wanted == UNKNOWN)
        found = np.where(
            np.append(self._end, 0)[found] > until[spans], np.where(is_earlier, ended, -1), found
        )
        ends = np.append(self._end, -1)[found]
        names = np.array([UNKNOWN - 2, *(self.rows["lane"][lane[0]] for lane in lanes)])[:, None]
        # Work that was over before a span's launch did not hold it up.
        inferred = (wanted == UNKNOWN) & (ends == ends.max(axis=0)) & ~(on_device & (ends <= launched[spans]))
        return np.where((wanted == names) | (wanted == EVERY_LANE) | inferred, found, -1)

    def _link_collectives(self) -> None:
        joint, count = self._joint, self._count
        spans, hubs = joint.spans, 2 * count + joint.collective
        transfer = self._end[spans] - self._start[spans] - joint.waiting
        self._add(spans, hubs, 0, _WAIT)
        self._add(hubs, count + spans, transfer, _COLLECTIVE)
        left_early = transfer <= 0
        self._add(spans, count + spans, joint.waiting * left_early, _COLLECTIVE)


def _last(spans: Array, times: Array, until: Array) -> Array:
    """Of spans in order of those times, the last up to each limit, or -1."""
    return np.asarray(np.append(spans, -1)[np.searchsorted(times[spans], until, "right") - 1])
