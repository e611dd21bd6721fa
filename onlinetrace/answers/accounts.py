"""The rules by which the ranks' time is divided. Times are seconds, summed over the ranks.

The exact totals say how much time there is in bursts, and in the call that ends each pair of sites. Every
entry is taken out of one of those wholes, so no part exceeds its whole, and the breakdown sums to 1.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from onlinetrace.replay.losses import Loss, Pair, Part, Spent

# Serial work is the extreme of imbalance, as it is in the efficiency. A late service group is one between groups.
_IN_BREAKDOWN: dict[Loss, str] = {"serial": "imbalance", "service": "imbalance"}
BREAKDOWN = (
    *("compute", "io", "blocked", "off_cpu", "onlinetrace"),
    *("imbalance", "serialisation", "transfer", "unexplained"),
)


@dataclass
class Entry:
    part: Part
    spent: Spent
    replayed: bool = False  # a region shows it; otherwise only the totals do


class Accounts:
    def __init__(self, whole: float, useful: float, calls: Mapping[Pair, float]) -> None:
        self.whole = whole
        self.entries: list[Entry] = []
        self.compute = min(useful, whole)  # what is left of the bursts
        self.calls = defaultdict(float, calls)  # and of each call
        self.unexplained = whole - self.compute  # and of all time outside bursts
        self.yields: dict[Loss, float] = {}  # the part of a loss that a replay without it saves
        self.most_gain = 1.0  # of any loss but `service`, since the service groups' work would remain
        self.transfer: float | None = (
            None  # the share of the run that an ideal network saves, if it was replayed
        )

    def take(self, part: Part, spent: Spent, replayed: bool = False) -> float:
        """Out of the part's call, or out of the bursts if it has none. Returns as much as there was."""
        room = self.compute if part.call is None else min(self.calls[part.call], self.unexplained)
        time = min(spent.time, room)
        if time <= 0:
            return 0
        if part.call is None:
            self.compute -= time
        else:
            self.calls[part.call] -= time
            self.unexplained -= time
        self.entries.append(Entry(part, replace(spent, time=time), replayed))
        return time

    def take_from_calls(self, part: Part, spent: Spent) -> None:
        """For time that is known to be in calls, but not in which."""
        left = spent.time
        for call in sorted(self.calls, key=self.calls.__getitem__, reverse=True):
            if left <= 0 or self.unexplained <= 0:
                break
            left -= self.take(part._replace(call=call), replace(spent, time=left))

    def move(self, entry: Entry, loss: Loss, share: float = 1) -> None:
        """Gives that share of an entry to another loss."""
        moved = replace(entry.spent, time=entry.spent.time * share)
        entry.spent.time -= moved.time
        self.entries.append(Entry(entry.part._replace(loss=loss), moved, entry.replayed))

    def of(self, *losses: Loss) -> list[Entry]:
        return [entry for entry in self.entries if entry.part.loss in losses and entry.spent.time > 0]

    def share(self, entries: list[Entry]) -> float:
        return sum(entry.spent.time for entry in entries) / self.whole

    def gain(self, loss: Loss) -> float:
        """The share of the run that mending all of a loss would save. It is at most the loss's own share."""
        gain = self.share(self.of(loss)) * min(max(self.yields.get(loss, 1), 0), 1)
        return gain if loss == "service" else min(gain, self.most_gain)

    def breakdown(self) -> dict[str, float]:
        times = dict.fromkeys(BREAKDOWN, 0.0) | {"compute": self.compute, "unexplained": self.unexplained}
        for entry in self.entries:
            times[_IN_BREAKDOWN.get(entry.part.loss, entry.part.loss)] += entry.spent.time
        return {name: time / self.whole for name, time in times.items()}
