"""Signs of life: other processes', and our own to the supervisor (launcher/run/supervisor.c)."""

import contextlib
import os
import time
from pathlib import Path

from onlinetrace.sources.live.tasks import task_state

LISTENER_FD, STARTING_FD, HEARTBEAT_FD = 3, 4, 5  # as in launcher/run/run.h
_ARGUMENTS = slice(45, 47)  # their addresses, among the fields of /proc/PID/stat that follow the name
_HELD_UP = 5  # seconds without a beat, which mean that this process was not running


def has_ended(pid: int) -> bool:
    """A process in another PID namespace has the id 0, and cannot be watched."""
    return pid != 0 and task_state(Path(f"/proc/{pid}")) in "ZX"


def rename(name: str) -> None:
    """Replace the command line that `ps` shows, which a forked process has from its parent."""
    fields = Path("/proc/self/stat").read_bytes().rpartition(b") ")[2].split()
    start, end = map(int, fields[_ARGUMENTS])
    with contextlib.suppress(OSError), open("/proc/self/mem", "r+b", buffering=0) as memory:
        os.pwrite(memory.fileno(), name.encode()[: end - start - 1].ljust(end - start, b"\0"), start)
        Path("/proc/self/comm").write_text(name)


def tell_supervisor(message: bytes) -> None:
    """Any message is a sign of life. launcher/run/memory_watch.c knows these, by their first letter:

    R  a rank's number and process follow
    F  the seconds that the job has run follow, and the absolute path of the run folder's note on memory
    L  we leave, as memory is short
    K  the kernel has killed our front-end for lack of memory
    """
    with contextlib.suppress(OSError):
        os.write(HEARTBEAT_FD, message)


class Heartbeat:
    def __init__(self) -> None:
        self._last = self._woke = time.monotonic()

    def beat(self) -> None:
        """Call this at least every two seconds."""
        now = time.monotonic()
        if now - self._last > _HELD_UP:
            self._woke = now
        if now - self._last > 1:
            self._last = now
            tell_supervisor(b".")

    @property
    def awake_for(self) -> float:
        """Seconds since we were last held up. Nobody is blamed for silence while the job was suspended."""
        self.beat()
        return time.monotonic() - self._woke
