"""Ranks whose calls are already known, shown to the analysis as if they were running."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from onlinetrace.arrays import Array, join, look_up, sum_by_key, table
from onlinetrace.model import records
from onlinetrace.model.records import Op, Site
from onlinetrace.model.source import BURSTS, CALLS, Stream
from onlinetrace.model.spans import Teams
from onlinetrace.sources import derived
from onlinetrace.sources.live.ring import Ring

# What was measured of the burst before an event.
MEASURED = np.dtype([("cpu", "i8"), ("slept", "u4"), ("counters", "i8", (records.MAX_COUNTERS,))])
_SUMS = ("count", "burst_ticks", "call_ticks", "bytes")
_PEER = np.dtype([("key", "i8"), ("bytes", "i8")])


class Calls(NamedTuple):
    """The next calls of one thread: `records.EVENT` without `occurrence`, and as many MEASURED records."""

    rank: int
    thread: int
    events: Array
    measured: Array
    since: int = 0  # when the burst before the first began


class Beside(NamedTuple):
    """The next records of another of a rank's streams, in order of their ends."""

    rank: int
    kind: str
    records: Array
    texts: dict[int, str]


Batch = Sequence[Calls | Beside]


class MemoryStream(Ring):
    """A ring in our own memory. Its slots are added as they are needed, up to its capacity."""

    def __init__(self, kind: str, lane: int, dtype: np.dtype[np.void], capacity: int) -> None:
        self.kind, self.lane = kind, lane
        self.sums = np.zeros(0, records.EDGE)
        self._slots, self._written = np.zeros(1, dtype), np.zeros((), np.int64)
        super().__init__(self._slots, self._written)
        self.capacity = capacity

    def append(self, rows: Array) -> None:
        self._written += len(rows)
        if len(self._slots) < min(self.head, self.capacity):
            more = np.zeros(min(2 * self.head, self.capacity) - len(self._slots), self._slots.dtype)
            self._slots = join([self._slots, more])
            self._rows = self._slots.view(np.uint8).reshape(len(self._slots), -1)
        kept = rows[-self.capacity :]
        self._slots[np.arange(self.head - len(kept), self.head) % self.capacity] = kept

    def totals(self) -> Array:
        return self.sums.view(np.uint8).copy().view(self.sums.dtype)


class _Thread:
    def __init__(self, thread: int, capacity: int) -> None:
        self.calls = MemoryStream(CALLS, thread, records.EVENT, capacity)
        self.bursts = MemoryStream(BURSTS, thread, records.BURST, capacity)
        self.events, self.measured = np.zeros(0, records.EVENT), np.zeros(0, MEASURED)  # yet to come
        self.occurrences = np.zeros(0, np.int64)  # by site
        self.last = 0, 0  # the end and the site of the latest call

    def advance(self, now: int, min_burst: float) -> Array:
        """Shows the events that have ended, and returns them."""
        done = int(np.searchsorted(self.events["end"], now, "right"))
        events, measured = self.events[:done], self.measured[:done]
        if done:
            self.events, self.measured = self.events[done:], self.measured[done:]
            bursts, totals = derived.bursts_and_totals(events, self.calls.head, *self.last)
            bursts = bursts[bursts["end"] - bursts["start"] >= min_burst]
            for name in MEASURED.names or ():
                bursts[name] = measured[name][bursts["event"] - self.calls.head]
            self.calls.append(events)
            self.bursts.append(bursts)
            self._add(totals)
            self.last = int(events["end"][-1]), int(events["site"][-1])
        return events

    def _add(self, totals: Array) -> None:
        """A pair of sites keeps its row, as in the recorder's table."""
        known = self.calls.sums
        keys, known_keys = (
            rows["previous"].astype(np.int64) << 16 | rows["site"] for rows in (totals, known)
        )
        new = np.setdiff1d(keys, known_keys)
        sums = np.zeros(len(known) + len(new), records.EDGE)
        sums[: len(known)] = known
        known_keys = np.append(known_keys, new)
        sums["previous"], sums["site"] = known_keys >> 16, known_keys & 0xFFFF
        order = np.argsort(known_keys)
        rows = order[look_up(known_keys[order], keys)]
        for name in _SUMS:
            np.add.at(sums[name], rows, totals[name])
        self.calls.sums = sums


