"""Perfetto's format: a track for each thread, a slice for each call and cluster, and messages as flows."""

from collections.abc import Callable, Iterator
from enum import IntEnum
from pathlib import Path

import numpy as np

from onlinetrace.arrays import Array, Columns, bounds_passed, latest
from onlinetrace.export import tracks
from onlinetrace.export.excerpt import Excerpt
from onlinetrace.export.output import output
from onlinetrace.export.protobuf import fixed64s, message, messages, number, numbers, text
from onlinetrace.export.templates import Template, each, filled, when
from onlinetrace.model.records import Op
from onlinetrace.model.source import SAMPLES
from onlinetrace.notify import printable
from onlinetrace.store.ahead import ahead
from onlinetrace.store.layout import COUNTER_PREFIX

# Field numbers of perfetto_trace.proto, by message.
Packet = IntEnum("Packet", {"TIME": 8, "SEQUENCE": 10, "EVENT": 11, "INTERNED": 12, "FLAGS": 13, "TRACK": 60})
Track = IntEnum("Track", {"UUID": 1, "NAME": 2, "PARENT": 5, "CHILD_ORDER": 11, "PLACE": 12})
Event = IntEnum(
    "Event", {"NOTE": 4, "TYPE": 9, "NAME": 10, "TRACK": 11, "SOURCE": 34, "FLOW": 47, "FLOW_END": 48}
)
Interned = IntEnum("Interned", {"NAME": 2, "NOTE_NAME": 3, "SOURCE": 4})
Source = IntEnum("Source", {"FILE": 2, "FUNCTION": 3, "LINE": 4})
_PACKET, _IID, _NAME, _UINT = 1, 1, 2, 3
_BEGIN, _END, _INSTANT = 1, 2, 3
_STATE_CLEARED, _NEEDS_STATE = 1, 2
_EXPLICIT_ORDER = 3
_ROOT_TRACK = 1
_SEQUENCE = number(Packet.SEQUENCE, 1)
_ARRIVAL = "message arrives"
_USED = (
    *("burst_start", "start", "end", "extra", "call", "op", "site", "cluster"),
    *("peer", "tag", "bytes", "partner", "count"),
)


def write(excerpt: Excerpt, stem: Path, compress: bool, done: Callable[[float], None]) -> None:
    slices = _Slices(excerpt)
    with output(stem.with_suffix(".pftrace"), compress) as file:
        file.write(_names(excerpt, slices.notes) + _tracks(excerpt))
        batches = ((span.stop, slices.packets(span)) for span in excerpt.trace.whole_calls())
        for rows, packets in ahead(batches):
            file.writelines(packets)
            done(rows / len(excerpt.trace))
        for uuid, track in enumerate(excerpt.tracks.tracks, start=_ROOT_TRACK + len(excerpt.threads) + 1):
            file.writelines(filled(slices.ranges(track, uuid), len(track.rows["name"])))


def _packet(*fields: bytes) -> bytes:
    return message(_PACKET, _SEQUENCE, *fields)


def _names(excerpt: Excerpt, notes: list[str]) -> bytes:
    """The names are the calls, the clusters, _ARRIVAL and those of the tracks. Every list counts from 1."""
    names = [*excerpt.trace.calls, *excerpt.clusters.values(), _ARRIVAL, *excerpt.tracks.names]
    entries = [
        message(field, number(_IID, iid), text(_NAME, printable(name)))
        for field, listed in ((Interned.NAME, names), (Interned.NOTE_NAME, notes))
        for iid, name in enumerate(listed, start=1)
    ]
    for iid, site in enumerate(excerpt.sites, start=1):
        file = text(Source.FILE, printable(site.file or site.code or "unknown"))
        function = text(Source.FUNCTION, printable(site.function or ""))
        line = number(Source.LINE, site.line) if site.line else b""
        entries.append(message(Interned.SOURCE, number(_IID, iid), file, function, line))
    return _packet(number(Packet.FLAGS, _STATE_CLEARED), message(Packet.INTERNED, *entries))


def _tracks(excerpt: Excerpt) -> bytes:
    title = text(Track.NAME, f"Region {excerpt.region.id} ({excerpt.region.kind})")
    described = [number(Track.UUID, _ROOT_TRACK) + title + number(Track.CHILD_ORDER, _EXPLICIT_ORDER)]
    titles = [(rank, f" thread {thread}" if thread else "") for rank, thread, _ in excerpt.threads]
    titles += [(track.rank, f" {track.title}") for track in excerpt.tracks.tracks]
    for place, index in enumerate(sorted(range(len(titles)), key=lambda index: titles[index][0]), start=1):
        name = text(Track.NAME, "rank {}{}".format(*titles[index]))
        family = number(Track.PARENT, _ROOT_TRACK) + number(Track.PLACE, place)
        described.append(number(Track.UUID, _ROOT_TRACK + 1 + index) + name + family)
    return b"".join(_packet(message(Packet.TRACK, track)) for track in described)


