"""What the kernel knows of a host's ranks: the most memory that one has held, and rank 0's executable."""

import contextlib
import os
import re
from pathlib import Path
from typing import Any

from onlinetrace.online import merging
from onlinetrace.online.host import Host

_PEAK = re.compile(rb"^VmHWM:\s*([0-9]+) kB", re.MULTILINE)

merge = merging.fields(peak_memory=max, executable=merging.first)


def look(host: Host) -> dict[str, Any]:
    """A rank waits at its exit for the last report, so only one that has died cannot be read."""
    pids = {number: rank.memory.pid for number, rank in host.ranks.items() if rank.state != "died"}
    peaks, executable = [], None
    for pid in pids.values():
        with contextlib.suppress(OSError):
            peaks += _PEAK.findall(Path(f"/proc/{pid}/status").read_bytes())
    if 0 in pids:
        with contextlib.suppress(OSError):
            executable = os.readlink(b"/proc/%d/exe" % pids[0])
    return {"peak_memory": 1024 * max(map(int, peaks)) if peaks else None, "executable": executable}
