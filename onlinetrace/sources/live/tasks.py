"""What the kernel says that a process or thread is doing."""

import contextlib
import os
import platform
import signal
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple


def task_state(task: Path) -> str:
    """The letter in its `stat` file, or X if it is gone."""
    try:
        return chr((task / "stat").read_bytes().rpartition(b") ")[2][0])
    except (OSError, IndexError):
        return "X"


def ending_signal(pid: int) -> str | None:
    """Of a process that is ending. The kernel says so only until its parent has waited for it."""
    try:
        status = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].split()[49])
        return signal.Signals(os.WTERMSIG(status)).name if os.WIFSIGNALED(status) else None
    except (OSError, IndexError, ValueError):
        return None


def is_stopped(pid: int) -> bool:
    """By a signal or a debugger."""
    return task_state(Path(f"/proc/{pid}/task/{pid}")) in ("T", "t")


class Blocked(NamedTuple):
    """A thread that is not running. `kind` is that of its system call: `sleep`, `transfer`, or empty for any other."""

    kind: str
    arguments: list[int]
    stack_pointer: int
    address: int


# clock_nanosleep; and the calls that read, write, sync or close a descriptor.
_SYSTEM_CALLS = {
    "x86_64": {230: "sleep", **dict.fromkeys((0, 1, 3, 17, 18, 19, 20, 74, 75, 295, 296), "transfer")},
    "aarch64": {115: "sleep", **dict.fromkeys((57, 63, 64, 65, 66, 67, 68, 69, 70, 82, 83), "transfer")},
}.get(platform.machine(), {})


def where_blocked(pid: int, thread: int) -> Blocked | None:
    """None if it is running, or we may not know."""
    try:
        number, *arguments, stack_pointer, address = (
            int(word, 0) for word in Path(f"/proc/{pid}/task/{thread}/syscall").read_text().split()
        )
    except (OSError, ValueError):
        return None
    return Blocked(_SYSTEM_CALLS.get(number, ""), arguments, stack_pointer, address)


def threads_of(pid: int) -> list[int]:
    try:
        return sorted(map(int, os.listdir(f"/proc/{pid}/task")))
    except OSError:
        return []


def bytes_moved(pid: int) -> int:
    """Read and written, with those of the children that it has waited for."""
    try:
        return sum(map(int, Path(f"/proc/{pid}/io").read_bytes().split()[1:4:2]))
    except OSError:
        return 0


def program_of(pid: int) -> str:
    """The name of its program or, under Python, of its script or module. Empty if it is gone."""
    try:
        first, *words = os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")
    except OSError:
        return ""
    scripts = (
        word
        for before, word in pairwise(["", *words])
        if word and word[0] != "-" and before not in ("-X", "-W")
    )
    is_script = Path(first).name.startswith("python") and "-c" not in words
    return Path(next(scripts, first) if is_script else first).name


class Scheduled(NamedTuple):
    """A thread's seconds on a core, and those for which it was ready to run but had none."""

    ran: float
    waited: float


def scheduled_seconds(pid: int, thread: int | None = None) -> Scheduled | None:
    """Of a process's first thread, or of another. None if that cannot be read."""
    try:
        with open(f"/proc/{pid}/task/{thread or pid}/schedstat", "rb", 0) as file:
            ran, waited, _ = map(int, file.read().split())
    except (OSError, ValueError):
        return None
    return Scheduled(ran / 1e9, waited / 1e9) if ran else None


def scheduled_threads(pid: int) -> dict[int, Scheduled]:
    """By id."""
    return {thread: scheduled for thread in threads_of(pid) if (scheduled := scheduled_seconds(pid, thread))}


def thread_times(pid: int) -> dict[int, tuple[str, float]]:
    """The name and the CPU seconds of each thread that a process has now."""
    times = {}
    with contextlib.suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            name, _, rest = os.fsdecode((task / "stat").read_bytes()).partition(" (")[2].rpartition(") ")
            times[int(task.name)] = name, sum(map(int, rest.split()[11:13])) / os.sysconf("SC_CLK_TCK")
    return times
