"""Signs of life: other processes', and our own to the keeper (launcher/run/keeper.c)."""

import contextlib
import os
import time
from pathlib import Path

LISTENER_FD, HEARTBEAT_FD = 3, 4  # as in launcher/run/run.h


def status(pid: int) -> str:
    """The kernel's letter for the process's state: R running, T stopped, Z or X ended, and so on."""
    try:
        return chr(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][0])
    except (OSError, IndexError):
        return "X"


def has_ended(pid: int) -> bool:
    """A process in another PID namespace has the id 0, and cannot be watched."""
    return pid != 0 and status(pid) in "ZX"


class Heartbeat:
    def __init__(self) -> None:
        self._last = self._woke = time.monotonic()

    def beat(self) -> None:
        """Call this at least once a second."""
        now = time.monotonic()
        if now - self._last > 5:
            self._woke = now
        if now - self._last > 1:
            self._last = now
            with contextlib.suppress(OSError):
                os.write(HEARTBEAT_FD, b".")

    @property
    def awake_for(self) -> float:
        """Seconds since we were last held up. Nobody is blamed for silence while the job was suspended."""
        self.beat()
        return time.monotonic() - self._woke
