"""What else a host was doing. It sends its figures for the whole run so far, so a lost reply loses nothing."""

import contextlib
import os
from itertools import chain
from typing import Annotated, TypedDict

from onlinetrace.online import merging
from onlinetrace.online.context import spread
from onlinetrace.online.context.counters import Counters
from onlinetrace.online.context.meter import Meter
from onlinetrace.online.host import Host
from onlinetrace.online.step import Step


class Peak(TypedDict):
    share: float  # of the host's time
    host: str


class Conditions(TypedDict):
    """The dictionaries are by metric. `run` is of the whole run so far, and the others of the latest window."""

    hosts: Annotated[int, sum]
    networks: Annotated[list[str], lambda lists: sorted({*chain(*lists)})]
    run: Annotated[dict[str, spread.Spread], merging.by_key(merging.pairwise(spread.merge))]
    sums: Annotated[dict[str, float], merging.by_key(sum)]
    worst: Annotated[dict[str, Peak], merging.by_key(merging.largest("share"))]
    executable: Annotated[bytes | None, merging.first]  # rank 0's


class ContextLeaf:
    """Meters from when the last rank has started until the last has ended."""

    def __init__(self, host: Host) -> None:
        self.meter: Meter | None = None
        self._host = host
        self._executable: bytes | None = None
        self._has_seen_end = False
        host.on_tick.append(self._tick)

    def _tick(self) -> None:
        host = self._host
        if not self.meter and host.ranks and not host.starting:
            self.meter = Meter(
                lambda: host.memories,
                Counters(),
                ours=host.cost.taken if host.cost else float,
            )
        elif self.meter and any(rank.state == "running" for rank in host.ranks.values()):
            self.meter.tick()
        elif self.meter:
            self.meter.stop()
        # A script's program may have gone by the time of its first report.
        if (
            not self._has_seen_end
            and host.ranks
            and all(rank.state != "running" for rank in host.ranks.values())
        ):
            self._has_seen_end = True
            self._read_executable()

    def _read_executable(self) -> None:
        first = self._host.memories.get(0)
        if first and not self._executable:
            with contextlib.suppress(OSError):
                self._executable = os.readlink(b"/proc/%d/exe" % first.pid)

    def look(self) -> Conditions | None:
        host, meter = self._host, self.meter
        if not meter:
            return None
        now = meter.window()
        network = ("traffic", "other_traffic", "stalls", "retransmits")
        self._read_executable()
        return {
            "hosts": 1,
            "networks": [meter.network] if meter.network else [],
            # Only `other_traffic` can be negative. Its sum keeps the sign, since hosts pass on collectives.
            "run": {name: spread.of(max(value, 0.0)) for name, value in meter.total().items()},
            "sums": {name: now[name] for name in network if name in now},
            # The kernel counts a wait only when it is over, so a long one can be more than its window.
            "worst": {
                name: {"share": min(now[name], 1), "host": host.name}
                for name in ("steal", "cpu_wait")
                if name in now
            },
            "executable": self._executable,
        }


LOOK: Step[None, Conditions] = Step(
    "context.look", lambda host, _: host.part(ContextLeaf).look(), merging.of(Conditions)
)
