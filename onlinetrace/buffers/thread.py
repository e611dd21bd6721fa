"""One thread's part of a rank's memory."""

import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlinetrace import records
from onlinetrace.buffers import clock
from onlinetrace.buffers.ring import Ring

# A thread whose latest failed poll is older than this has gone back to computing.
POLLING_SECONDS = 0.25


def entries(memory: mmap.mmap, table: NDArray[Any], dtype: np.dtype[np.void]) -> NDArray[np.void]:
    """All the slots of a records.TABLE. NumPy raises ValueError if they lie outside the memory."""
    if table["capacity"] < 1:
        raise ValueError("a table in the rank's memory has no room")
    return np.frombuffer(memory, dtype, int(table["capacity"]), int(table["at"]))


class ThreadMemory:
    """A slot of the rank's pool of threads. When a thread ends, the next new one carries on in its slot."""

    def __init__(self, memory: mmap.mmap, header: NDArray[Any], thread: int) -> None:
        slot = header["threads"][thread, ...]
        self.thread = thread
        self._slots = entries(memory, slot["events"], records.EVENT)
        self.events = Ring(self._slots, slot["events"]["head"])
        self.bursts = Ring(entries(memory, slot["bursts"], records.BURST), slot["bursts"]["head"])
        self._edges = entries(memory, slot["edges"], records.EDGE)
        self._edge_count = slot["edges"]["head"]
        self._polls = slot["now"]
        self._polling_ticks = POLLING_SECONDS * float(header["ticks_per_second"])

    def edges(self) -> NDArray[np.void]:
        """A copy of the totals since the start, in the order that they first occurred."""
        return self._edges[: int(self._edge_count)].view(np.uint8).copy().view(records.EDGE)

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
