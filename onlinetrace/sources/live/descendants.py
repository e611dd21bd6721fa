"""What the kernel says of a process's children, their children and so on."""

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

TICK = 1 / os.sysconf("SC_CLK_TCK")  # seconds; the kernel gives times in these
_PROPORTIONAL = re.compile(rb"^Pss:\s*([0-9]+) kB", re.MULTILINE)


class Usage(NamedTuple):
    """Times are seconds."""

    started: float  # after the machine's boot
    threads: int
    own_cpu: float
    reaped_cpu: float  # of the children that it has waited for, and theirs
    resident: int  # pages, shared or not


def usage_of(pid: int) -> Usage | None:
    """None if it is gone."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].split()
        user, system, reaped_user, reaped_system = (int(field) * TICK for field in fields[11:15])
        started, threads, resident = int(fields[19]) * TICK, int(fields[17]), int(fields[21])
        return Usage(started, threads, user + system, reaped_user + reaped_system, resident)
    except (OSError, ValueError):
        return None


def descendants(pid: int, without: int) -> dict[int, Usage]:
    """By process id, but for the process `without` and those below it.

    A parent is read before its children, so one that is waited for meanwhile is missed, and never counted twice.
    """
    usages: dict[int, Usage] = {}
    for child in _children(pid) - {without}:
        if usage := usage_of(child):
            usages |= {child: usage} | descendants(child, without)
    return usages


def joint_memory(pids: Iterable[int]) -> int:
    """Their resident bytes. A page that several processes share is divided among them."""
    sizes = []
    for pid in pids:
        with contextlib.suppress(OSError):
            sizes += _PROPORTIONAL.findall(Path(f"/proc/{pid}/smaps_rollup").read_bytes())
    return 1024 * sum(map(int, sizes))


def _children(pid: int) -> set[int]:
    """The kernel lists them by the thread that started them."""
    children = set[int]()
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError), open(f"/proc/{pid}/task/{thread}/children", "rb", 0) as listed:
                children.update(map(int, listed.read().split()))
    return children
