"""What a collective's record needs from the other members: whether all are there, and what each received."""

import _otf2
import numpy as np

from onlinetrace.arrays import Array, Columns, groups, mix
from onlinetrace.export.excerpt import Excerpt
from onlinetrace.model.calls import CallInfo, call_info
from onlinetrace.model.records import Op
from onlinetrace.store.spill import Column, new_column

_NAMES = ("op", "call", "comm", "ordinal", "rank", "peer", "bytes")


class Collectives:
    """`completed` is true on a row that begins a request whose completion is exported too."""

    def __init__(self, excerpt: Excerpt, completed: Column) -> None:
        trace, members = excerpt.trace, excerpt.communicators
        self._completed = completed
        self._infos = [call_info(call) for call in trace.calls]
        self._comms = np.array(list(members))
        self._exported = np.array([len(ranks) for ranks in members.values()])
        self._first = np.array([ranks[0] for ranks in members.values()])
        known = trace.communicators
        self._sizes = np.array([known[id].size if id in known else len(members[id]) for id in members])
        # By the index of a call: OTF2's number for it or -1, and whether its bytes received are only a mean.
        self.operations = np.array([_operation(info) for info in self._infos])
        self.mean = np.array([info.varying and not info.gathers for info in self._infos])
        # The bytes received, where a collective begins that every exported member begins and ends; else -1.
        self.received = new_column(len(trace), np.int64, -1)
        for rows in trace.grouped(_NAMES, self._keys):
            self.received[rows["row"]] = self._received(rows)

    def _keys(self, rows: Columns) -> Array:
        begins = rows["op"] == Op.COLLECTIVE
        started = rows["op"] == Op.COLLECTIVE_START
        begins[started] = self._completed[rows["row"][started]]
        begins &= (rows["ordinal"] >= 0) & (rows["comm"] > 0) & (self.operations[rows["call"]] >= 0)
        return np.where(begins, mix(rows["comm"]) >> 32 << 32 | rows["ordinal"], -1)

    def _received(self, rows: Columns) -> Array:
        group, examples = groups(rows["comm"], rows["ordinal"])
        total, most = np.zeros((2, len(examples)), np.int64)
        np.add.at(total, group, rows["bytes"])
        np.maximum.at(most, group, rows["bytes"])
        comm = np.searchsorted(self._comms, rows["comm"])
        facts = rows | {"total": total[group], "most": most[group], "size": self._sizes[comm]}
        facts |= {"exported": self._exported[comm], "first": self._first[comm]}
        received = np.zeros(len(group), np.int64)
        for call in np.unique(rows["call"]).tolist():
            received = np.where(rows["call"] == call, _result_size(self._infos[call], facts), received)
        return np.where(np.bincount(group)[group] == facts["exported"], received, -1)


def _operation(info: CallInfo) -> int:
    known = getattr(_otf2, f"COLLECTIVE_OP_{info.operation.upper()}", None)
    return int(known.value) if known is not None and info.role == "collective" else -1


def _result_size(info: CallInfo, rows: Columns) -> Array:
    """The bytes that reach a member, from those that the members sent.

    Scalasca looks for waiting only where this is not 0, so a mean is rounded up.
    """
    is_root = rows["peer"] == rows["rank"]
    whole = rows["total"] if info.gathers else rows["most"]
    if info.pattern == "to_root":
        return np.where(is_root, whole, 0)
    if info.pattern == "from_root":
        return -(-whole // rows["size"]) if info.splits else np.where(is_root | (rows["peer"] < 0), 0, whole)
    if info.splits and info.varying:
        return np.asarray(-(-rows["total"] // rows["exported"]))
    if info.operation in ("Reduce_scatter", "Reduce_scatter_block"):
        return np.asarray(-(-whole // rows["size"]))
    return np.where((info.operation == "Exscan") & (rows["rank"] == rows["first"]), 0, whole)
