"""One thread's part of a rank's memory."""

import mmap
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlinetrace.arrays import Array
from onlinetrace.model import records
from onlinetrace.model.source import BURSTS, CALLS
from onlinetrace.sources.live import clock
from onlinetrace.sources.live.ring import Ring

# A thread whose latest failed poll is older than this has gone back to computing.
POLLING_SECONDS = 0.25


def entries(memory: mmap.mmap, table: NDArray[Any], dtype: np.dtype[np.void]) -> NDArray[np.void]:
    """All the slots of a records.TABLE. NumPy raises ValueError if they lie outside the memory."""
    if table["capacity"] < 1:
        raise ValueError("a table in the rank's memory has no room")
    return np.frombuffer(memory, dtype, int(table["capacity"]), int(table["at"]))


class RingStream(Ring):
    """A `Stream` in a rank's memory."""

    def __init__(
        self,
        kind: str,
        lane: int,
        slots: NDArray[np.void],
        head: NDArray[np.int64],
        totals: Callable[[], Array],
    ) -> None:
        super().__init__(slots, head)
        self.kind, self.lane, self._totals = kind, lane, totals

    def totals(self) -> Array:
        return self._totals()


class ThreadMemory:
    """A slot of the rank's pool of threads. When a thread ends, the next new one carries on in its slot."""

    def __init__(self, memory: mmap.mmap, header: NDArray[Any], thread: int) -> None:
        slot = header["threads"][thread, ...]
        self.thread = thread
        self._slots = entries(memory, slot["events"], records.EVENT)
        bursts = entries(memory, slot["bursts"], records.BURST)
        totals = partial(_edges, entries(memory, slot["edges"], records.EDGE), slot["edges"]["head"])
        self.events = RingStream(CALLS, thread, self._slots, slot["events"]["head"], totals)
        self.bursts = RingStream(BURSTS, thread, bursts, slot["bursts"]["head"], totals)
        self._polls = slot["now"]
        self._polling_ticks = POLLING_SECONDS * float(header["ticks_per_second"])

    def edges(self) -> NDArray[np.void]:
        """A copy of the totals since the start, in the order that they first occurred."""
        return self.events.totals()

    def now(self) -> records.Now | None:
        """The call that the thread is in, or None if it is computing or has just moved on."""
        head = self.events.head
        slot = self._slots[head % len(self._slots), ...]
        if not slot["end"] and slot["start"]:
            now = records.Now(*slot[["site", "start", "peer", "tag", "comm", "ordinal"]].item())
            return now if self.events.head == head else None
        before = int(self._polls["since"])
        since, polled, site, peer, tag, comm, ordinal = self._polls.item()
        if not since or not before == since == self._polls["since"]:
            return None
        if polled and clock.read()[0] - polled > self._polling_ticks:
            return None
        return records.Now(site, since, peer, tag, comm, ordinal)


def _edges(slots: NDArray[np.void], count: NDArray[np.int64]) -> Array:
    return slots[: int(count)].view(np.uint8).copy().view(records.EDGE)
