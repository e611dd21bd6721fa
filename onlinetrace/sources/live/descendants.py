"""What the kernel says of a process's children, their children and so on."""

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

from onlinetrace.sources.live.tasks import threads_of

TICK = 1 / os.sysconf("SC_CLK_TCK")  # seconds; the kernel gives times in these


class Usage(NamedTuple):
    """Times are seconds."""

    started: float  # after the machine's boot
    threads: int
    own_cpu: float
    reaped_cpu: float  # of the children that it has waited for, and theirs
    resident: int  # pages, shared or not
    faults: int


def usage_of(pid: int) -> Usage | None:
    """None if it is gone."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].split()
        user, system, reaped_user, reaped_system = (int(field) * TICK for field in fields[11:15])
        started, threads, resident = int(fields[19]) * TICK, int(fields[17]), int(fields[21])
        return Usage(started, threads, user + system, reaped_user + reaped_system, resident, int(fields[7]))
    except (OSError, ValueError):
        return None


def descendants(pid: int) -> dict[int, Usage]:
    """By process id. A rank that is a container's first process has adopted our supervisor, which is left out.

    A parent is read before its children, so one that is waited for meanwhile is missed, and never counted twice.
    """
    usages: dict[int, Usage] = {}
    for child in _children(pid) - {os.getppid()}:
        if usage := usage_of(child):
            usages |= {child: usage} | descendants(child)
    return usages


def _children(pid: int) -> set[int]:
    """The kernel lists them by the thread that started them."""
    children = set[int]()
    for thread in threads_of(pid):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/task/{thread}/children", "rb", 0) as listed:
            children.update(map(int, listed.read().split()))
    return children
