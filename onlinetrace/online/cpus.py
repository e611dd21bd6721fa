"""A host's logical CPUs: which are one core, and who has too few of them."""

import contextlib
from functools import cache
from pathlib import Path

Cpus = frozenset[int]


def too_confined(allowed: dict[int, Cpus]) -> list[int]:
    """The ranks, or threads, that are confined to some set of CPUs which is smaller than their number."""
    shared: set[int] = set()
    for cpus in [*set(allowed.values()), frozenset[int]().union(*allowed.values())]:
        within = [user for user, its_cpus in allowed.items() if its_cpus <= cpus]
        # Smaller sets name the culprits better than the whole host does.
        if len(within) > len(cpus) and not (shared and cpus not in allowed.values()):
            shared.update(within)
    return sorted(shared)


@cache
def physical_cores() -> dict[int, int]:
    """For each CPU, the first CPU of its core."""
    cores = {}
    for path in Path("/sys/devices/system/cpu").glob("cpu[0-9]*/topology/thread_siblings_list"):
        with contextlib.suppress(OSError, ValueError):
            cores[int(path.parts[-3][3:])] = int(path.read_text().replace("-", ",").split(",")[0])
    return cores