class RecordedRank:
    """A `Source` whose ticks are nanoseconds. Site 0 is the one that initialised MPI."""

    def __init__(self, rank: int, sites: list[Site], capacity: int = 1 << 16) -> None:
        self.rank, self.init_ticks, self.library, self.program = rank, 0, "", ""
        self.counters: tuple[str, ...] = ()
        self.memory_counter: str | None = None
        self.known_communicators: dict[int, tuple[int, int]] = {}
        self.teams: Callable[[], Teams | None] = lambda: None
        self._sites, self._capacity = sites, capacity
        self._others: dict[str, tuple[MemoryStream, Array]] = {}  # each with the records yet to come
        self._threads: dict[int, _Thread] = {}
        self._streams: list[Stream] = []
        self._peers = np.zeros(0, _PEER)
        self._messages = np.zeros(records.SIZE_CLASSES, np.int64)
        self._thread(0)

    @property
    def has_more(self) -> bool:
        return any(len(thread.events) for thread in self._threads.values())

    @property
    def coming(self) -> list[tuple[MemoryStream, Array]]:
        """Each ring, with the records that are yet to be shown in it."""
        return [*((thread.calls, thread.events) for thread in self._threads.values()), *self._others.values()]

    def extend_beside(self, beside: Beside) -> None:
        if beside.kind not in self._others:
            stream = MemoryStream(
                beside.kind, 0, beside.records.dtype, max(self._capacity, len(beside.records) + 1)
            )
            self._others[beside.kind] = stream, beside.records[:0]
            self._streams.append(stream)
        stream, coming = self._others[beside.kind]
        stream.texts = {**stream.texts, **beside.texts}
        self._others[beside.kind] = stream, np.concatenate([coming, beside.records])

    def extend(self, calls: Calls) -> None:
        thread = self._thread(calls.thread)
        if not thread.calls.head and not len(thread.events):
            thread.last = calls.since, 0
            self.init_ticks = self.init_ticks if calls.thread else calls.since
        if new_sites := len(self._sites) - len(thread.occurrences):
            thread.occurrences = np.append(thread.occurrences, np.zeros(new_sites, np.int64))
        calls.events["occurrence"] = derived.occurrences(calls.events, thread.occurrences)
        thread.events = np.concatenate([thread.events, calls.events], dtype=records.EVENT)
        thread.measured = np.concatenate([thread.measured, calls.measured])

    def advance(self, now: int, min_burst: float) -> None:
        for kind, (stream, coming) in self._others.items():
            done = int(np.searchsorted(coming["end"], now, "right"))
            stream.append(coming[:done])
            self._others[kind] = stream, coming[done:]
        for thread in self._threads.values():
            events = thread.advance(now, min_burst)
            if len(events) and len(sent := events[(events["op"] == Op.SEND) & (events["peer"] >= 0)]):
                self._peers = sum_by_key([self._peers, table(_PEER, key=sent["peer"], bytes=sent["bytes"])])
                np.add.at(self._messages, np.frexp(np.maximum(2 * sent["bytes"] - 1, 0))[1], 1)

    def streams(self) -> Sequence[Stream]:
        return self._streams

    def sites(self, since: int = 0) -> list[Site]:
        return self._sites[since:]

    def communicators(self) -> dict[int, tuple[int, int]]:
        return self.known_communicators

    def peer_bytes(self) -> tuple[Array, Array]:
        return self._peers["key"], self._peers["bytes"]

    def message_counts(self) -> Array:
        return self._messages

    def parallel_regions(self) -> Teams | None:
        return self.teams()

    def notes(self) -> list[str]:
        return []

    def _thread(self, number: int) -> _Thread:
        if number not in self._threads:
            thread = self._threads[number] = _Thread(number, self._capacity)
            self._streams += [thread.calls, thread.bursts]
        return self._threads[number]


class Recording:
    """A job's ranks, and their calls in batches by time. Only two batches are decoded at once."""

    def __init__(self, ranks: list[RecordedRank], batches: Iterator[Batch], min_burst: float) -> None:
        self.ranks = ranks
        self._batches, self._min_burst = filter(None, batches), min_burst * 1e9
        self._next = next(self._batches, None)

    @property
    def is_over(self) -> bool:
        return self._next is None and not any(rank.has_more for rank in self.ranks)

    @property
    def due(self) -> float:
        """The time to which it can advance without overwriting much, or else that of the next batch."""
        eighths = (
            int(rows["end"][ring.capacity // 8])
            for rank in self.ranks
            for ring, rows in rank.coming
            if len(rows) > ring.capacity // 8
        )
        return min(self._next_begins(), min(eighths, default=math.inf))

    def time_after(self, count: int) -> int:
        """When so many more records will have ended, or all of them. It looks no further than the next batch."""
        ends = np.concatenate([rows["end"][:count] for rank in self.ranks for _, rows in rank.coming])
        if len(ends) >= count:
            return int(min(np.partition(ends, count - 1)[count - 1], self._next_begins()))
        return int(self._next_begins() if self._next else ends.max(initial=0))

    def _next_begins(self) -> float:
        firsts = (part.events if isinstance(part, Calls) else part.records for part in self._next or ())
        return float(min((rows["end"][0] for rows in firsts), default=math.inf))

    def advance(self, now: int) -> None:
        while self._next and self._next_begins() <= now:
            for part in self._next:
                if isinstance(part, Calls):
                    self.ranks[part.rank].extend(part)
                else:
                    self.ranks[part.rank].extend_beside(part)
            self._next = next(self._batches, None)
        for rank in self.ranks:
            rank.advance(now, self._min_burst)
