"""Reads a host's cumulative network and CPU counters. One that cannot be read or trusted is left out."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from onlinetrace.online.context import netlink

# By quantity, then by the device or process that counted it.
Reading = dict[str, dict[str, float]]

# File and bytes per unit. Data is counted in words of 4 bytes.
_INFINIBAND = {
    "sent": ("port_xmit_data", 4),
    "packets": ("port_xmit_packets", 1),
    "stalls": ("port_xmit_wait", 1),
}
# A port's counters stop at their largest value until somebody resets them.
_STUCK = (2**32 - 1, 2**64 - 1)
_UNREADABLE = (OSError, ValueError, LookupError)


def increase(before: Reading, after: Reading, quantity: str) -> float | None:
    """How much a quantity grew, or None if a counter of it came, went or fell.

    A wrap cannot be told from a reset, so neither is corrected: the interval is just not known.
    """
    old, new = before.get(quantity), after.get(quantity)
    if not old or not new or old.keys() != new.keys():
        return None
    steps = [new[source] - old[source] for source in new]
    return sum(steps) if min(steps) >= 0 else None


class Counters:
    """One host's counters. `root` is where /proc and /sys are."""

    def __init__(self, root: Path = Path("/")) -> None:
        self._proc = root / "proc"
        ports = sorted((root / "sys/class/infiniband").glob("*/ports/*"))
        self._ports = [port for port in ports if _is_counting(port)]
        self._links = {} if self._ports else netlink.outward_links()
        self.network = "infiniband" if self._ports else "kernel" if self._links else None

    def read(self, pids: Iterable[int] = ()) -> Reading:
        network = [self._infiniband()] if self._ports else [self._interfaces(), self._queues(), self._tcp()]
        reading: Reading = {}
        for rows in [*network, self._steal(), self._pressure(), *map(self._process, pids)]:
            with contextlib.suppress(*_UNREADABLE):
                for quantity, source, value in rows:
                    reading.setdefault(quantity, {})[source] = value
        return reading

    def _infiniband(self) -> Iterator[tuple[str, str, float]]:
        for quantity, (name, unit) in _INFINIBAND.items():
            values = {str(port): _port_counter(port, name) for port in self._ports}
            known = {port: value for port, value in values.items() if value is not None}
            # The sum over some of the ports would pass for the host's.
            if len(known) == len(values):
                yield from ((quantity, port, value * unit) for port, value in known.items())

    def _interfaces(self) -> Iterator[tuple[str, str, float]]:
        for line in (self._proc / "net/dev").read_text().splitlines()[2:]:
            name, _, numbers = line.strip().rpartition(":")
            if name in self._links.values():
                sent, packets = numbers.split()[8:10]
                yield "sent", name, int(sent)
                yield "packets", name, int(packets)

    def _queues(self) -> Iterator[tuple[str, str, float]]:
        for link, queue in netlink.queues():
            if link in self._links:
                yield "stalls", self._links[link], queue.stalls
                yield "backlog", self._links[link], queue.backlog

    def _tcp(self) -> Iterator[tuple[str, str, float]]:
        lines = (self._proc / "net/snmp").read_text().splitlines()
        names, values = (line.split() for line in lines if line.startswith("Tcp:"))
        yield "retransmits", "tcp", int(values[names.index("RetransSegs")])
        yield "segments", "tcp", int(values[names.index("OutSegs")])

    def _steal(self) -> Iterator[tuple[str, str, float]]:
        with (self._proc / "stat").open() as file:
            ticks = [int(word) for word in file.readline().split()[1:9]]
        yield "stolen", "cpu", ticks[7] / os.sysconf("SC_CLK_TCK")
        yield "cpu", "cpu", sum(ticks) / os.sysconf("SC_CLK_TCK")

    def _pressure(self) -> Iterator[tuple[str, str, float]]:
        some = (self._proc / "pressure/cpu").read_text().splitlines()[0]
        yield "pressure", "cpu", int(some.partition("total=")[2]) / 1e6

    def _process(self, pid: int) -> Iterator[tuple[str, str, float]]:
        status = (self._proc / f"{pid}/status").read_bytes()
        yield "preemptions", str(pid), int(status.partition(b"nonvoluntary_ctxt_switches:")[2].split()[0])
        ran, waited = map(int, (self._proc / f"{pid}/schedstat").read_text().split()[:2])
        if ran:  # a kernel that does not keep these writes zeros
            yield "waited", str(pid), waited / 1e9


def _is_counting(port: Path) -> bool:
    try:
        active = "ACTIVE" in (port / "state").read_text()
        return active and (port / "counters/port_xmit_data").read_text().strip().isdigit()
    except _UNREADABLE:
        return False


def _port_counter(port: Path, name: str) -> int | None:
    try:
        value = int((port / "counters" / name).read_text())
    except _UNREADABLE:
        return None
    return None if value in _STUCK else value