class _Slices:
    def __init__(self, excerpt: Excerpt) -> None:
        self._excerpt = excerpt
        self._counters = excerpt.trace.counters
        self.notes = ["peer", "tag", "bytes", "failed polls", *self._counters]
        # Times stay those of the run, unless a rank began before rank 0.
        self._origin = min(excerpt.origin, 0)
        self._clusters = np.array(list(excerpt.clusters), np.int64)
        self._first_cluster = len(excerpt.trace.calls) + 1

    def packets(self, span: slice) -> Iterator[memoryview]:
        """For each call among these rows: the burst before it, if that is in a cluster, and the call."""
        rows = self._excerpt.trace.take(span, (*_USED, *(COUNTER_PREFIX + name for name in self._counters)))
        rows["track"] = _ROOT_TRACK + 1 + self._excerpt.trace.thread_index(rows["row"])
        polls = np.where(rows["op"] == Op.POLL, rows["count"], -1)
        notes = (rows["peer"], rows["tag"], np.where(rows["bytes"] > 0, rows["bytes"], -1), polls)
        sends, receives = (
            np.flatnonzero((rows["op"] == op) & (rows["partner"] >= 0)) for op in (Op.SEND, Op.RECV)
        )
        call_row = latest(~rows["extra"])
        begin = [
            numbers(Event.NAME, rows["call"] + 1),
            numbers(Event.SOURCE, self._excerpt.site_index(rows["site"]) + 1),
            *(_note(iid, values) for iid, values in enumerate(notes, start=1)),
            # A flow is numbered by the row of its send.
            each(
                np.bincount(call_row[sends], minlength=len(polls)),
                fixed64s(Event.FLOW, rows["row"][sends] + 1),
            ),
        ]
        arrivals = self._arrivals({name: rows[name][receives] for name in ("track", "partner", "end")})
        call = (
            when(rows["cluster"] > 0, self._bursts(rows)),
            self._event(rows, "start", _BEGIN, *begin),
            each(np.bincount(call_row[receives], minlength=len(polls)), arrivals),
            self._event(rows, "end", _END),
        )
        return filled(when(~rows["extra"], call), len(polls))

    def ranges(self, track: tracks.Track, uuid: int) -> Template:
        rows = track.rows | {"track": np.full(len(track.rows["name"]), uuid)}
        name = numbers(Event.NAME, self._first_cluster + len(self._clusters) + 1 + rows["name"])
        if track.kind == SAMPLES:
            return self._event(rows, "start", _INSTANT, name)
        size = _note(self.notes.index("bytes") + 1, np.where(rows["bytes"] > 0, rows["bytes"], -1))
        return self._event(rows, "start", _BEGIN, name, size), self._event(rows, "end", _END)

    def _bursts(self, calls: Columns) -> Template:
        name = self._first_cluster - 1 + bounds_passed(self._clusters, calls["cluster"])
        counts = [_note(self.notes.index(name) + 1, calls[COUNTER_PREFIX + name]) for name in self._counters]
        begin = self._event(calls, "burst_start", _BEGIN, numbers(Event.NAME, name), *counts)
        return begin, self._event(calls, "start", _END)

    def _arrivals(self, receives: Columns) -> Template:
        """Perfetto draws a flow from the slice that began first, so it ends on an instant, not on the receive.

        What is left of the error between two hosts' clocks must not reverse it either.
        """
        sends = receives["partner"]
        arrived = np.maximum(receives["end"], self._excerpt.rows["start"][sends] + 1)
        name = number(Event.NAME, self._first_cluster + len(self._clusters))
        return self._event(
            receives | {"end": arrived}, "end", _INSTANT, name, fixed64s(Event.FLOW_END, sends + 1)
        )

    def _event(self, rows: Columns, moment: str, kind: int, *fields: Template) -> Template:
        event = messages(Packet.EVENT, number(Event.TYPE, kind), numbers(Event.TRACK, rows["track"]), *fields)
        time = numbers(Packet.TIME, rows[moment] - self._origin)
        return messages(_PACKET, _SEQUENCE, number(Packet.FLAGS, _NEEDS_STATE), time, event)


def _note(iid: int, values: Array) -> Template:
    return when(values >= 0, messages(Event.NOTE, number(_IID, iid), numbers(_UINT, values)))
