"""Perfetto's format: a track for each thread, a slice for each call and cluster, and messages as flows."""

from collections.abc import Callable
from enum import IntEnum
from itertools import pairwise
from pathlib import Path

import numpy as np

from onlinetrace.arrays import Array, run_starts
from onlinetrace.export.excerpt import Excerpt
from onlinetrace.export.pieces import BATCH, Pieces, flat, join, output, spread
from onlinetrace.export.protobuf import fixed64, merged, message, number, text
from onlinetrace.notify import printable
from onlinetrace.records import Op
from onlinetrace.store.parquet import COUNTER_PREFIX

# Field numbers of perfetto_trace.proto, by message.
Packet = IntEnum("Packet", {"TIME": 8, "SEQUENCE": 10, "EVENT": 11, "INTERNED": 12, "FLAGS": 13, "TRACK": 60})
Track = IntEnum("Track", {"UUID": 1, "NAME": 2, "PARENT": 5, "CHILD_ORDER": 11, "PLACE": 12})
Event = IntEnum(
    "Event", {"NOTE": 4, "TYPE": 9, "NAME": 10, "TRACK": 11, "SOURCE": 34, "FLOW": 47, "FLOW_END": 48}
)
Interned = IntEnum("Interned", {"NAME": 2, "NOTE_NAME": 3, "SOURCE": 4})
Source = IntEnum("Source", {"FILE": 2, "FUNCTION": 3, "LINE": 4})
_PACKET, _IID, _NAME, _UINT = 1, 1, 2, 3
_BEGIN, _END = 1, 2
_STATE_CLEARED, _NEEDS_STATE = 1, 2
_EXPLICIT_ORDER = 3
_ROOT_TRACK = 1


def write(excerpt: Excerpt, stem: Path, compress: bool, done: Callable[[float], None]) -> None:
    slices = _Slices(excerpt)
    calls = np.flatnonzero(~excerpt.rows["extra"])
    bounds = [*calls[::BATCH].tolist(), len(excerpt.rows["extra"])]
    with output(stem.with_suffix(".pftrace"), compress) as file:
        file.write(_names(excerpt, slices.notes) + _tracks(excerpt))
        for first, last in pairwise(bounds):
            file.write(flat(slices.packets(np.arange(first, last))))
            done(last / bounds[-1])


def _packet(*fields: Pieces | bytes) -> Pieces | bytes:
    return message(_PACKET, number(Packet.SEQUENCE, 1), *fields)


def _names(excerpt: Excerpt, notes: list[str]) -> bytes:
    """Calls are interned first and clusters after them. Every list counts from 1."""
    names = [*excerpt.trace.calls, *excerpt.clusters.values()]
    entries = [
        message(field, number(_IID, iid), text(_NAME, printable(name)))
        for field, listed in ((Interned.NAME, names), (Interned.NOTE_NAME, notes))
        for iid, name in enumerate(listed, start=1)
    ]
    for iid, site in enumerate(excerpt.sites[0], start=1):
        file = text(Source.FILE, printable(site.get("file") or site.get("code") or "unknown"))
        function = text(Source.FUNCTION, printable(site.get("function") or ""))
        line = number(Source.LINE, site["line"]) if site.get("line") else b""
        entries.append(message(Interned.SOURCE, number(_IID, iid), file, function, line))
    return _packet(number(Packet.FLAGS, _STATE_CLEARED), message(Packet.INTERNED, *entries))


def _tracks(excerpt: Excerpt) -> bytes:
    title = text(Track.NAME, f"Region {excerpt.region['id']} ({excerpt.region['kind']})")
    tracks = [number(Track.UUID, _ROOT_TRACK) + title + number(Track.CHILD_ORDER, _EXPLICIT_ORDER)]
    for place, (rank, thread, _) in enumerate(excerpt.threads, start=1):
        name = text(Track.NAME, f"rank {rank}" + (f" thread {thread}" if thread else ""))
        family = number(Track.PARENT, _ROOT_TRACK) + number(Track.PLACE, place)
        tracks.append(number(Track.UUID, _ROOT_TRACK + place) + name + family)
    return b"".join(_packet(message(Packet.TRACK, track)) for track in tracks)


class _Slices:
    def __init__(self, excerpt: Excerpt) -> None:
        self._rows = rows = excerpt.rows
        self._counters = excerpt.trace.counters
        self.notes = ["peer", "tag", "bytes", "failed polls", *self._counters]
        # Times stay those of the run, unless a rank began before rank 0.
        self._origin = min(excerpt.origin, 0)
        self._track = _ROOT_TRACK + np.cumsum(run_starts(rows["rank"], rows["thread"]), dtype=np.int32)
        self._site = excerpt.sites[1]
        self._clusters = np.array(list(excerpt.clusters), np.int64)
        self._first_cluster = len(excerpt.trace.calls) + 1

    def packets(self, span: Array) -> Pieces:
        """For each call among these rows: the burst before it, if that is in a cluster, and the call."""
        rows = self._rows
        calls = ~rows["extra"][span]
        at = span[calls]
        clustered = rows["cluster"][at] > 0
        polls = np.where(rows["op"][at] == Op.POLL, rows["count"][at], -1)
        sizes = np.where(rows["bytes"][at] > 0, rows["bytes"][at], -1)
        notes = (rows["peer"][at], rows["tag"][at], sizes, polls)
        begin = [
            number(Event.NAME, rows["call"][at] + 1),
            number(Event.SOURCE, self._site[at] + 1),
            *(_note(iid, values) for iid, values in enumerate(notes, start=1)),
            merged(self._flows(span, Op.SEND), calls),
        ]
        # A flow ends with the receive, which may have begun before the send: the arrow would point backwards.
        arrivals = merged(self._flows(span, Op.RECV), calls)
        return join(
            spread(clustered, self._bursts(at[clustered])),
            self._event(at, "start", _BEGIN, *begin),
            self._event(at, "end", _END, arrivals),
        )

    def _bursts(self, at: Array) -> Pieces:
        name = self._first_cluster + np.searchsorted(self._clusters, self._rows["cluster"][at])
        counts = [
            _note(self.notes.index(name) + 1, self._rows[COUNTER_PREFIX + name][at])
            for name in self._counters
        ]
        begin = self._event(at, "burst_start", _BEGIN, number(Event.NAME, name), *counts)
        return join(begin, self._event(at, "start", _END))

    def _flows(self, span: Array, op: Op) -> Pieces:
        """A flow is numbered by the row of its send."""
        partner = self._rows["partner"][span]
        ends = (self._rows["op"][span] == op) & (partner >= 0)
        field, send = (Event.FLOW, span) if op == Op.SEND else (Event.FLOW_END, partner)
        return spread(ends, fixed64(field, send[ends] + 1))

    def _event(self, at: Array, moment: str, kind: int, *fields: Pieces | bytes) -> Pieces:
        event = message(Packet.EVENT, number(Event.TYPE, kind), number(Event.TRACK, self._track[at]), *fields)
        time = number(Packet.TIME, self._rows[moment][at] - self._origin)
        return _packet(number(Packet.FLAGS, _NEEDS_STATE), time, event)


def _note(iid: int, values: Array) -> Pieces:
    known = values >= 0
    return spread(known, message(Event.NOTE, number(_IID, iid), number(_UINT, values[known])))
