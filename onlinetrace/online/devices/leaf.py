"""A host's running sums of its devices' spans, and of its collectives outside MPI."""

from collections import defaultdict
from typing import Any

import numpy as np

from onlinetrace.arrays import Array, sum_by_key, table, text_key
from onlinetrace.model.source import SPANS, Stream
from onlinetrace.model.spans import DEVICE_KINDS, NAME_TOTAL, ON_HOST, SPAN
from onlinetrace.online import merging
from onlinetrace.online.devices.arrivals import Arrivals, first_ones, latest
from onlinetrace.online.devices.busy import Busy
from onlinetrace.online.host import Host
from onlinetrace.online.step import Step
from onlinetrace.sources.live.spans import LaneSpans

_MOST_UNPAIRED = 2048  # of a running rank


class DevicesLeaf:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._read = defaultdict[int, int](int)  # by rank, the next span's number
        self._missed = 0
        self._seen = np.zeros(0, NAME_TOTAL)
        self._in_calls = defaultdict[int, Busy](Busy)
        # A device is known by the first rank that used it, and that rank's number for it.
        self._owners: dict[int, tuple[int, int]] = {}
        self._busy = defaultdict[tuple[int, int], list[Busy]](lambda: [Busy() for _ in DEVICE_KINDS])
        self._arrivals = Arrivals(_MOST_UNPAIRED if host.cost else None)
        host.on_tick.append(self._save)

    def sums(self, complete: Array | None) -> dict[str, Any] | None:
        """Times are seconds, but nanoseconds in the tables."""
        if not (streams := self._streams()):
            return None
        self._host.now()
        for rank, stream in streams.items():
            self._take(rank, stream)
        if complete is not None:
            self._arrivals.settle(complete)
        exact = [each.by_name() for each in streams.values() if isinstance(each, LaneSpans)]
        names = _by_name(exact or [self._seen])
        # Spans that were overwritten unread are taken to overlap as the others do.
        host_second, second = (
            self._host.tick_length
            / 1e9
            * (_time(names, kinds) / max(_time(self._seen, kinds), 1) if self._missed else 1)
            for kinds in (("runtime", "wait"), DEVICE_KINDS)
        )
        names = names[(names["count"] > 0) & _is(names, *DEVICE_KINDS)]
        names["time"] = np.rint(names["time"] * self._host.tick_length)
        texts = {key: text for stream in streams.values() for key, text in stream.texts.items()}
        return self._arrivals.sums() | {
            "names": names,
            "texts": {key: texts[key] for key in {*names["key"].tolist(), *names["kind"].tolist()}},
            "devices": [
                {"rank": rank, "device": device}
                | dict(zip(("kernels", "copies", "collectives"), _apart(busy, second), strict=True))
                for (rank, device), busy in sorted(self._busy.items())
            ],
            "in_calls": sum(each.length for each in self._in_calls.values()) * host_second,
            "estimated": self._missed > 0,
            "has_lost_cupti": any("no_cupti" in self._host.ranks[rank].source.notes() for rank in streams),
        }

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
            own = spans[spans["device"] == device]
            for count, busy in enumerate(self._busy[owner], 1):
                busy.add(own[_is(own, *DEVICE_KINDS[:count])])
        joint = spans[spans["ordinal"] >= 0]
        self._arrivals.add(rank, joint, *(self._host.to_job(joint[name]) for name in ("start", "end")))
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


def _apart(nested: list[Busy], second: float) -> list[float]:
    """What each of some unions adds to the one before."""
    return [float(each) for each in np.diff([busy.length * second for busy in nested], prepend=0)]


SUM: Step[Any, dict[str, Any]] = Step(
    "devices.sum",
    lambda host, complete: host.part(DevicesLeaf).sums(complete),
    merging.fields(
        names=_by_name,
        texts=merging.by_key(merging.first),
        devices=lambda lists: [each for own in lists for each in own],
        in_calls=sum,
        estimated=any,
        has_lost_cupti=any,
        arrivals=latest,
        waiting=sum_by_key,
        late=sum_by_key,
        first=first_ones,
    ),
)
