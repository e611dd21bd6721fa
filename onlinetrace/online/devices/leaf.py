"""A host's running sums of its devices' spans, and of its collectives outside MPI."""

from collections import defaultdict

import numpy as np

from onlinetrace.arrays import Array, sum_by_key, table, text_key
from onlinetrace.model.source import SPANS, Stream
from onlinetrace.model.spans import DEVICE_KINDS, NAME_TOTAL, ON_HOST, SPAN
from onlinetrace.online.devices.arrivals import Arrivals
from onlinetrace.online.devices.busy import Busy
from onlinetrace.online.devices.replies import DEVICE, DEVICE_TIMES, NAME, DeviceSums, merge, seconds
from onlinetrace.online.host import Host
from onlinetrace.online.step import Step
from onlinetrace.sources.live.spans import LaneSpans

_MOST_UNPAIRED = 2048  # collectives of a running rank
_HOST_KINDS = ("runtime", "wait")


class DevicesLeaf:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._read = defaultdict[int, int](int)  # by rank, the next span's number
        self._missed = 0  # spans that were overwritten before we read them
        self._seen = np.zeros(0, NAME_TOTAL)  # of the spans that we read
        self._in_calls = defaultdict[int, Busy](Busy)
        # A device is known by the first rank that used it, and that rank's number for it.
        self._owners: dict[int, tuple[int, int]] = {}
        # Each one's time in kernels, in those or copies, and in any of DEVICE_KINDS.
        self._busy = defaultdict[tuple[int, int], list[Busy]](lambda: [Busy() for _ in DEVICE_KINDS])
        self._arrivals = Arrivals(_MOST_UNPAIRED if host.cost else None)
        host.on_tick.append(self._save)

    def sums(self, complete: Array | None) -> DeviceSums | None:
        """`complete` is for `Arrivals.settle`."""
        if not (streams := self._streams()):
            return None
        host, arrivals = self._host, self._arrivals
        host.now()
        for rank, stream in streams.items():
            self._take(rank, stream)
        if complete is not None:
            arrivals.settle(complete)
        exact = [stream.by_name() for stream in streams.values() if isinstance(stream, LaneSpans)]
        totals = _by_name(exact or [self._seen])
        names, devices = self._names(totals), self._devices(self._tick(totals, DEVICE_KINDS))
        times = np.array([devices[name] for name in DEVICE_TIMES])
        sums = DeviceSums(
            devices=devices,
            busiest=devices,
            count=len(devices),
            times=times.sum(axis=1),
            most_active=float(times.sum(axis=0).max(initial=0)),
            work=float(seconds(names[names["on_device"] > 0]).sum()),
            in_calls=sum(busy.length for busy in self._in_calls.values()) * self._tick(totals, _HOST_KINDS),
            names={"rows": names, "cuts": 0},
            texts={key: text for stream in streams.values() for key, text in stream.texts.items()},
            arrivals=arrivals.unpaired(),
            late_ranks={"rows": arrivals.late_ranks, "cuts": 0},
            earliest=arrivals.earliest,
            estimated=self._missed > 0,
            has_lost_cupti=any("no_cupti" in host.ranks[rank].source.notes() for rank in streams),
        )
        return merge([sums])  # which sums the host's own ranks, and bounds the tables

    def _tick(self, totals: Array, kinds: tuple[str, ...]) -> float:
        """The seconds that a tick of the spans that were read stands for.

        Spans that were overwritten unread are taken to overlap as the others do.
        """
        scale = _time(totals, kinds) / max(_time(self._seen, kinds), 1) if self._missed else 1
        return self._host.tick_length / 1e9 * scale

    def _names(self, totals: Array) -> Array:
        names = table(NAME, **{name: totals[name] for name in totals.dtype.names or ()})
        names["time"] = np.rint(names["time"] * self._host.tick_length)
        names = _by_name([names, self._arrivals.by_name])
        return np.asarray(names[(names["count"] > 0) & _is(names, *DEVICE_KINDS)])

    def _devices(self, tick: float) -> Array:
        """A kind of span has the time that it adds to the kinds before it."""
        rows = [
            (*owner, *np.diff([busy.length * tick for busy in unions], prepend=0))
            for owner, unions in self._busy.items()
        ]
        return np.array(rows, DEVICE)

    def _streams(self) -> dict[int, Stream]:
        return {
            number: stream
            for number, rank in self._host.ranks.items()
            if rank.has_spans
            for stream in rank.other_streams
            if isinstance(stream, LaneSpans) or (stream.kind == SPANS and stream.read(0, 0)[1].dtype == SPAN)
        }

    def _save(self) -> None:
        for rank, stream in self._streams().items():
            if stream.head - self._read[rank] > stream.capacity // 2:
                self._take(rank, stream)

    def _take(self, rank: int, stream: Stream) -> None:
        first, spans = (self._host.ranks[rank].spans or stream).read(self._read[rank])
        self._missed += first - self._read[rank]
        self._read[rank] = first + len(spans)
        on_host = spans["device"] == ON_HOST
        self._in_calls[rank].add(spans[on_host & ~_is(spans, "collective")])
        for device in np.unique(spans["device"][~on_host]).tolist():
            identity = int(stream.identities[device]) if isinstance(stream, LaneSpans) else 0
            owner = self._owners.setdefault(identity, (rank, device)) if identity else (rank, device)
            on_device = spans[spans["device"] == device]
            for count, busy in enumerate(self._busy[owner], 1):
                busy.add(on_device[_is(on_device, *DEVICE_KINDS[:count])])
        collectives = spans[spans["ordinal"] >= 0]
        self._arrivals.add(
            rank, collectives, *(self._host.to_job(collectives[name]) for name in ("start", "end"))
        )
        new = table(
            NAME_TOTAL,
            key=spans["name"],
            kind=spans["kind"],
            on_device=~on_host,
            count=1,
            timed=1,
            time=spans["end"] - spans["start"],
            bytes=np.maximum(spans["bytes"], 0),
            unsized=spans["bytes"] < 0,
        )
        self._seen = _by_name([self._seen, new])


def _time(names: Array, kinds: tuple[str, ...]) -> int:
    return int(names["time"][_is(names, *kinds)].sum())


def _is(spans: Array, *kinds: str) -> Array:
    return np.isin(spans["kind"], np.array([text_key(kind) for kind in kinds], np.uint64))


def _by_name(tables: list[Array]) -> Array:
    return sum_by_key(tables, ["kind", "on_device"])


SUM: Step[Array | None, DeviceSums] = Step(
    "devices.sum", lambda host, complete: host.part(DevicesLeaf).sums(complete), merge
)
