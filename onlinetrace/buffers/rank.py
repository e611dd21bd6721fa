"""A rank's shared memory, as the agent sees it."""

import mmap
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlinetrace import records
from onlinetrace.buffers.notes import describe
from onlinetrace.buffers.thread import ThreadMemory, entries


class RankMemory:
    """A read-only view of one rank's memfd, which stays readable after the rank has gone.

    It takes `fd` over and closes it, unless it raises ValueError: the memory is not this version's.
    """

    def __init__(self, fd: int) -> None:
        self._memory = mmap.mmap(fd, 0, prot=mmap.PROT_READ)
        self._header: NDArray[Any] = np.frombuffer(self._memory, records.HEADER, 1).reshape(())
        header = self._header
        if header["magic"] != records.MAGIC:
            raise ValueError("the rank's memory was not written by this version of the recorder")
        self.rank, self.size, self.pid = int(header["rank"]), int(header["size"]), int(header["pid"])
        if not 0 <= self.rank < self.size:
            raise ValueError(f"the rank's memory says that it is rank {self.rank} of {self.size}")
        self.init_ticks = int(header["init_ticks"])
        self.library = " ".join(header["library"].item().decode(errors="replace").split())
        self.counters: tuple[str, ...] = tuple(name.decode() for name in header["counters"] if name)
        self._peers = entries(self._memory, header["peers"], records.PEER)
        self._threads = [ThreadMemory(self._memory, header, 0)]
        self._site_count, self._thread_count = header["site_count"], header["thread_count"]
        self._fd = fd

    def threads(self) -> list[ThreadMemory]:
        """The threads that have called MPI. The first initialised it, and the list only grows."""
        for thread in range(len(self._threads), min(int(self._thread_count), records.MAX_THREADS)):
            self._threads.append(ThreadMemory(self._memory, self._header, thread))
        return list(self._threads)

    def sites(self, since: int = 0) -> list[records.Site]:
        """The call sites from number `since` on. Read them after the records that refer to them."""
        count = int(self._site_count)
        rows = self._header["sites"][since:count].tolist() if count > since else []
        text = self._text
        return [
            records.Site(id_, text(call), text(module), offset, text(caller), caller_offset, bool(python))
            for id_, offset, caller_offset, call, module, caller, python in rows
        ]

    def communicators(self) -> dict[int, tuple[int, int]]:
        """Size and this rank's place, by communicator id. An intercommunicator has both groups."""
        rows = self._header["communicators"][: int(self._header["communicator_count"])].tolist()
        return {id_: (size, rank) for id_, size, rank in rows}

    def peer_bytes(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """World ranks, and the bytes sent or put to each so far."""
        peers = self._peers[: int(self._header["peers"]["head"])]
        return peers["rank"].copy(), peers["bytes"].copy()

    def notes(self) -> dict[str, str]:
        """Warnings for the report, by code."""
        return describe(int(self._header["notes"]))

    def recorder_seconds(self) -> float:
        """An estimate of the time that recording has cost: counts, at the prices timed at start-up."""
        threads = self.threads()
        calls = sum(int(thread.edges()["count"].sum()) for thread in threads)
        readings = int(self._header["threads"]["readings"][: len(threads)].sum())
        return calls * float(self._header["call_seconds"]) + readings * float(self._header["reading_seconds"])

    def resident_bytes(self) -> int:
        """How much of the shared memory has been touched."""
        return os.fstat(self._fd).st_blocks * 512

    def close(self) -> None:
        """Let go of the memory. It is unmapped once no ThreadMemory or Ring of it is left either."""
        if self._fd >= 0:
            os.close(self._fd)
            self._fd = -1
            del self._memory, self._header, self._peers, self._threads, self._site_count, self._thread_count

    def _text(self, offset: int) -> str:
        start = _TEXT_AT + offset
        return os.fsdecode(self._memory[start : self._memory.find(b"\0", start)])


_TEXT_AT = records.HEADER.itemsize - records.TEXT_BYTES
