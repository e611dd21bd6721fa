"""What a rank that makes no call is doing meanwhile, by the kernel's figures and by its samples."""

import os
import stat
import struct
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from onlinetrace.model.sample_records import Taken
from onlinetrace.online.host import Rank
from onlinetrace.sources.live.descendants import descendants, usage_of
from onlinetrace.sources.live.rank import RankMemory
from onlinetrace.sources.live.tasks import bytes_moved, task_state, threads_of, where_blocked

_BUSY = 0.05  # of a core
# Bytes in a second. A log or a heartbeat moves fewer, and our own buffers fill more slowly.
_NOTABLE_IO, _NOTABLE_MEMORY = 100_000, 1_000_000
_LEAST_SAMPLES, _LATEST_SAMPLES = 8, 32
_LONGEST_SLEEP = 60  # seconds; a program that asks for more means to wait for ever
_PAGE = os.sysconf("SC_PAGE_SIZE")


class Condition(NamedTuple):
    gets_on: bool = False  # it reads, writes or fills memory, as in a checkpoint or a set-up
    works: bool = False  # it computes something new, which may be an endless loop or only a long one
    is_on_disk: bool = False  # in one read, write or sync of a file
    sleep: float = 0  # the seconds that it has asked for
    has_children: bool = False


class _Reading(NamedTuple):
    at: int  # nanoseconds
    ticks: int
    cpu: float
    children_cpu: float
    moved: int
    resident: int
    written: int  # to files, by the main thread


class Vitals:
    def __init__(self, rank: Rank, memory: RankMemory) -> None:
        self._rank, self._memory = rank, memory
        self._earlier: _Reading | None = None

    def forget(self) -> None:
        self._earlier = None

    def look(self, now: int, ticks: int, is_in_call: bool) -> Condition | None:
        """Since the last look. None at the first, and if the process cannot be seen."""
        pid = self._memory.pid
        if not (own := usage_of(pid)):
            return None
        children = descendants(pid)
        earlier, later = (
            self._earlier,
            _Reading(
                now,
                ticks,
                own.own_cpu,
                own.reaped_cpu + sum(child.own_cpu + child.reaped_cpu for child in children.values()),
                sum(map(bytes_moved, (pid, *children))),
                _PAGE * sum(usage.resident for usage in (own, *children.values())),
                int(self._memory.io.totals()["bytes_written"].sum()),
            ),
        )
        self._earlier = later
        if not earlier:
            return None
        seconds = (later.at - earlier.at) / 1e9
        moves = abs(later.moved - earlier.moved) > _NOTABLE_IO * seconds
        grows = abs(later.resident - earlier.resident) > _NOTABLE_MEMORY * seconds
        is_busy = later.cpu - earlier.cpu > _BUSY * seconds
        return Condition(
            gets_on=later.written > earlier.written or moves or grows,
            works=later.children_cpu - earlier.children_cpu > _BUSY * seconds
            or (is_busy and self._computes_anew(earlier.ticks, is_in_call)),
            is_on_disk=any(
                _is_on_disk(process, thread) for process in (pid, *children) for thread in threads_of(process)
            ),
            sleep=_sleep_of(pid),
            has_children=bool(children),
        )

    def _computes_anew(self, since: int, is_in_call: bool) -> bool:
        """A loop that changes nothing comes back to the same values in all registers, again and again."""
        samples = self._rank.sampler.latest(_LATEST_SAMPLES) if self._rank.sampler else None
        if samples is None or (samples["time"] > since).sum() < _LEAST_SAMPLES:
            return not is_in_call
        samples = samples[(samples["time"] > since) & (samples["depth"] > 0)]
        waiting = Taken.IN_MPI | Taken.IN_MAIN_THREAD * is_in_call
        return 4 * len(np.unique(samples["registers"][samples["flags"] & waiting == 0])) > len(samples)


def _is_on_disk(pid: int, thread: int) -> bool:
    """A network's file system lets a thread wait as it would for a pipe."""
    if task_state(Path(f"/proc/{pid}/task/{thread}")) == "D":
        return True
    if (blocked := where_blocked(pid, thread)) and blocked.kind == "transfer":
        with suppress(OSError):
            return stat.S_ISREG(os.stat(f"/proc/{pid}/fd/{blocked.arguments[0]}").st_mode)
    return False


def _sleep_of(pid: int) -> float:
    """Python sleeps until a time on the monotonic clock, which is the same here."""
    if (blocked := where_blocked(pid, pid)) and blocked.kind == "sleep":
        clock, is_absolute, address = blocked.arguments[:3]
        with suppress(OSError, struct.error), open(f"/proc/{pid}/mem", "rb", 0) as memory:
            seconds, nanoseconds = struct.unpack("qq", os.pread(memory.fileno(), 16, address))
            length = float(seconds + nanoseconds / 1e9 - (time.clock_gettime(clock) if is_absolute else 0))
            return length if length <= _LONGEST_SLEEP else 0
    return 0
