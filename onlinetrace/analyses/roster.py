"""What the front-end knows of the ranks and their call sites."""

from collections.abc import Callable, Iterable
from typing import Any

from onlinetrace.analyses import rank_sets
from onlinetrace.analyses.status import STATES
from onlinetrace.records import Site
from onlinetrace.store.layout import Json
from onlinetrace.structure.snapshot import function_key
from onlinetrace.symbols.names import Namer

# Runs a step on every host and gives the merged value, or None if nobody had one.
Ask = Callable[[str, Any], Any]

_UNKNOWN_SITE = dict.fromkeys(("call", "code", "file", "line", "function", "module", "offset", "caller"))


class Roster:
    """Sets of ranks are the bits of integers. Times are nanoseconds on the front-end's clock."""

    def __init__(self, ask: Ask, size: int) -> None:
        self.size = size
        self.zero: int | None = None  # when rank 0 initialised MPI
        self.library: str | None = None
        self.counters: list[str] = []
        self.sets = dict.fromkeys(STATES, 0)
        self.answering = 0
        self.starting = 0
        self.terminating = self.alarmed = False
        self.end: int | None = None
        self._ask = ask
        self._heard: dict[int, int | None] = {
            (1 << size) - 1: None
        }  # sets of ranks, by when they last answered

    def refresh(self, now: int) -> None:
        status = self._ask("status", None)
        sets = {state: rank_sets.unpack(status[state]) if status else 0 for state in STATES}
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
        self.end = status["end"]
        if self.zero is None and status["first"]:
            _, self.zero, self.library, self.counters = status["first"]

    def seconds(self, time: int) -> float:
        return (time - (self.zero or 0)) / 1e9

    @property
    def missing(self) -> int:
        return ((1 << self.size) - 1) & ~self.answering

    @property
    def never_seen(self) -> int:
        return sum(ranks for ranks, time in self._heard.items() if time is None)

    @property
    def in_trouble(self) -> bool:
        return bool(self.sets["died"] or self.sets["aborted"] or self.terminating)

    def absences(self) -> list[Json]:
        return [
            {"ranks": rank_sets.text(ranks), "since": 0.0 if time is None else max(self.seconds(time), 0.0)}
            for ranks, time in self._heard.items()
            if ranks & self.missing
        ]


class Sites:
    """Asks the hosts where a site is when it is first needed, and names it."""

    def __init__(self, ask: Ask) -> None:
        self.entries: dict[str, Json] = {}
        self._ask = ask
        self._namer = Namer()
        self._functions: dict[int, str] = {}

    def learn(self, ids: Iterable[int]) -> None:
        unknown = [site for site in ids if str(site) not in self.entries]
        if not unknown:
            return
        sites = [Site(*fields) for fields in (self._ask("sites", unknown) or {}).values()]
        names = self._namer.name(sites)
        for site in sites:
            self.entries[str(site.id)] = {"call": site.call, **names[site.id]}
            self._functions[function_key(site.call)] = site.call

    def __call__(self, site: int) -> Json:
        self.learn([int(site)])
        return self.entries.get(str(site), _UNKNOWN_SITE)

    def function(self, key: int) -> str:
        return self._functions.get(int(key), "an unknown call")

    def between(self, previous: int, site: int) -> list[str]:
        """The code of a burst, as `solve.f90:120-188` where it can be, and then any helper's callers."""
        start, end = self(previous), self(site)
        names = [_span(start["code"], end["code"])]
        # Every call has a caller. It tells where the burst is only if both ends are in helpers.
        if start["caller"] != end["caller"] and start["caller"] and end["caller"]:
            names.append(_span(start["caller"], end["caller"]))
        return [name for name in names if name]


def _span(start: str | None, end: str | None) -> str | None:
    if not start or not end or start == end:
        return start or end
    (file, _, first), (other, _, last) = start.rpartition(":"), end.rpartition(":")
    return (
        f"{file}:{first}-{last}"
        if file == other and first.isdigit() and last.isdigit() and int(first) < int(last)
        else f"{start} to {end}"
    )
