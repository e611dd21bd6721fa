"""The replay of hosts' calls and devices' spans. Each span has two nodes, its start and its end.

A rank's threads are one sequence, since a trace does not say how they wait for each other. A device's delays are
its rank's typical ones, so an unchanged replay is right only if the dependencies are.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from onlinetrace.arrays import Array, Columns, groups, largest, last_until, run_starts
from onlinetrace.graphs import LongestPaths, walk_back
from onlinetrace.model.spans import EVERY_LANE, ON_HOST, UNKNOWN
from onlinetrace.replay.meetings import Meetings, waiting_time

# What an edge's time is spent on. The first five are kinds of span, and `compute` is also the host between its calls.
KINDS = ("compute", "kernel", "copy", "collective", "runtime", "wait", "launch", "before", "transfer")
_COMPUTE, _KERNEL, _COPY, _COLLECTIVE, _RUNTIME, _WAIT, _LAUNCH, _BEFORE, _TRANSFER = range(len(KINDS))
# What a device's span follows: the host's call for it, the span before it in its lane, and a span of another lane.
_LAUNCHED, _QUEUED, _AWAITED = range(3)


class Links(NamedTuple):
    """What ties the calls of MPI or PyTorch together.

    A hub is the moment at which all the calls that enter it have begun. A call that leaves it ends `cost` later.
    """

    enter: Array  # the rows that enter a hub
    entered: Array  # the hub of each; every hub is entered
    leave: Array  # the rows that leave a hub
    left: Array  # the hub of each
    cost: Array  # for each row, its time beyond waiting; -1 if it is no such call


class LaneSchedule(NamedTuple):
    ends: Array  # of each rank
    path: Columns  # the critical one's edges: `kind`, `time`, and the `span` that each leads to


class LaneGraph:
    """`rows` are `spans.SPAN` with a `rank`, and with `kind` as an index of KINDS. Times count from `origin`."""

    def __init__(self, rows: Columns, origin: int, links: Links | None = None) -> None:
        order = np.lexsort((rows["start"], rows["rank"]))
        none, place = np.zeros(0, np.int64), np.argsort(order)
        enter, entered, leave, left, cost = links or (none, none, none, none, np.full(len(order), -1))
        self._links = Links(place[enter], entered, place[leave], left, cost[order])
        rows = self.rows = {name: column[order].astype(np.int64) for name, column in rows.items()}
        self._start = np.maximum(rows["start"] - origin, 0)
        self._end = np.maximum(rows["end"] - origin, self._start + 1)
        self._count = count = len(order)
        self.measured = int(self._end.max())

        self._edges: list[Array] = []
        collective = _whole_collectives(rows)
        for spans in np.split(np.arange(count), np.flatnonzero(run_starts(rows["rank"]))[1:]):
            on_host = rows["device"][spans] == ON_HOST
            self._link_rank(spans[on_host], spans[~on_host], collective)
        hubs = self._link_collectives(collective, 2 * count)
        hubs = np.append(hubs, self._link_calls(2 * count + len(hubs)))

        # The nodes are the starts, the ends, the hubs and the origin. Of those at one time, ends come first.
        times = np.concatenate([self._start, self._end, hubs, [-1]])
        self._origin = len(times) - 1
        order = np.lexsort((np.repeat([1, 0, 2, 0], [count, count, len(hubs), 1]), times))
        place, edges = np.argsort(order), np.concatenate(self._edges, axis=1)
        self._edges = [edges[:, place[edges[0]] < place[edges[1]]]]
        first = np.setdiff1d(np.arange(count), self._edges[0][1])
        self._add(self._origin, first, self._start[first], _BEFORE)
        edges, self._edges = np.concatenate(self._edges, axis=1), []
        self._paths = LongestPaths(edges[0], edges[1], len(times), self._origin)
        self._tail, self._head, self._time, self._kind = edges

    def replay(self, faster: Mapping[str, float], coupled: bool = True) -> LaneSchedule:
        """`faster` has a factor for some KINDS. Unless `coupled`, no rank waits for another."""
        paths, count, kind, tail, head = self._paths, self._count, self._kind, self._tail, self._head
        time = self._time / np.array([faster.get(name, 1.0) for name in KINDS])[kind]
        if not coupled:  # the end of a span follows its own start, instead of a hub
            tail = np.where((tail >= 2 * count) & (tail < self._origin), head - count, tail)
            paths = LongestPaths(tail, head, paths.nodes, self._origin)
        reached, before = paths.search(time)
        ends = reached[count : 2 * count]

        on_path = np.zeros(len(reached), bool)
        on_path[walk_back(before, count + int(ends.argmax()))] = True
        at = np.flatnonzero(on_path[head] & (before[head] == tail))
        group, examples = groups(head[at])
        at = at[largest(group, time[at], len(examples))]  # of several edges between two nodes
        spans = np.where(head[at] < 2 * count, head[at], tail[at]) % count
        by_rank = np.maximum.reduceat(ends, np.flatnonzero(run_starts(self.rows["rank"])))
        return LaneSchedule(by_rank, {"kind": kind[at], "time": time[at], "span": spans})

    def _add(self, source: Array | int, target: Array, time: Array | int, kind: Array | int) -> None:
        columns = np.broadcast_arrays(source, target, np.maximum(time, 0), kind)
        self._edges.append(np.stack(columns).astype(np.int64))

    def _link_rank(self, host: Array, device: Array, collective: Array) -> None:
        rows, start, end, count = self.rows, self._start, self._end, self._count
        previous = last_until(host[np.argsort(end[host], kind="stable")], end, start[host])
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
        lag = end[waits] - ready
        for spans in awaited:
            self._add(count + spans[spans >= 0], count + waits[spans >= 0], lag[spans >= 0], _WAIT)
        self._add(waits, count + waits, lag, _WAIT)
        plain = np.setdiff1d(np.append(host, device), np.append(waits, collective))
        cost = self._links.cost[plain]
        length = np.where(cost < 0, end[plain] - start[plain], cost)
        self._add(plain, count + plain, length, rows["kind"][plain])

    def _link_device(self, host: Array, device: Array, lanes: list[Array], launched: Array) -> None:
        start, end, count = self._start, self._end, self._count
        call = last_until(host, start, launched[device])
        queued = np.full(count, -1)
        for lane in lanes:
            queued[lane[1:]] = lane[:-1]
        awaited = self._awaited(device, lanes, launched, start)
        awaited = np.take_along_axis(awaited, np.append(end, -1)[awaited].argmax(axis=0)[None], axis=0)[0]
        sources = np.stack([call, queued[device], awaited])
        ready = np.vstack([np.append(start, -1)[call], np.append(end, -1)[sources[1:]]])
        cause, delay = ready.argmax(axis=0), start[device] - ready
        for link in _LAUNCHED, _QUEUED, _AWAITED:
            known = sources[link] >= 0
            holds_up = known & (cause == link)
            typical = np.median(delay[link][holds_up]) if holds_up.any() else 0
            # A launch takes as long as its own call. Where that is unknown, so is what else the span waited for.
            keeps_delay = holds_up & ((call < 0) | (link == _LAUNCHED) & (start[device] <= end[call]))
            time = np.where(keeps_delay, delay[link], np.minimum(delay[link], typical))
            self._add(sources[link][known] + count * (link != _LAUNCHED), device[known], time[known], _LAUNCH)

    def _awaited(self, spans: Array, lanes: list[Array], launched: Array, until: Array) -> Array:
        """By lane, the span that each one needs, or -1. Where the trace does not say, that is the last to end."""
        wanted, end, none = self.rows["awaited"][spans], self._end, np.full(len(spans), -1)
        on_host = self.rows["device"][spans] == ON_HOST
        on_device = ~on_host & (wanted == UNKNOWN)
        cutoff = np.where(on_device, launched[spans], self._start[spans] - self.rows["recorded"][spans])
        needed = np.stack([none, *(last_until(lane, launched, cutoff) for lane in lanes)])
        # A wait for an event that is not known may be for an earlier span than the last.
        ended = np.stack(
            [none, *(last_until(lane[np.argsort(end[lane])], end, until[spans]) for lane in lanes)]
        )
        earlier = np.where((ended < needed) & on_host & (wanted == UNKNOWN), ended, -1)
        needed = np.where(np.append(end, 0)[needed] > until[spans], earlier, needed)
        ends = np.append(end, -1)[needed]
        names = np.array([UNKNOWN - 2, *(self.rows["lane"][lane[0]] for lane in lanes)])[:, None]
        # Work that was over before a span's launch did not hold it up.
        inferred = (wanted == UNKNOWN) & (ends == ends.max(axis=0)) & ~(on_device & (ends <= launched[spans]))
        return np.where((wanted == names) | (wanted == EVERY_LANE) | inferred, needed, -1)

    def _link_collectives(self, spans: Array, first_hub: int) -> Array:
        """Gives each collective outside MPI a hub, and returns the hubs' times."""
        meetings = Meetings(self.rows["group"][spans], self.rows["ordinal"][spans])
        start, end = self.rows["start"][spans], self.rows["end"][spans]
        last, hubs = meetings.last_to_arrive(start), first_hub + meetings.of_row
        waiting = waiting_time(start, end, start[last][meetings.of_row])
        transfer = self._end[spans] - self._start[spans] - waiting
        self._add(spans, hubs, 0, _WAIT)
        self._add(hubs, self._count + spans, transfer, _COLLECTIVE)
        left_early = transfer <= 0
        self._add(spans, self._count + spans, waiting * left_early, _COLLECTIVE)
        return np.asarray(self._start[spans[last]])

    def _link_calls(self, first_hub: int) -> Array:
        """Adds the hubs of the links, and returns their times."""
        links, start = self._links, self._start[self._links.enter]
        self._add(links.enter, first_hub + links.entered, 0, _WAIT)
        self._add(first_hub + links.left, self._count + links.leave, links.cost[links.leave], _TRANSFER)
        return np.asarray(start[largest(links.entered, start, links.entered.max(initial=-1) + 1)])


def _whole_collectives(rows: Columns) -> Array:
    """The spans of the collectives whose members are all there."""
    at = np.flatnonzero(rows["ordinal"] >= 0)
    return np.asarray(at[Meetings(rows["group"][at], rows["ordinal"][at]).present() == rows["members"][at]])
