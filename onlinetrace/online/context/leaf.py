"""What else a host was doing. It sends its figures for the whole run so far, so a lost reply loses nothing."""

from collections.abc import Callable
from typing import Any

from onlinetrace.online import merging
from onlinetrace.online.context import processes, spread
from onlinetrace.online.context.counters import Counters
from onlinetrace.online.context.meter import Meter
from onlinetrace.online.host import Host
from onlinetrace.online.step import Step

Part = dict[str, Any]


class ContextLeaf:
    """Meters from when the last rank has started until the last has ended."""

    def __init__(self, host: Host) -> None:
        self.meter: Meter | None = None
        self._host = host
        host.on_tick.append(self._tick)

    def _tick(self) -> None:
        host = self._host
        if not self.meter and host.ranks and not host.starting:
            self.meter = Meter(
                lambda: {number: rank.memory for number, rank in host.ranks.items()},
                Counters(),
                ours=host.cost.taken if host.cost else float,
            )
        elif self.meter and any(rank.state == "running" for rank in host.ranks.values()):
            self.meter.tick()
        elif self.meter:
            self.meter.stop()

    def look(self) -> Part | None:
        host, meter = self._host, self.meter
        if not meter:
            return None
        now = meter.window()
        network = ("traffic", "other_traffic", "stalls", "retransmits")
        return {
            "hosts": 1,
            "networks": [meter.network] if meter.network else [],
            # Only `other_traffic` can be negative. Its sum keeps the sign, since hosts pass on collectives.
            "run": {name: spread.of(max(value, 0.0)) for name, value in meter.total().items()},
            "sums": {name: now[name] for name in network if name in now},
            # The kernel counts a wait only when it is over, so a long one can be more than its window.
            "worst": {name: [min(now[name], 1), host.name] for name in ("steal", "cpu_wait") if name in now},
        }


def _merge(first: Part, second: Part) -> Part:
    def joined(key: str, join: Callable[[Any, Any], Any]) -> Part:
        ours, theirs = first[key], second[key]
        both = {name: join(ours[name], theirs[name]) for name in ours.keys() & theirs.keys()}
        return {**ours, **theirs, **both}

    return {
        "hosts": first["hosts"] + second["hosts"],
        "networks": sorted({*first["networks"], *second["networks"]}),
        "run": joined("run", spread.merge),
        "sums": joined("sums", lambda a, b: a + b),
        "worst": joined("worst", max),
        "processes": processes.merge([first["processes"], second["processes"]]),
    }


def _look(host: Host, _: None) -> Part | None:
    part = host.part(ContextLeaf).look()
    return part and part | {"processes": processes.look(host)}


LOOK: Step[None, Part] = Step("context.look", _look, merging.pairwise(_merge))
