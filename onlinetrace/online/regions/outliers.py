"""The policy for slow iterations: keep the worst while there is room, and name who was late."""

from dataclasses import dataclass, field
from typing import Literal

from onlinetrace.online.regions.collector import RegionCollector
from onlinetrace.online.regions.cutter import RegionRequest
from onlinetrace.online.regions.leaf import LATE
from onlinetrace.online.regions.store import SMALLEST_REGION, Region
from onlinetrace.online.sites import Sites
from onlinetrace.online.stages.fields import slow_entry
from onlinetrace.online.stages.slowest import SlowIteration
from onlinetrace.online.stages.tracker import Slow
from onlinetrace.store.layout import Json
from onlinetrace.structure.worst import MOST_WORST

_BLAME = 0.25  # of an outlier's excess, for a place to be named
_RECORD_BYTES = 15  # generous
_LEAST_ROOM = 2 * SMALLEST_REGION  # the files of other streams, such as samples, need a folder each
_NO_BLAME: Json = {"rank": None, "code": None, "off_cpu": None}


@dataclass
class _Outcome:
    obstacle: Literal["overhead", "overwritten", "budget", "error"]  # if it has no region
    is_final: bool = False  # it will not be tried again
    region: Region | None = None  # which may have had to make way since
    blame: Json = field(default_factory=_NO_BLAME.copy)


class Outliers:
    def __init__(self, collector: RegionCollector, sites: Sites) -> None:
        self._collector, self._store, self._sites = collector, collector.store, sites
        self._outcomes: dict[SlowIteration, _Outcome] = {}
        self._told = 0

    def is_untried(self, iteration: SlowIteration) -> bool:
        return iteration not in self._outcomes or not self._outcomes[iteration].is_final

    def put_off(self, iteration: SlowIteration) -> None:
        """If its events are gone when it is tried, the overhead limit is why."""
        self._outcomes[iteration] = _Outcome("overhead")

    def keep(self, iteration: SlowIteration) -> None:
        slow, tracker, cutter = iteration.slow, iteration.tracker, self._collector.cutter
        outcome = self._outcomes.setdefault(iteration, _Outcome("overwritten"))
        outcome.is_final = True
        neighbours = int(2.5 * slow.typical + min(slow.excess, 4 * slow.typical))
        span = slow.start - neighbours, slow.end + neighbours
        held = cutter.hold(*span, tracker)
        if not held or (held["whole_from"] or 0) > slow.start:
            cutter.drop()
            return
        outcome.obstacle, outcome.blame = "budget", self._blame(slow)
        about = slow_entry(slow, self._collector.rank_table) | outcome.blame
        new = Region("outlier", iteration.stage.band, period=tracker.period, about={"outlier": about})
        three_iterations = _LEAST_ROOM + int(3 * _RECORD_BYTES * held["rate"] * slow.typical)
        wanted = max(self._store.reserve // MOST_WORST, three_iterations)
        room, replacing = self._room(new, wanted)
        request = RegionRequest(
            *span, min(wanted, room), room, tracker, centre=slow.middle, holds_centre=True
        )
        request.first_ranks = [tracker.lead if about["rank"] is None else about["rank"]]
        if not self._collector.keep(new, request, replacing, held):
            outcome.obstacle = "budget" if room < max(wanted, self._store.reserve) else "error"
            return
        outcome.region = new
        if self._told < MOST_WORST:
            self._told += 1
            self._collector.announce(self._store.entry(new))

    def retain(self, iterations: list[SlowIteration]) -> None:
        """Forgets all others, and drops their regions."""
        for iteration in self._outcomes.keys() - iterations:
            if region := self._outcomes.pop(iteration).region:
                self._store.drop(region)

    def entry(self, iteration: SlowIteration) -> Json:
        """Its further fields in the report's `slow_iterations`."""
        outcome = self._outcomes.get(iteration)
        if not outcome:
            return _NO_BLAME | {"region": None, "obstacle": None}
        if outcome.region and outcome.region in self._store.regions:
            return outcome.blame | {"region": outcome.region.id, "obstacle": None}
        return outcome.blame | {"region": None, "obstacle": outcome.obstacle}

    def _room(self, new: Region, wanted: int) -> tuple[int, list[Region]]:
        """The most bytes that it may take, and the milder outliers that must make way.

        Beyond the reserve, it may have half of what is free. A later behaviour can take that back.
        """
        store, replacing = self._store, list[Region]()
        milder = [region for region in store.of_kind("outlier") if region.excess < new.excess]
        for region in sorted(milder, key=lambda region: region.excess):
            if store.available(new, replacing) < min(wanted, max(store.reserve, _LEAST_ROOM)):
                replacing.append(region)
        free = store.available(new, replacing)
        return min(free, max(store.reserve, _LEAST_ROOM, free // 2)), replacing

    def _blame(self, slow: Slow) -> Json:
        about = _NO_BLAME.copy()
        late = self._collector.cutter.step(LATE, start=slow.start, end=slow.end)
        if late and late["burst"][0] >= _BLAME * slow.excess:
            _, rank, previous, site, preempted = late["burst"]
            about |= {
                "rank": rank,
                "code": next(iter(self._sites.between(previous, site)), None),
                "off_cpu": preempted,
            }
        elif late and late["call"][0] >= _BLAME * slow.excess:
            # Several ranks wait in calls, and the longest wait does not tell which of them was late.
            site = self._sites(late["call"][3])
            about["code"] = f"{site.call} at {site.code}"
        return about
