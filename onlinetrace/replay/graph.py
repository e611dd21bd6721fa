"""A region as a graph of calls and what each waited for."""

from collections.abc import Mapping, Sequence

import numpy as np

from onlinetrace.arrays import Array, Columns, largest
from onlinetrace.replay import clocks
from onlinetrace.replay.calls import from_rows
from onlinetrace.replay.collectives import Collectives
from onlinetrace.replay.dependencies import WaitKind, join, select
from onlinetrace.replay.messages import Messages
from onlinetrace.replay.windows import Windows


class Graph:
    """`rows` are a region's, `names` their MPI functions, and `sizes` those of its communicators by id.

    Each call's time is split into `wait`, until the last call that it depends on began, and `cost`, the rest.
    """

    def __init__(self, rows: Columns, names: Sequence[str], sizes: Mapping[int, int]) -> None:
        self.calls = calls = from_rows(rows, names)
        messages = Messages(rows, names, calls)
        self.collectives = Collectives(rows, names, sizes, calls)
        clocks.align(calls, messages, self.collectives)

        windows = Windows(rows, names, calls)
        candidates = join(messages.dependencies() + self.collectives.dependencies() + windows.dependencies())
        source = self.arrivals(calls.entry)[candidates.source]
        causal = calls.entry[source] < calls.exit[candidates.target]
        self.dependencies = select(candidates, causal)
        source, target = source[causal], self.dependencies.target

        # `latest` is -1 for a call without dependencies, and that index picks the appended value.
        latest = largest(target, calls.entry[source], len(calls))
        self.late = np.where(latest >= 0, np.append(source, 0)[latest], np.arange(len(calls)))
        self.kind = np.append(self.dependencies.kind, 0)[latest]
        # A call that waits for both a rank's send and its receive has a late sender.
        sent_late = (self.dependencies.kind == WaitKind.LATE_SENDER) & (
            calls.entry[source] > calls.entry[target]
        )
        sent_late &= calls.lane[source] == calls.lane[self.late[target]]
        self.kind[target[sent_late]] = WaitKind.LATE_SENDER
        self.dependent = latest >= 0
        self.wait = np.maximum(calls.entry[self.late] - calls.entry, 0)
        self.cost = calls.exit - calls.entry - self.wait
        self.bytes = np.bincount(calls.of_row, np.maximum(rows["bytes"], 0), len(calls))
        # How much of each call's burst its threads or devices were at work, where a what-if needs that.
        self.spanned = np.bincount(calls.of_row, rows["spanned"], len(calls)) if "spanned" in rows else 0

        # Calls whose cost may hide a wait: the other end is outside the region, or seems to come later.
        self.blind = np.zeros(len(calls), bool)
        unpaired = np.concatenate([messages.unpaired, self.collectives.unpaired, windows.unpaired])
        self.blind[unpaired] = self.blind[candidates.target[~causal]] = True

    def arrivals(self, entry: Array) -> Array:
        """The call that each source stands for when calls begin at these times: itself, or a hub's latest."""
        return np.concatenate([np.arange(len(entry)), self.collectives.last_to_arrive(entry)])
