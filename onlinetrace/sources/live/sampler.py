"""The kernel's samples of one thread, from the perf event that its recorder has opened."""

import fcntl
import mmap
import os
import struct

import numpy as np

from onlinetrace.arrays import Array
from onlinetrace.sources.live.ring import Ring

# A notice of throttling has the same size. The buffer is mapped read-only, so the kernel overwrites the oldest.
_RECORD = np.dtype(
    [("type", "u4"), ("misc", "u2"), ("size", "u2"), ("ip", "u8"), ("time", "i8"), ("period", "i8")]
)
_SAMPLE = 9
_BYTES = 1 << 16
_HEAD_AT = 1024
_ENABLE, _SET_PERIOD = 0x2400, 0x40082404


class Sampler(Ring):
    """It takes `fd` over. Times and periods are nanoseconds, of CLOCK_MONOTONIC_RAW and of CPU time."""

    def __init__(self, fd: int) -> None:
        self._file = os.fdopen(fd, "rb", buffering=0)
        memory = mmap.mmap(fd, mmap.PAGESIZE + _BYTES, prot=mmap.PROT_READ)
        super().__init__(
            np.frombuffer(memory, _RECORD, offset=mmap.PAGESIZE),
            np.frombuffer(memory, np.int64, 1, _HEAD_AT).reshape(()),
        )
        self._next = 0

    @property
    def head(self) -> int:
        return super().head // _RECORD.itemsize

    @property
    def unread(self) -> int:
        return self.head - self._next

    def run_at(self, rate: float) -> None:
        fcntl.ioctl(self._file, _SET_PERIOD, struct.pack("Q", round(1e9 / rate)))
        fcntl.ioctl(self._file, _ENABLE)

    def new_samples(self) -> Array:
        first, rows = self.read(self._next)
        self._next = first + len(rows)
        return np.asarray(rows[rows["type"] == _SAMPLE])
