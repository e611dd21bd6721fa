"""Turns rows into OTF2's records: for each kind, the rows that have one and its arguments.

Tools match messages and collectives by their order, so a record whose other ends are not exported is left
out: it would shift every later match. Its call is still there.
"""

from typing import NamedTuple

import _otf2
import numpy as np

from onlinetrace.arrays import Array, Columns, look_up
from onlinetrace.export.excerpt import Excerpt
from onlinetrace.export.otf2.collectives import Collectives
from onlinetrace.export.otf2.definitions import BYTES, CALL_SITE, FAILED_POLLS, MEAN_RECEIVED
from onlinetrace.export.tracks import Track
from onlinetrace.model.records import Op
from onlinetrace.model.source import SAMPLES
from onlinetrace.store.layout import COUNTER_PREFIX
from onlinetrace.store.spill import Column, new_column, spans

# Where a record goes among those of its call.
BEFORE, AT_START, AT_END, AFTER = range(4)
_ALL_NEW = 2  # the unwind distance of a sample whose only frame is new
_USED = (
    *("burst_start", "start", "end", "extra", "call", "op", "site", "cluster", "count"),
    *("peer", "tag", "comm", "bytes", "request", "partner"),
)


class Records(NamedTuple):
    """`function` is a name in OTF2's C interface. `arguments` follow the writer and the attributes.

    `pointed` are further arguments, of which each record is given the address of its own value.
    """

    function: str
    rows: Array
    place: int
    arguments: tuple[Array | int, ...]
    pointed: tuple[Array, ...] = ()


