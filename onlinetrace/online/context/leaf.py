"""What else a host was doing. It sends its figures for the whole run so far, so a lost reply loses nothing."""

from itertools import chain
from typing import Annotated, TypedDict

from onlinetrace.online import merging
from onlinetrace.online.children import Children
from onlinetrace.online.context import processes, spread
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
    peak_memory: Annotated[int, max]
    executable: Annotated[bytes | None, merging.first]  # rank 0's


class ContextLeaf:
    """Meters from when the last rank has started until the last has ended."""

    def __init__(self, host: Host) -> None:
        self.meter: Meter | None = None
        self._host = host
        self._children = host.part(Children)
        self._peak_memory = 0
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
            self._read_processes()

    def _read_processes(self) -> None:
        host = self._host
        pids = {
            rank: memory.pid
            for rank, memory in host.memories.items()
            if host.ranks[rank].state != "died" or memory.exited_at
        }
        with_children = (family.peak_memory for family in self._children.families().values())
        self._peak_memory = max(self._peak_memory, processes.peak_memory(pids.values()), *with_children)
        if 0 in pids:
            self._executable = self._executable or processes.executable(pids[0])

    def look(self) -> Conditions | None:
        host, meter = self._host, self.meter
        if not meter:
            return None
        now = meter.window()
        network = ("traffic", "other_traffic", "stalls", "retransmits")
        self._read_processes()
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
            "peak_memory": self._peak_memory,
            "executable": self._executable,
        }


LOOK: Step[None, Conditions] = Step(
    "context.look", lambda host, _: host.part(ContextLeaf).look(), merging.of(Conditions)
)
