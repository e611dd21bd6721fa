"""Turns rows into OTF2's records: for each kind, the rows that have one and its arguments.

Tools match messages and collectives by their order, so a record whose other ends are not exported is left
out: it would shift every later match. Its call is still there.
"""

from typing import NamedTuple

import _otf2
import numpy as np

from onlinetrace.arrays import Array, look_up, mix
from onlinetrace.export.excerpt import Excerpt
from onlinetrace.export.otf2.definitions import CALL_SITE, FAILED_POLLS, collective_operation
from onlinetrace.records import Op

# Where a record goes among those of its call.
BEFORE, AT_START, AT_END, AFTER = range(4)


class Records(NamedTuple):
    """`function` is a name in OTF2's C interface. `arguments` follow the writer and the attributes."""

    function: str
    rows: Array
    place: int
    arguments: tuple[Array | int, ...]


class Events:
    def __init__(self, excerpt: Excerpt, shift: int) -> None:
        self._excerpt, self._shift = excerpt, shift
        self._rows = rows = excerpt.rows
        communicators = excerpt.communicators
        self._comms = np.array(list(communicators))
        keys = np.concatenate(
            [id << 32 | np.array(m, np.int64) for id, m in enumerate(communicators.values())]
        )
        self._member_keys = np.sort(keys)
        self._member_places = np.concatenate([np.arange(len(m)) for m in communicators.values()])[
            np.argsort(keys)
        ]
        names = [collective_operation(call) for call in excerpt.trace.calls]
        self._operations = np.array([getattr(_otf2, f"COLLECTIVE_OP_{n}").value if n else -1 for n in names])
        # True on a row that begins a request whose completion is exported too.
        self._completed = np.zeros(len(rows["op"]), bool)
        finishing = (rows["op"] == Op.SEND_DONE) | (rows["op"] == Op.COLLECTIVE_DONE) | (rows["partner"] >= 0)
        self._completed[rows["request"][finishing & (rows["request"] >= 0)]] = True
        self._whole = self._whole_collectives(np.array([len(m) for m in communicators.values()]))

    def records(self, at: Array) -> list[Records]:
        """Those of one place are written in the order of their rows, and then of this list."""
        return [*self._calls(at[~self._rows["extra"][at]]), *self._messages(at), *self._collectives(at)]

    def _calls(self, at: Array) -> list[Records]:
        rows, excerpt = self._rows, self._excerpt
        bursts, polls = at[rows["cluster"][at] > 0], at[rows["op"][at] == Op.POLL]
        cluster = len(excerpt.trace.calls) + np.searchsorted(list(excerpt.clusters), rows["cluster"][bursts])
        site = (CALL_SITE, excerpt.sites[1][at])
        return [
            self._records("Enter", bursts, BEFORE, "burst_start", cluster),
            self._records("Leave", bursts, BEFORE, "start", cluster),
            Records("AttributeList_AddSourceCodeLocationRef", at, BEFORE, site),
            Records("AttributeList_AddUint64", polls, BEFORE, (FAILED_POLLS, rows["count"][polls])),
            self._records("Enter", at, BEFORE, "start", rows["call"][at]),
            self._records("Leave", at, AFTER, "end", rows["call"][at]),
        ]

    def _messages(self, at: Array) -> list[Records]:
        """A request is numbered by the row that began it."""
        rows = self._rows
        op, request, paired = rows["op"][at], rows["request"][at], rows["partner"][at] >= 0
        sends, receives = at[(op == Op.SEND) & paired], at[(op == Op.RECV) & paired]
        send, isend = sends[~self._completed[sends]], sends[self._completed[sends]]
        recv, irecv = receives[rows["request"][receives] < 0], receives[rows["request"][receives] >= 0]
        sent = at[(op == Op.SEND_DONE) & (request >= 0) & (rows["partner"][request] >= 0)]
        posted = at[(op == Op.POST) & self._completed[at]]
        return [
            self._records("MpiSend", send, AT_START, "start", *self._envelope(send)),
            self._records("MpiIsend", isend, AT_START, "start", *self._envelope(isend), isend),
            self._records("MpiIrecvRequest", posted, AT_START, "start", posted),
            self._records("MpiIsendComplete", sent, AT_END, "end", rows["request"][sent]),
            self._records("MpiRecv", recv, AT_END, "end", *self._envelope(recv)),
            self._records("MpiIrecv", irecv, AT_END, "end", *self._envelope(irecv), rows["request"][irecv]),
        ]

    def _collectives(self, at: Array) -> list[Records]:
        rows = self._rows
        op, request = rows["op"][at], rows["request"][at]
        blocking = at[(op == Op.COLLECTIVE) & self._whole[at]]
        started = at[(op == Op.COLLECTIVE_START) & self._whole[at]]
        ended = at[(op == Op.COLLECTIVE_DONE) & (request >= 0) & self._whole[request]]
        began = rows["request"][ended]
        return [
            self._records("MpiCollectiveBegin", blocking, AT_START, "start"),
            self._records("MpiCollectiveEnd", blocking, AT_END, "end", *self._collective(blocking)),
            self._records("NonBlockingCollectiveRequest", started, AT_START, "start", started),
            self._records(
                "NonBlockingCollectiveComplete", ended, AT_END, "end", *self._collective(began), began
            ),
        ]

    def _records(self, name: str, at: Array, place: int, moment: str, *arguments: Array | int) -> Records:
        return Records(f"EvtWriter_{name}", at, place, (self._rows[moment][at] + self._shift, *arguments))

    def _envelope(self, at: Array) -> tuple[Array, ...]:
        return self._peer(at), self._comm(at), self._rows["tag"][at], self._rows["bytes"][at]

    def _collective(self, at: Array) -> tuple[Array | int, ...]:
        """The bytes received are not recorded."""
        operation = self._operations[self._rows["call"][at]]
        return operation, self._comm(at), self._peer(at), self._rows["bytes"][at], 0

    def _comm(self, at: Array) -> Array:
        return np.searchsorted(self._comms, self._rows["comm"][at])

    def _peer(self, at: Array) -> Array:
        """The peer's rank in the communicator."""
        found = look_up(self._member_keys, self._comm(at) << 32 | self._rows["peer"][at])
        return np.where(found >= 0, self._member_places[found], _otf2.COLLECTIVE_ROOT_NONE.value)

    def _whole_collectives(self, sizes: Array) -> Array:
        """True where a collective begins that every exported member begins and ends."""
        rows = self._rows
        begins = (rows["op"] == Op.COLLECTIVE) | ((rows["op"] == Op.COLLECTIVE_START) & self._completed)
        at = np.flatnonzero(begins & (rows["ordinal"] >= 0) & (rows["comm"] > 0))
        at = at[self._operations[rows["call"][at]] >= 0]
        _, index, counts = np.unique(
            mix(rows["comm"][at], rows["ordinal"][at]), return_inverse=True, return_counts=True
        )
        whole = np.zeros(len(begins), bool)
        whole[at] = counts[index] == sizes[self._comm(at)]
        return whole
