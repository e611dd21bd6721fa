"""How much more memory this process can take before Linux kills it."""

from contextlib import suppress
from itertools import product
from pathlib import Path

import psutil

_GROUPS = Path("/sys/fs/cgroup")
_LIMITS = ("memory.max", "memory.limit_in_bytes")  # in cgroup v2 and v1


def free_memory() -> int:
    """Within the machine's memory and swap, and the limits that a scheduler or container set."""
    free = [psutil.virtual_memory().available + psutil.swap_memory().free]
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, path = line.split(":", 2)
            innermost = Path(path.lstrip("/"))
            for group, name in product((innermost, *innermost.parents), _LIMITS):
                with suppress(OSError, ValueError):  # a group without a limit
                    limit = int((_GROUPS / controller / group / name).read_text())
                    free.append(limit - psutil.Process().memory_info().rss)
    return int(min(free))
