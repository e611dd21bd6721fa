"""What every kind of loss has in common. Each file of losses/ defines one subclass of `Cause`."""

import inspect
import pkgutil
from functools import cache
from graphlib import TopologicalSorter
from importlib import import_module
from types import ModuleType
from typing import ClassVar

from onlinetrace.analysis.books import Books
from onlinetrace.analysis.ledger import Entry, Ledger, time_of
from onlinetrace.analysis.places import Spot, code_of, main_call, places_of
from onlinetrace.model.findings import LEAST_PART, Evidence, Loss, Place
from onlinetrace.model.notices import RankList

_SMALLEST_GAIN = 0.02  # of the run; less is within the noise of most machines
LARGEST_GAIN = 0.99
# From run to run, the mended time changes by about this part against the rest. A share is also off by the other.
_NOISE, _LEAST_NOISE = 0.18, 0.005
_MOST_PLACES, _SMALLEST_PLACE = 8, 0.01  # the latter is a part of the loss
_LARGE_ENTRY = 1 / 4  # of the largest; only such entries say which ranks a loss is about


class Cause:
    """It is named like its file, and has the ledger's entries of that name, which `claim` may add to."""

    kind: ClassVar[str | None] = None  # in the report, if that is not its name
    # The causes that claim first. Threads that wait for a core look like anything else, so they precede all.
    after: ClassVar[tuple[str, ...]] = ("oversubscribed",)
    # The least part of a small gain that a real fix brings, since what replaces the mended code may take time too.
    least_yield: ClassVar[float] = 1
    of_devices: ClassVar[bool] = False
    is_computing: ClassVar[bool] = False  # the bursts that it is in, or waits for, have a function to change

    def __init__(self, name: str, books: Books) -> None:
        self.name, self.books = name, books

    @property
    def ledger(self) -> Ledger:
        return self.books.device_ledger if self.of_devices else self.books.ledger

    @property
    def entries(self) -> list[Entry]:
        return self.ledger.of(self.name)

    def claim(self) -> None:
        """Takes from the ledger, or moves from other causes, the time that this one explains."""

    def mended(self) -> list[Entry]:
        """The entries that its action is about."""
        return self.entries

    def gain(self, share: float) -> float:
        """The share of the run that its action would save, if those entries have this share."""
        return share

    def gain_range(self, gain: float) -> tuple[float, float]:
        gain = self.undisturbed(gain)
        noise = _NOISE * gain * (1 - gain) + _LEAST_NOISE
        return gain * (1 - (1 - self.least_yield) * (1 - gain)) - noise, gain + noise

    def undisturbed(self, gain: float) -> float:
        """An untraced run lacks our part, and jitter shrinks with the work. So a gain is a share of the rest."""
        return gain / (1 - min(self.ledger.share(self.ledger.of("onlinetrace", "jitter")), 1 / 2))

    def spot_of(self, entry: Entry) -> Spot | None:
        return entry.burst

    def places(self) -> list[Place]:
        spots = ((self.spot_of(entry), entry.time / self.ledger.whole) for entry in self.entries)
        return places_of(((spot, share) for spot, share in spots if spot), self.books.sites)

    def add_evidence(self, evidence: Evidence) -> None:
        """Whatever its words need beyond its places, its function and who waits for whom."""

    def calls(self) -> tuple[int, float] | None:
        """Their number and mean bytes, where calls are the cause."""
        return None

    def share(self) -> float:
        return self.ledger.share(self.entries)

    def loss(self) -> Loss | None:
        """None if too little would be gained."""
        if not (share := self.share()):
            return None
        mended = self.mended()
        part = time_of(mended) / time_of(self.entries) if self.entries else 1
        if (gain := self._possible(self.gain(part * share))) < _SMALLEST_GAIN:
            return None
        places = self.places()
        notable = sum(place.share >= LEAST_PART * places[0].share for place in places)
        evidence = Evidence(self.name, place_count=notable, mended_part=part)
        if self.is_computing:
            evidence.function, evidence.function_part = self.books.sampled.cause_of(mended)
        if mended:
            self._add_waiting(evidence, mended)
        self.add_evidence(evidence)
        if evidence.function and not evidence.callee:
            evidence.callee = self.books.sampled.main_callee(evidence.function)
        loss = Loss(self.kind or self.name, share, gain, evidence=evidence)
        loss.place = places[0].code if places else None
        loss.places = places[:1] + [
            place for place in places[1:_MOST_PLACES] if place.share >= _SMALLEST_PLACE * share
        ]
        loss.function = evidence.function.name if evidence.function else None
        low, high = self.gain_range(gain)
        loss.gain_range = [min(max(low, 0), gain), max(min(high, LARGEST_GAIN), gain)]
        loss.count, loss.bytes = self.calls() or (None, None)
        return loss

    def at_first_place(self) -> list[Entry]:
        """The entries at the place that has most of it; or all, if none has a name."""
        sites, codes = self.books.sites, [place.code for place in self.places()[:1]]
        spots = ((entry, self.spot_of(entry)) for entry in self.entries)
        return [entry for entry, spot in spots if spot and code_of(spot, sites) in codes] or self.entries

    def gain_by_replay(self, share: float) -> float:
        """For a cause that the regions were replayed without. Its time outside them is taken to be all gain."""
        tried = min(self.books.replayed_time(self.name) / self.ledger.whole, share)
        return share - tried * (1 - self.books.yield_of(self.name))

    def _possible(self, gain: float) -> float:
        """The service groups' work would remain, unless that is what is mended."""
        totals = self.books.totals
        if not totals.service or self.name == "service":
            return gain
        return min(gain, 1 - totals.service.useful / totals.load.elapsed)

    def _add_waiting(self, evidence: Evidence, entries: list[Entry]) -> None:
        waits = [entry for entry in entries if entry.wait is not None]
        if late := set[int]().union(*(entry.late_ranks for entry in _large(entries))):
            evidence.late = RankList.of(late)
        if waits:
            waiting = set[int]().union(*(entry.ranks for entry in _large(waits)))
            longest = max(waits, key=lambda entry: entry.time).wait
            evidence.waiting = RankList.of(waiting) if waiting else None
            evidence.waits_in = main_call(((entry.site, entry.time) for entry in waits), self.books.sites)
            evidence.wait_kind = None if longest is None else longest.name.lower()
            evidence.waiting_part = time_of(waits) / time_of(entries)


def _large(entries: list[Entry]) -> list[Entry]:
    longest = max(entry.time for entry in entries)
    return [entry for entry in entries if entry.time >= _LARGE_ENTRY * longest]


@cache
def all_causes() -> dict[str, type[Cause]]:
    """By name, in the order in which they claim."""
    losses = import_module(f"{__package__}.losses")
    names = sorted(module.name for module in pkgutil.iter_modules(losses.__path__))
    causes = {name: _cause_in(import_module(f"{losses.__name__}.{name}")) for name in names}
    order = TopologicalSorter({name: cause.after for name, cause in causes.items()})
    return {name: causes[name] for name in order.static_order()}


def _cause_in(module: ModuleType) -> type[Cause]:
    classes = (member for _, member in inspect.getmembers(module, inspect.isclass))
    return next(kind for kind in classes if issubclass(kind, Cause) and kind.__module__ == module.__name__)


def claimed(books: Books) -> list[Cause]:
    """Lets each cause claim its time. The devices' do so only where their regions were replayed."""
    causes = [
        cause(name, books) for name, cause in all_causes().items() if books.devices or not cause.of_devices
    ]
    for cause in causes:
        cause.claim()
    return causes
