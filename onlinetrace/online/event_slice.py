"""A copy of one thread's events over a stretch of time, safe from the ring that goes on turning."""

from functools import cached_property

import numpy as np

from onlinetrace.arrays import Array, Columns, mix
from onlinetrace.model.records import Flag, Op
from onlinetrace.online.host import Host
from onlinetrace.online.stream_reader import StreamReader
from onlinetrace.online.windows.bursts import Bursts
from onlinetrace.store.layout import COUNTER_PREFIX
from onlinetrace.structure import alignment

_COPIED = ("op", "peer", "tag", "comm", "bytes", "ordinal", "link", "count")


class EventSlice:
    """The latest `most` events that end between two times, with no gap or pause among them.

    `since` is when the burst before the first began, and `whole` says that none from `start` on is lacking.
    Unless `first` is given, it reaches no further back than the records of the bursts do.
    """

    def __init__(
        self,
        host: Host,
        reader: StreamReader,
        start: int,
        end: int,
        most: int,
        first: int | None = None,
    ) -> None:
        self.reader, self._host, self._rank = reader, host, host.ranks[reader.rank]
        wanted, until = reader.bounds(start, end)
        wanted = wanted if first is None else first
        # Rings are long, so first try whether their latest events are enough.
        for since in (max(wanted - 1, until - most - most // 4 - 1, 0), max(wanted - 1, 0)):
            number, events = reader.events.read(since, until)
            ends = host.to_job(events["end"])
            high = int(np.searchsorted(ends, end, "right"))
            if high > most or number > since or since <= max(wanted - 1, 0):
                break
        self._rank.learn_sites()
        asked = wanted - number if first is not None else int(np.searchsorted(ends, start, "right"))
        # The event before the first tells when its burst began. After a pause there is no such event.
        resumed = np.flatnonzero(events["flags"][:high] & Flag.RESUMED)
        low = max(asked, high - most, int(number > 0), int(resumed.max(initial=-1)) + 1)
        bursts, known = reader.bursts_from(number + low)
        if first is None:
            low = max(low, known - number)
        while low < high and events["flags"][low] & Flag.EXTRA:
            low += 1
        low = min(low, high)
        self.whole = (low <= asked and (number == 0 or asked > 0)) or not len(events)
        self.first = number + low
        self.events = events[low:high] if 2 * (high - low) > len(events) else events[low:high].copy()
        self.end = ends[low:high].copy()
        self.since = int(ends[low - 1] if low else host.to_job(self._rank.source.init_ticks))
        self.start = host.to_job(self.events["start"])
        self.bursts = bursts[slice(*np.searchsorted(bursts["event"], [self.first, number + high]))]
        self._site_before = int(events["site"][low - 1]) if low else 0
        self._between = np.rint(self.events["between"] * host.tick_length).astype(np.int64)

    def __len__(self) -> int:
        return len(self.events)

    @cached_property
    def begin(self) -> Array:
        """When the burst before each event began. A further row of one call takes no time."""
        return np.concatenate([[self.since], self.end])[:-1]

    @cached_property
    def extra(self) -> Array:
        return np.asarray(self.events["flags"] & Flag.EXTRA != 0)

    @cached_property
    def burst(self) -> Array:
        return np.asarray(np.maximum(self.start - self.begin, 0))

    @cached_property
    def sites(self) -> Array:
        return np.asarray(self._rank.site_ids[self.events["site"]])

    @cached_property
    def edges(self) -> Array:
        return mix(self.previous_sites, self.sites)

    @property
    def previous_sites(self) -> Array:
        return np.concatenate([[self._rank.site_ids[self._site_before]], self.sites])[:-1]

    @cached_property
    def labels(self) -> Array:
        """What is known of the long bursts, with `event` as a row of this slice."""
        return labels_of(self._host, [self])[0]

    def of_bursts(self, values: Array, missing: int) -> Array:
        """A column of `labels`, with a row for each event."""
        column = np.full(len(self), missing, values.dtype)
        column[self.labels["event"]] = values
        return column

    @cached_property
    def _clusters(self) -> Array:
        return self.of_bursts(self.labels["cluster"], 0)

    @cached_property
    def sequence(self) -> Columns:
        """Enough to follow a known period: `row`, `edge`, `begin` and `occurrence` of each call but failed polls."""
        rows = np.flatnonzero(~self.extra & (self.events["op"] != Op.POLL))
        sites = self.sites[rows]
        after = np.concatenate([[0], np.flatnonzero(self.events["op"] != Op.POLL) + 1])
        # Failed polls belong to the call that follows them.
        row = after[np.searchsorted(after, rows, "right") - 1]
        edge = mix(np.concatenate([[self._rank.site_ids[self._site_before]], sites])[:-1], sites)
        columns = {"row": row, "call": rows, "edge": edge, "begin": self.begin[row], "site": sites}
        return columns | {"occurrence": self.events["occurrence"][rows]}

    @cached_property
    def calls(self) -> Columns:
        """The columns that `structure.periods` describes."""
        rows, first = self.sequence["call"], self.sequence["row"]
        link = self.events["link"].astype(np.int64)
        completions = np.flatnonzero(link)
        opened = np.bincount(np.maximum(completions - link[completions] + 1, 0), minlength=len(self) + 1)
        opened -= np.bincount(completions + 1, minlength=len(self) + 1)
        computed = np.concatenate([[0], np.cumsum(self.burst)])
        return self.sequence | {
            "end": self.end[rows],
            "burst": computed[rows + 1] - computed[first],
            "cluster": self._clusters[first],
            "open": np.cumsum(opened)[first],
        }

    def follow(self, marks: alignment.Boundaries) -> tuple[Array, Array] | None:
        """The marked iterations, as rows of `sequence`: see `alignment.follow`."""
        return alignment.follow(self.sequence, marks, lambda: self.calls) if marks["edge"] else None

    def parts(self, rows: slice) -> tuple[Array, Array, Array, Array, Array]:
        """Each event's function and time in it, and the cluster and length of the burst before it.

        Last is whether it is a call other than a poll, whose number would depend on how long the waits are.
        """
        site, is_call = self.events["site"][rows], ~self.extra[rows]
        call = (self.end[rows] - self.start[rows] - self._between[rows]) * is_call
        is_work = is_call & ~self._rank.polls[site]
        return self._rank.functions[site], call, self._clusters[rows], self.burst[rows], is_work

    def ends(self, rows: slice) -> Columns:
        """Enough to pair messages."""
        events = self.events[rows]
        return {name: events[name] for name in _COPIED} | {"rank": np.full(len(events), self.reader.rank)}

    @cached_property
    def columns(self) -> Columns:
        """The columns of a trace file but `iteration`, on the front-end's clock."""
        labels = self.labels
        off_cpu = labels["off_cpu"].astype(np.int64)
        counters = self._rank.source.counters
        return {
            **self.ends(slice(None)),
            "thread": np.full(len(self), self.reader.thread, np.int32),
            "start": self.start,
            "duration": self.end - self.start,
            "since": self.begin,
            "site": self.sites,
            "extra": self.extra,
            "between": self._between,
            "cluster": self._clusters,
            "off_cpu": self.of_bursts(np.where(off_cpu < 0, -1, off_cpu * 1000), -1),
            "slept": self.of_bursts(labels["slept"], 0),
            **{
                COUNTER_PREFIX + name: self.of_bursts(labels["counters"][:, i], -1)
                for i, name in enumerate(counters)
            },
        }


def labels_of(host: Host, slices: list[EventSlice]) -> list[Array]:
    """Each one's `labels`. Classifying many threads at once is far cheaper than one by one."""
    by_slice = host.part(Bursts).labels(
        [events.reader for events in slices], [events.bursts for events in slices]
    )
    for events, labels in zip(slices, by_slice, strict=True):
        labels["event"] -= events.first
    return by_slice
