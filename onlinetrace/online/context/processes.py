"""What the kernel knows of ranks' processes. One waits at its exit for the last report, unless it has died."""

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

_PEAK = re.compile(rb"^VmHWM:\s*([0-9]+) kB", re.MULTILINE)


def peak_memory(pids: Iterable[int]) -> int:
    """The most bytes that one of them has held, or 0 if none can be read."""
    peaks = []
    for pid in pids:
        with contextlib.suppress(OSError):
            peaks += _PEAK.findall(Path(f"/proc/{pid}/status").read_bytes())
    return 1024 * max(map(int, peaks), default=0)


def executable(pid: int) -> bytes | None:
    try:
        return os.readlink(b"/proc/%d/exe" % pid)
    except OSError:
        return None
