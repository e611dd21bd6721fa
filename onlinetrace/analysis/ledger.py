"""The one account of the time that a job was given. Every loss is taken from it.

The exact totals say how much time there is in bursts, and in the call that ends each pair of sites. Every entry is
taken out of one of those wholes, so no part exceeds its whole, no second counts twice, and a breakdown sums to 1.

Times are seconds of a rank, summed over the ranks. A rank holds a core for each thread of its team, which is held
up with it, so each such second is worth the same number of core-seconds. Devices have a ledger of their own.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from onlinetrace.model.detail import Pair
from onlinetrace.model.findings import Breakdown
from onlinetrace.replay.dependencies import WaitKind

# The keys that every breakdown has. A new cause may bring its own.
COLUMNS = (
    *("compute", "io", "system", "blocked", "off_cpu", "onlinetrace"),
    *("imbalance", "serialisation", "transfer", "unexplained"),
)
# Time in calls that is in these columns is waiting for another rank's burst.
WAITING = ("imbalance", "serialisation", "off_cpu", "blocked")
_WITHOUT_A_CORE = (
    "off_cpu",
    "blocked",
    "threads",
)  # the time that a thread may spend without one, surest first


@dataclass
class Entry:
    """Time in the call that ends the pair `call`, or in bursts if there is none."""

    column: str  # of the breakdown
    time: float
    call: Pair | None = None
    burst: Pair | None = None  # the one that it is in, or that it waits for
    wait: WaitKind | None = None
    site: int = -1  # of the call, or of the one that ended the polls
    ranks: set[int] = field(default_factory=set)  # that wait, where that is known
    late_ranks: set[int] = field(default_factory=set)
    cluster: int = 0  # of the late ranks' bursts
    replayed: bool = False  # a region shows it; otherwise only the totals do
    cause: str = ""  # the loss that has claimed it; until then, the one that is named like its column

    def __post_init__(self) -> None:
        self.cause = self.cause or self.column


def time_of(entries: Iterable[Entry]) -> float:
    return sum(entry.time for entry in entries)


class Ledger:
    def __init__(self, whole: float, useful: float, call_times: Mapping[Pair, float]) -> None:
        self.whole = whole
        self.entries: list[Entry] = []
        # What no entry has taken yet: of the bursts, of each call, and of all the time outside bursts.
        self.compute = min(useful, whole)
        self.calls = defaultdict(float, call_times)
        self.unexplained = whole - self.compute

    def take(self, entry: Entry) -> float:
        """Enters as much of it as its call, or the bursts, have left. Returns that time."""
        room = self.compute if entry.call is None else min(self.calls[entry.call], self.unexplained)
        if (time := min(entry.time, room)) <= 0:
            return 0
        if entry.call is None:
            self.compute -= time
        else:
            self.calls[entry.call] -= time
            self.unexplained -= time
        self.entries.append(replace(entry, time=time))
        return time

    def take_from_calls(self, entry: Entry) -> None:
        """For time that is known to be in calls, but not in which."""
        left = entry.time
        for call in sorted(self.calls, key=self.calls.__getitem__, reverse=True):
            if left <= 0 or self.unexplained <= 0:
                break
            left -= self.take(replace(entry, time=left, call=call))

    def move(self, entry: Entry, cause: str, column: str, part: float = 1) -> None:
        """Gives that part of an entry to another cause."""
        self.entries.append(replace(entry, time=entry.time * part, cause=cause, column=column))
        entry.time *= 1 - part

    def of(self, *causes: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.cause in causes and entry.time > 0]

    def in_columns(self, *columns: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.column in columns and entry.time > 0]

    def share(self, entries: Iterable[Entry]) -> float:
        return time_of(entries) / self.whole

    def breakdown(self) -> Breakdown:
        """Of the ranks' main threads, which compute while the rest of their teams are idle."""
        times = self._columns()
        times["compute"] += times.pop("threads")
        return {column: time / self.whole for column, time in times.items()}

    def breakdown_of_cores(self, given: float, held: float, beside: float) -> Breakdown:
        """Of the `given` core-seconds. The ranks' teams take up `held` of them, and other threads work for `beside`.

        Where that is more than was given, threads took turns, and the time that they spent without a core is none
        of the cores' time.
        """
        times = {column: time * held / self.whole for column, time in self._columns().items()}
        times["compute"] += beside
        for column in _WITHOUT_A_CORE:
            times[column] -= min(times[column], max(sum(times.values()) - given, 0))
        times["idle"] = max(given - sum(times.values()), 0)
        return {column: time / sum(times.values()) for column, time in times.items()}

    def _columns(self) -> dict[str, float]:
        times = defaultdict(float, dict.fromkeys((*COLUMNS, "threads"), 0.0))
        times.update(compute=self.compute, unexplained=self.unexplained)
        for entry in self.entries:
            times[entry.column] += entry.time
        return times
