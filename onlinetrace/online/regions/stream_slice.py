"""A copy of a stream other than calls and bursts, over the time of its rank's calls."""

import numpy as np

from onlinetrace.arrays import Array, Columns
from onlinetrace.model.source import ARRIVED, LENGTHS, Stream
from onlinetrace.model.spans import UNKNOWN
from onlinetrace.online.event_slice import EventSlice
from onlinetrace.online.host import Host


class StreamSlice:
    """A region is not cut short for records that were overwritten. It says where some may be lacking."""

    def __init__(self, host: Host, stream: Stream, calls: EventSlice) -> None:
        self.kind, self.calls, self._lane = stream.kind, calls, stream.lane
        saved = host.ranks[calls.reader.rank].spans
        first, records = (saved if saved and saved.ring is stream else stream).read(0)
        names = records.dtype.names or ()
        # A whole trace is written as it goes, so a record that comes late joins a later part.
        order = ARRIVED if ARRIVED in names and host.job.config.full else "end"
        self._records = records[np.argsort(records[order], kind="stable")] if ARRIVED in names else records
        self._names = [name for name in names if name != ARRIVED]
        self._order = host.to_job(self._records[order])
        self.texts = stream.texts
        self._start, self._end = (host.to_job(self._records[name]) for name in ("start", "end"))
        for name in {*LENGTHS} & {*names}:
            lengths = self._records[name]
            self._records[name] = np.where(lengths == UNKNOWN, UNKNOWN, np.rint(lengths * host.tick_length))
        self._whole_from = int(self._end.min(initial=calls.end[-1])) if first else None

    def may_lack(self, rows: Array) -> bool:
        """Any between two rows of the calls."""
        return self._whole_from is not None and int(self._bounds(rows)[0]) < self._whole_from

    def beside(self, rows: Array, zero: int) -> Columns:
        """The records that end between two rows of the calls, or nothing if there are none."""
        if not len(self._records):
            return {}
        inside = slice(*np.searchsorted(self._order, self._bounds(rows), "right"))
        records = self._records[inside]
        if not len(records):
            return {}
        return {
            "rank": np.full(len(records), self.calls.reader.rank, np.int32),
            "lane": np.full(len(records), self._lane, np.int32),
            **{name: records[name] for name in self._names},
            "start": self._start[inside] - zero,
            "end": self._end[inside] - zero,
        }

    def _bounds(self, rows: Array) -> Array:
        return np.where(rows > 0, self.calls.end[rows - 1], self.calls.since)
