"""A host's part in cutting a region: hold events, align them, profile them, encode them, and write on a grant."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from onlinetrace.arrays import Array, sum_by_key, table
from onlinetrace.model import rank_sets
from onlinetrace.model.source import SAMPLES
from onlinetrace.online import merging
from onlinetrace.online.deltas import Receipts, was_counted
from onlinetrace.online.event_slice import EventSlice, labels_of
from onlinetrace.online.host import Host
from onlinetrace.online.regions.delays import WorstDelays, worst_delays
from onlinetrace.online.regions.encoding import Encoded, SliceCut, encode, owners
from onlinetrace.online.regions.messages import (
    Aligned,
    AlignRequest,
    CutChoice,
    Files,
    Grant,
    Held,
    HoldRequest,
    MarkRequest,
    SegmentSums,
)
from onlinetrace.online.regions.stream_slice import StreamSlice
from onlinetrace.online.step import P, R, Step
from onlinetrace.online.stream_reader import StreamReader
from onlinetrace.store import layout
from onlinetrace.structure import alignment
from onlinetrace.structure.messages import crossing_sketch

BY_TIME_ALONE = 2  # the ways to cut are by count, at the nearest boundary, and this
_EVENTS_PER_HOST = 200_000
_EVENTS_PER_THREAD, _LEAST_EVENTS = 4_000, 400
_THOROUGH = 5  # a thorough search holds so many times more
# Under the overhead limit, a region may use what so many seconds allow, at about this much CPU time an event.
_SECONDS_OF_ALLOWANCE, _EVENT_COST = 20, 1e-6


@dataclass
class _Written:
    number: int  # of its grant
    paths: list[Path]
    ends: dict[StreamReader, int]  # for the full trace, each thread's first event after these files


class RegionLeaf:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._held: dict[int, list[EventSlice]] = {}  # by rank, the busiest thread first
        self._others: list[StreamSlice] = []
        self._cuts: list[dict[EventSlice, SliceCut]] = []  # one for each way to cut
        self._extending = False  # the full trace
        self._encoded: Encoded | None = None
        self._written: _Written | None = None

    def takes_part(self, present: bytes) -> bool:
        """A host whose answer to one step was not counted stays out until the next region."""
        if not rank_sets.unpack(present) & self._host.members:
            self._held, self._others, self._cuts, self._encoded = {}, [], [], None
        return bool(self._held)

    def hold(self, params: HoldRequest) -> Held | None:
        host = self._host
        host.now()
        readers = host.readers()
        wanted = max(_EVENTS_PER_HOST, _EVENTS_PER_THREAD * len(host.ranks))
        per_host = min(wanted, host.allowance * _SECONDS_OF_ALLOWANCE / _EVENT_COST)
        per_host *= _THOROUGH if params["thorough"] else 1
        most = max(int(per_host) // max(len(host.ranks), 1), _LEAST_EVENTS, params["at_least"])
        self.drop(params["written"])
        self._extending = params["unwritten"]
        slices = [
            EventSlice(
                host,
                reader,
                params["start"],
                params["end"],
                most,
                reader.written if self._extending else None,
            )
            for reader in readers
        ]
        filled = [events for events in slices if len(events)]
        if not filled:
            return None
        for events, labels in zip(slices, labels_of(host, slices), strict=True):
            events.labels = labels
        for events in sorted(slices, key=len, reverse=True):
            self._held.setdefault(events.reader.rank, []).append(events)
        self._held = dict(sorted(self._held.items()))
        self._others = [
            StreamSlice(host, stream, events)
            for events in filled
            if events.reader.thread == 0
            for stream in host.ranks[events.reader.rank].other_streams
            if stream.head or stream.kind == SAMPLES
        ]
        broken = [events.since for events in slices if not events.whole]
        return Held(
            rate=sum(len(events) / max(int(events.end[-1]) - events.since, 1) for events in filled),
            first=min(int(events.end[0]) for events in filled),
            whole_from=max(broken, default=None),
            last=max(int(events.end[-1]) for events in filled),
        )

    def drop(self, receipts: Receipts) -> None:
        """Also settles the last write: files that the front-end did not count are taken back."""
        self._held, self._others, self._cuts, self._encoded = {}, [], [], None
        written, self._written = self._written, None
        if written and was_counted(receipts, written.number, self._host):
            for reader, end in written.ends.items():
                reader.written = end
                reader.forget(end - 1)
        elif written:
            _remove(written.paths)

    def mark(self, params: MarkRequest) -> alignment.Boundaries | None:
        if params["lead"] not in self._held:
            return None
        calls = self._held[params["lead"]][0].calls
        return alignment.mark(calls, params["period"], params["start"], params["end"], params["most"])

    def align(self, params: AlignRequest) -> Aligned:
        marks, gaps = params["marks"], params["every_segment"]
        self._cuts = [{}, {}, {}]
        following = differing = 0
        for main, *others in self._held.values():
            followed = main.follow(marks)
            following += followed is not None
            # Unless every rank has the lead's own anchor at the lead's count, the cut needs checking.
            differing += (
                followed is None
                or not np.array_equal(*followed)
                or main.sequence["edge"][followed[0].max()] != marks["edge"]
            )
            for variant, cuts in enumerate(self._cuts):
                times = marks["times"]
                if followed is None or variant == BY_TIME_ALONE:
                    cuts[main] = _by_time(main, times, gaps)
                else:
                    iterations = np.where(followed[variant] >= 0, main.sequence["row"][followed[variant]], -1)
                    cuts[main] = SliceCut(iterations[:: marks["group"]], iterations)
                    times = np.where(cuts[main].rows >= 0, main.begin[cuts[main].rows], times)
                cuts |= {other: _by_time(other, np.maximum.accumulate(times), gaps) for other in others}
        lacking = [
            sum((cut.rows < 0 for cut in cuts.values()), np.zeros(len(marks["times"]))) for cuts in self._cuts
        ]
        return Aligned(
            lacking=np.array(lacking),
            ranks=len(self._held),
            following=following,
            differing=int(differing),
        )

    def crossing(self, spans: list[list[int]]) -> Array:
        """For each way to cut, a sketch of the messages between two marks."""
        sketches = [
            [crossing_sketch(events.ends(slice(*cut.rows[span]))) for events, cut in cuts.items()]
            for cuts, span in zip(self._cuts, spans, strict=True)
        ]
        return np.asarray(np.sum(sketches, axis=1))

    def profile(self, params: CutChoice) -> SegmentSums | None:
        low, high = params["marks"]
        count = high - low
        spans = {events: cut.rows[low : high + 1] for events, cut in self._chosen(params).items()}
        if not spans:
            return None
        lengths = np.diff(list(spans.values()))
        segment = owners(lengths)
        by_thread = (events.parts(slice(rows[0], rows[-1])) for events, rows in spans.items())
        function, call, cluster, burst, is_work = map(np.concatenate, zip(*by_thread, strict=True))
        dtype, parts = np.dtype([("key", "i8"), ("time", "f8", (count,))]), []
        for keys, times in ((function, call), (cluster, burst)):
            used = np.unique(keys)
            sums = np.bincount(np.searchsorted(used, keys) * count + segment, times, len(used) * count)
            parts.append(table(dtype, key=used, time=sums.reshape(-1, count))[used != 0])
        times = np.diff([np.append(events.since, events.end)[rows] for events, rows in spans.items()])
        return SegmentSums(
            parts=sum_by_key(parts),
            records=lengths.sum(axis=0, dtype=float),
            calls=np.bincount(segment, is_work, count),
            time=times.sum(axis=0, dtype=float),
            hosts=1,
        )

    def late(self, span: tuple[int, int]) -> WorstDelays | None:
        """The pair of sites, and its rank, where bursts lost most time between two moments; likewise for calls."""
        held = [events for slices in self._held.values() for events in slices if len(events)]
        delays = [worst_delays(events, *span) for events in held]
        return _merge_delays(delays) if delays else None

    def encode(self, request: tuple[CutChoice, int]) -> Files | None:
        """Makes each chunk's files in memory. The request's second part is the time that becomes 0."""
        params, zero = request
        edges = params["marks"]
        cuts = {
            events: cut
            for events, cut in self._chosen(params).items()
            if cut.rows[edges[-1]] > cut.rows[edges[0]]
        }
        self._encoded = encode(self._host, cuts, self._others, edges, zero) if cuts else None
        return self._encoded.figures() if self._encoded else None

    def write(self, params: Grant) -> Files | None:
        """Writes the chunks that were granted.

        It makes no folder, so a host that wakes up after its region was given up can write nothing.
        """
        encoded, self._encoded = self._encoded, None
        if not encoded:
            return None
        files = encoded.placed(Path(params["run"]), params["region"], params["first"], params["count"])
        try:
            for path, content in files.items():
                layout.replace_file(path, content)
        except OSError as error:
            _remove(files)
            return Files(chunks={}, ranks=rank_sets.NOBODY, error=f"{self._host.name}: {error.strerror}")
        slices = [events for threads in self._held.values() for events in threads if self._extending]
        ends = {events.reader: events.first + len(events) for events in slices}
        self._written = _Written(params["number"], list(files), ends)
        return encoded.figures(params["count"])

    def _chosen(self, params: CutChoice) -> dict[EventSlice, SliceCut]:
        wanted = -1 if params["ranks"] is None else rank_sets.unpack(params["ranks"])
        return {
            events: cut
            for events, cut in self._cuts[params["variant"]].items()
            if wanted >> events.reader.rank & 1
        }


def _by_time(events: EventSlice, times: Array, may_start_late: bool) -> SliceCut:
    rows = np.searchsorted(events.end, times, "right")
    return SliceCut(
        np.where(may_start_late or events.whole or not len(events) or times >= events.since, rows, -1)
    )


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        with contextlib.suppress(OSError):
            path.unlink()


def _step(
    method: Callable[[RegionLeaf, P], R | None], merge: merging.Rule, timeouts: int = 1
) -> Step[tuple[bytes, P], R]:
    """One of those between HOLD and DROP. Its request comes with the ranks that have answered all so far."""

    def leaf(host: Host, request: tuple[bytes, P]) -> R | None:
        part, (present, params) = host.part(RegionLeaf), request
        return method(part, params) if part.takes_part(present) else None

    return Step(f"regions.{method.__name__}", leaf, merge, timeouts=timeouts)


_merge_delays = merging.of(WorstDelays)
HOLD: Step[HoldRequest, Held] = Step(
    "regions.hold", lambda host, params: host.part(RegionLeaf).hold(params), merging.of(Held)
)
MARK = _step(RegionLeaf.mark, merging.first)
ALIGN = _step(RegionLeaf.align, merging.of(Aligned))
CROSSING = _step(RegionLeaf.crossing, sum)
PROFILE = _step(RegionLeaf.profile, merging.of(SegmentSums))
LATE = _step(RegionLeaf.late, _merge_delays)
ENCODE = _step(RegionLeaf.encode, merging.of(Files), timeouts=2)
WRITE = _step(RegionLeaf.write, merging.of(Files), timeouts=2)
DROP: Step[Receipts, None] = Step(
    "regions.drop", lambda host, written: host.part(RegionLeaf).drop(written), merging.first
)
