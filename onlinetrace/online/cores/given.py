"""The logical CPUs that the job was given on this host."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from onlinetrace.errors import InputError
from onlinetrace.ranges import parse_ranks
from onlinetrace.sources.live.control_groups import control_groups, read_text

# A launcher gives each process that it starts its rank, in a variable such as OMPI_COMM_WORLD_RANK or PMI_RANK.
_HAS_A_RANK = re.compile(r"(^|\0)(\w+_RANK\w*|PMI_ID)=")


class Given(NamedTuple):
    cpus: float  # a quota need not be whole
    reserved: bool


def given(host: str, pids: Iterable[int], environment: Mapping[str, str], root: Path = Path("/")) -> Given:
    """`pids` are the ranks'. Their agent asks, and is in their control groups. `root` is where /proc and /sys are."""
    online = _cpus(read_text(root / "sys/devices/system/cpu/online"))
    limits = list(_from_scheduler(host, environment))
    for group in control_groups({"cpu", "cpuset"}, root):
        cpuset = _cpus(
            read_text(group / "cpuset.cpus.effective") or read_text(group / "cpuset.effective_cpus")
        )
        if cpuset and len(cpuset) < len(online):
            limits.append(len(cpuset))
        # A quota that the machine could not reach sets nothing aside.
        if (quota := _quota(group)) and not 0 < len(online) < quota:
            limits.append(quota)
    if limits:
        return Given(min(limits), reserved=True)
    allowed = {cpu for pid in pids for cpu in _allowed_to_launcher(root / "proc", pid)}
    return Given(len(allowed & online or allowed or online), reserved=False)


def _from_scheduler(host: str, environment: Mapping[str, str]) -> Iterator[float]:
    """Slurm gives the count for this host, and LSF a list such as `hostA 16 hostB 8`."""
    counts = [environment.get("SLURM_CPUS_ON_NODE", "")]
    for name, count in pairwise(environment.get("LSB_MCPU_HOSTS", "").split()):
        if name.partition(".")[0] == host.partition(".")[0]:
            counts.append(count)
    return (int(count) for count in counts if count.isdecimal() and int(count))


def _quota(group: Path) -> float | None:
    """In CPUs. A group without one has `max` in version 2, and -1 in version 1."""
    words = read_text(group / "cpu.max").split() or [
        read_text(group / f"cpu.cfs_{name}_us") for name in ("quota", "period")
    ]
    with contextlib.suppress(ValueError, ZeroDivisionError):
        time, period = map(int, words)
        return time / period if time > 0 else None
    return None


def _allowed_to_launcher(proc: Path, pid: int) -> set[int]:
    """The CPUs of a rank, and of the processes above it up to the first that has no rank."""
    status = read_text(proc / f"{pid}/status")
    allowed = _cpus(_field(status, "Cpus_allowed_list"))
    while (parent := _field(status, "PPid")) not in ("", "0"):
        status = read_text(proc / parent / "status")
        allowed |= _cpus(_field(status, "Cpus_allowed_list"))
        if not _HAS_A_RANK.search(read_text(proc / parent / "environ")):
            break
    return allowed


def _field(status: str, name: str) -> str:
    return status.partition(f"\n{name}:")[2].partition("\n")[0].strip()


def _cpus(listed: str) -> set[int]:
    try:
        return set(parse_ranks(listed))
    except InputError:
        return set()
