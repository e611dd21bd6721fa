"""What the kernel says of memory: a process's, the room that is left on the host, and its kills. Sizes are bytes."""

import math
import resource
import time
from pathlib import Path
from typing import NamedTuple

from onlinetrace.sources.live.control_groups import control_groups, read_text

_KILL_TAKES = 30  # seconds at most, for a very large process


class Held(NamedTuple):
    """What a process holds. A page that it shares counts in full."""

    resident: int
    peak: int  # the most that was ever resident
    kept: int  # what the kernel cannot take back, as it can the pages of files
    allocated: int  # touched or not
    addresses: int
    shareable: int  # of `kept`, that in shared memory
    tables: int  # of `kept`, the kernel's tables of its pages


def _figures(path: Path, *names: str) -> list[int]:
    """From lines that each begin with a name and a number. One that is not there is 0."""
    text = f"\n{read_text(path)}"
    rests = (text.partition(f"\n{name}")[2].split(None, 1) for name in names)
    return [int(rest[0]) if rest else 0 for rest in rests]


def held_by(pid: int) -> Held | None:
    """None once it is ending."""
    names = "VmRSS:", "VmHWM:", "VmData:", "VmSize:", "RssAnon:", "RssShmem:", "VmPTE:"
    resident, peak, data, size, private, shareable, tables = (
        1024 * n for n in _figures(Path(f"/proc/{pid}/status"), *names)
    )
    return (
        Held(resident, peak, private + shareable + tables, data, size, shareable, tables)
        if resident
        else None
    )


def shared_away(pid: int, held: Held) -> tuple[int, int]:
    """Of `resident`, and of `kept`: what falls to other processes when each shared page is divided among its users.

    The kernel goes through every page for this.
    """
    path = Path(f"/proc/{pid}/smaps_rollup")
    resident, share, of_files = (1024 * n for n in _figures(path, "Rss:", "Pss:", "Pss_File:"))
    return (resident - share, max(held.kept - held.tables - (share - of_files), 0)) if resident else (0, 0)


def address_limit(pid: int) -> float:
    """Its `ulimit -v`."""
    try:
        limit = resource.prlimit(pid, resource.RLIMIT_AS)[0]
    except OSError:
        return math.inf
    return math.inf if limit == resource.RLIM_INFINITY else limit


class HostMemory:
    """The `limit` is that of the job's control group, or else the host's memory. `root` is where /proc and /sys are."""

    def __init__(self, root: Path = Path("/")) -> None:
        self._meminfo, self._group = root / "proc/meminfo", None
        self.limit = 1024 * _figures(self._meminfo, "MemTotal:")[0]
        # Of groups with the same limit, the outermost has most against it.
        for group in control_groups({"memory"}, root):
            limit = read_text(group / "memory.max") or read_text(group / "memory.limit_in_bytes")
            if limit.isdecimal() and int(limit) <= self.limit:
                self.limit, self._group = int(limit), group

    @property
    def has_group(self) -> bool:
        return self._group is not None

    def room(self) -> int:
        """What can still be used, with the cache of files that would give way."""
        if not (group := self._group):
            return 1024 * _figures(self._meminfo, "MemAvailable:")[0]
        used, prefix = read_text(group / "memory.current"), ""
        if not used:
            used, prefix = read_text(group / "memory.usage_in_bytes"), "total_"
        cache = _figures(
            group / "memory.stat", f"{prefix}active_file ", f"{prefix}inactive_file ", "slab_reclaimable "
        )
        return self.limit - int(used or 0) + sum(cache)


class Kills:
    """Those of the whole host for lack of memory. A control group of version 1 would not count its children's."""

    def __init__(self) -> None:
        self._count, self._rose_at = self._read(), -math.inf

    def were_recent(self) -> bool:
        """Ask now and then, or an old kill will seem new."""
        if (count := self._read()) > self._count:
            self._count, self._rose_at = count, time.monotonic()
        return time.monotonic() - self._rose_at < _KILL_TAKES

    def _read(self) -> int:
        return _figures(Path("/proc/vmstat"), "oom_kill ")[0]
