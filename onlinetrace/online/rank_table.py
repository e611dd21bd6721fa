"""What the front-end knows of the ranks."""

from collections.abc import Iterator

from onlinetrace.model import rank_sets
from onlinetrace.model.measured import Absence
from onlinetrace.model.notices import Notice
from onlinetrace.model.records import MAX_COUNTERS
from onlinetrace.online.host_cost import Taken
from onlinetrace.online.status import STATES, STATUS
from onlinetrace.online.transport import Transport


class RankTable:
    """Sets of ranks are the bits of integers. Times are nanoseconds on the front-end's clock."""

    def __init__(self, tree: Transport, size: int) -> None:
        self.size = size
        self.zero: int | None = None  # when rank 0 initialised MPI
        self.library: str | None = None
        self.counters: list[str] = []  # of any rank; a name keeps its place
        self.common_counters: set[str] = set()
        self.memory_counter: str | None = None
        self.sets = dict.fromkeys(STATES, 0)
        self.taken: Taken | None = None  # from the ranks of the host that lost most
        self.answering = 0
        self.complete = True  # no host that may be alive was silent
        self.starting = 0
        self.terminating = self.alarmed = self.has_spans = False
        self.calling: set[str] = set()  # the features that a host has news for; each removes itself
        self.end: int | None = None
        self.only_death: int | None = None  # of a job's only rank, if it has no MPI
        self._tree = tree
        self._heard: dict[int, int | None] = {self.everyone: None}  # when each set of ranks last answered

    def refresh(self, now: int) -> None:
        result = self._tree.ask(STATUS, None)
        status, self.complete = result.value, result.complete
        sets = {state: rank_sets.unpack(status["states"][state]) if status else 0 for state in STATES}
        self.answering = sum(sets.values())
        self.sets = {state: sets[state] | (state != "running" and self.sets[state]) for state in STATES}
        silent = {
            ranks & ~self.answering: time for ranks, time in self._heard.items() if ranks & ~self.answering
        }
        self._heard = silent | {self.answering: now}
        if not status:
            return
        self.starting = status["starting"]
        self.terminating |= status["terminating"]
        self.alarmed |= status["alarmed"]
        self.calling.update(status["calling"])
        self.has_spans |= status["has_spans"]
        self.end = max(status["end"] or 0, self.end or 0) or None
        self.counters = list(dict.fromkeys([*self.counters, *status["counters"]]))[:MAX_COUNTERS]
        if status["cost"]:
            self.taken = Taken(*status["cost"])
        everyone = self.answering.bit_count()
        self.common_counters = {name for name in self.counters if status["counters"].get(name) == everyone}
        self.memory_counter = status["memory_counter"] or None
        if self.zero is None and status["first"]:
            self.zero, self.library = status["first"]["initialised"], status["first"]["library"]
        if self.size == 1 and not self.library:
            self.only_death = status["death"]

    def seconds(self, time: int) -> float:
        return (time - (self.zero or 0)) / 1e9

    @property
    def everyone(self) -> int:
        return (1 << self.size) - 1

    @property
    def missing(self) -> int:
        return self.everyone & ~self.answering

    @property
    def never_seen(self) -> int:
        return sum(ranks for ranks, time in self._heard.items() if time is None)

    @property
    def in_trouble(self) -> bool:
        return bool(self.sets["died"] or self.sets["aborted"] or self.terminating)

    def absences(self) -> list[Absence]:
        absences = []
        for ranks, time in self._heard.items():
            if ranks & self.missing:
                listed, since = rank_sets.listed(ranks), 0.0 if time is None else max(self.seconds(time), 0.0)
                absences.append(Absence(listed.ranks, since, listed.count))
        return absences

    def notices(self) -> Iterator[Notice]:
        if self.missing:
            yield Notice("missing_ranks")
        if aborted := self.sets["aborted"]:
            yield Notice("interrupted", "aborted", ranks=rank_sets.listed(aborted))
        if died := self.sets["died"]:
            case = "also_died" if aborted else "died" if self.library else "failed"
            yield Notice("interrupted", case, ranks=rank_sets.listed(died))