class Events:
    def __init__(self, excerpt: Excerpt, shift: int) -> None:
        self._excerpt, self._shift = excerpt, shift
        self._rows: Columns = {}  # those of the batch that is being written
        communicators = excerpt.communicators
        self._comms = np.array(list(communicators))
        keys = np.concatenate(
            [id << 32 | np.array(m, np.int64) for id, m in enumerate(communicators.values())]
        )
        self._member_keys = np.sort(keys)
        self._member_places = np.concatenate([np.arange(len(m)) for m in communicators.values()])[
            np.argsort(keys)
        ]
        self._completed = _completed(excerpt)
        self._joint = Collectives(excerpt, self._completed)

    def records(self, span: slice) -> tuple[list[Records], Array]:
        """The records of these rows, which they count from 0, and a rising number for each row's call.

        Those of one place are written in the order of their rows, and then of the list.
        """
        trace = self._excerpt.trace
        self._rows = trace.take(span, (*_USED, *(COUNTER_PREFIX + name for name in trace.counters)))
        self._rows |= {"completed": self._completed[span], "received": self._joint.received[span]}
        is_call = ~self._rows["extra"]
        records = [*self._calls(np.flatnonzero(is_call)), *self._messages(), *self._collectives()]
        return records, np.cumsum(is_call) + trace.thread_index(self._rows["row"])

    def _calls(self, at: Array) -> list[Records]:
        rows, excerpt = self._rows, self._excerpt
        bursts, polls = at[rows["cluster"][at] > 0], at[rows["op"][at] == Op.POLL]
        cluster = len(excerpt.trace.calls) + np.searchsorted(list(excerpt.clusters), rows["cluster"][bursts])
        site = (CALL_SITE, excerpt.site_index(rows["site"][at]))
        return [
            self._records("Enter", bursts, BEFORE, "burst_start", cluster),
            *(self._counts(at, id, name) for id, name in enumerate(excerpt.trace.counters)),
            self._records("Leave", bursts, BEFORE, "start", cluster),
            Records("AttributeList_AddSourceCodeLocationRef", at, BEFORE, site),
            Records("AttributeList_AddUint64", polls, BEFORE, (FAILED_POLLS, rows["count"][polls])),
            self._records("Enter", at, BEFORE, "start", rows["call"][at]),
            self._records("Leave", at, AFTER, "end", rows["call"][at]),
        ]

    def _counts(self, at: Array, metric: int, name: str) -> Records:
        counts = self._rows[COUNTER_PREFIX + name][at]
        at, counts = at[counts >= 0], counts[counts >= 0].astype(np.uint64)
        types = np.full(len(at), _otf2.TYPE_UINT64.value, np.uint8)
        return self._records("Metric", at, BEFORE, "start", metric, 1)._replace(pointed=(types, counts))

    def _messages(self) -> list[Records]:
        """A request is numbered by the row that began it."""
        rows = self._rows
        op, row, request, completed = (rows[name] for name in ("op", "row", "request", "completed"))
        sends, receives = ((op == end) & (rows["partner"] >= 0) for end in (Op.SEND, Op.RECV))
        send, isend = np.flatnonzero(sends & ~completed), np.flatnonzero(sends & completed)
        recv, irecv = np.flatnonzero(receives & (request < 0)), np.flatnonzero(receives & (request >= 0))
        sent = np.flatnonzero((op == Op.SEND_DONE) & (request >= 0))
        sent = sent[self._excerpt.rows["partner"][request[sent]] >= 0]
        posted = np.flatnonzero((op == Op.POST) & completed)
        return [
            self._records("MpiSend", send, AT_START, "start", *self._envelope(send)),
            self._records("MpiIsend", isend, AT_START, "start", *self._envelope(isend), row[isend]),
            self._records("MpiIrecvRequest", posted, AT_START, "start", row[posted]),
            self._records("MpiIsendComplete", sent, AT_END, "end", request[sent]),
            self._records("MpiRecv", recv, AT_END, "end", *self._envelope(recv)),
            self._records("MpiIrecv", irecv, AT_END, "end", *self._envelope(irecv), request[irecv]),
        ]

    def _collectives(self) -> list[Records]:
        rows = self._rows
        op, whole = rows["op"], rows["received"] >= 0
        blocking, started = (
            np.flatnonzero((op == kind) & whole) for kind in (Op.COLLECTIVE, Op.COLLECTIVE_START)
        )
        ended = np.flatnonzero((op == Op.COLLECTIVE_DONE) & (rows["request"] >= 0))
        ended = ended[self._joint.received[rows["request"][ended]] >= 0]
        joined, began = self._parts(rows["row"][blocking]), self._parts(rows["request"][ended])
        means = np.append(blocking, ended)[self._joint.mean[np.append(joined["call"], began["call"])]]
        return [
            Records("AttributeList_AddUint8", means, AT_END, (MEAN_RECEIVED, 1)),
            self._records("MpiCollectiveBegin", blocking, AT_START, "start"),
            self._records("MpiCollectiveEnd", blocking, AT_END, "end", *self._collective(joined)),
            self._records("NonBlockingCollectiveRequest", started, AT_START, "start", rows["row"][started]),
            self._records(
                "NonBlockingCollectiveComplete", ended, AT_END, "end", *self._collective(began), began["row"]
            ),
        ]

    def _records(self, name: str, at: Array, place: int, moment: str, *arguments: Array | int) -> Records:
        return Records(f"EvtWriter_{name}", at, place, (self._rows[moment][at] + self._shift, *arguments))

    def _envelope(self, at: Array) -> tuple[Array, ...]:
        comm, peer, tag, size = (self._rows[name][at] for name in ("comm", "peer", "tag", "bytes"))
        comm = np.searchsorted(self._comms, comm)
        return self._place(comm, peer), comm, tag, size

    def _parts(self, at: Array) -> Columns:
        """Rows of the region that begin a collective. They may be in an earlier batch than its end."""
        parts = self._excerpt.trace.take(at, ("call", "comm", "peer", "bytes"))
        return parts | {"received": self._joint.received[at]}

    def _collective(self, parts: Columns) -> tuple[Array, ...]:
        operation, comm = self._joint.operations[parts["call"]], np.searchsorted(self._comms, parts["comm"])
        return operation, comm, self._place(comm, parts["peer"]), parts["bytes"], parts["received"]

    def _place(self, comm: Array, peer: Array) -> Array:
        """The peer's rank in the communicator with that number."""
        index = look_up(self._member_keys, comm << 32 | peer)
        return np.where(index >= 0, self._member_places[index], _otf2.COLLECTIVE_ROOT_NONE.value)


def track_records(track: Track, first_region: int, shift: int) -> list[Records]:
    rows, at = track.rows, np.arange(len(track.rows["name"]))
    start, end, region = rows["start"] + shift, rows["end"] + shift, first_region + rows["name"]
    if track.kind == SAMPLES:
        return [Records("EvtWriter_CallingContextSample", at, AT_START, (start, rows["name"], _ALL_NEW, 0))]
    moving = at[rows["bytes"] > 0]
    return [
        Records("AttributeList_AddUint64", moving, BEFORE, (BYTES, rows["bytes"][moving])),
        Records("EvtWriter_Enter", at, AT_START, (start, region)),
        Records("EvtWriter_Leave", at, AFTER, (end, region)),
    ]


def _completed(excerpt: Excerpt) -> Column:
    """True on a row that begins a request whose completion is exported too."""
    completed = new_column(len(excerpt.trace), bool)
    for span in spans(len(completed)):
        op, partner, request = (excerpt.rows[name][span] for name in ("op", "partner", "request"))
        began = request[((op == Op.SEND_DONE) | (op == Op.COLLECTIVE_DONE) | (partner >= 0)) & (request >= 0)]
        completed[began] = np.ones(len(began), bool)
    return completed
