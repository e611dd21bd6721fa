"""The policy for slow iterations: keep the worst while there is room, and name who was late."""

from dataclasses import dataclass

from onlinetrace.model.regions import Obstacle, Outlier, SlowIteration
from onlinetrace.online.regions.collector import RegionCollector
from onlinetrace.online.regions.cutter import RegionRequest
from onlinetrace.online.regions.leaf import LATE
from onlinetrace.online.regions.store import SMALLEST_REGION, KeptRegion
from onlinetrace.online.sites import Sites
from onlinetrace.online.stages.slowest import SlowCandidate
from onlinetrace.online.stages.tracker import Slow
from onlinetrace.structure.worst import MOST_WORST

_BLAME = 0.25  # of an outlier's excess, for a place to be named
_RECORD_BYTES = 15  # about twice the usual, so that the room asked for is enough
_LEAST_ROOM = 2 * SMALLEST_REGION  # the files of other streams, such as samples, need a folder each


@dataclass
class _Outcome:
    obstacle: Obstacle  # if it has no region
    is_final: bool = False  # it will not be tried again
    region: KeptRegion | None = None  # which may have had to make way since
    outlier: Outlier | None = None  # once its events have been looked at


class Outliers:
    def __init__(self, collector: RegionCollector, sites: Sites) -> None:
        self._collector, self._store, self._sites = collector, collector.store, sites
        self._outcomes: dict[SlowCandidate, _Outcome] = {}
        self._told = 0

    def is_untried(self, iteration: SlowCandidate) -> bool:
        return iteration not in self._outcomes or not self._outcomes[iteration].is_final

    def put_off(self, iteration: SlowCandidate) -> None:
        """If its events are gone when it is tried, the overhead limit is why."""
        self._outcomes[iteration] = _Outcome("overhead")

    def keep(self, iteration: SlowCandidate) -> None:
        slow, tracker, cutter = iteration.slow, iteration.tracker, self._collector.cutter
        outcome = self._outcomes.setdefault(iteration, _Outcome("overwritten"))
        outcome.is_final = True
        neighbours = int(2.5 * slow.typical + min(slow.excess, 4 * slow.typical))
        span = slow.start - neighbours, slow.end + neighbours
        held = cutter.hold(*span, tracker)
        if not held or (held["whole_from"] or 0) > slow.start:
            cutter.drop()
            return
        outlier = self._with_blame(slow)
        outcome.obstacle, outcome.outlier = "budget", outlier
        new = KeptRegion("outlier", iteration.stage.band, period=tracker.period, outlier=outlier)
        three_iterations = _LEAST_ROOM + int(3 * _RECORD_BYTES * held["rate"] * slow.typical)
        wanted = max(self._store.reserve // MOST_WORST, three_iterations)
        room, replacing = self._room(new, wanted)
        request = RegionRequest(
            *span, min(wanted, room), room, tracker, centre=slow.middle, holds_centre=True
        )
        request.first_ranks = [tracker.lead if outlier.rank is None else outlier.rank]
        if not self._collector.keep(new, request, replacing, held):
            outcome.obstacle = "budget" if room < max(wanted, self._store.reserve) else "error"
            return
        outcome.region = new
        if self._told < MOST_WORST:
            self._told += 1
            self._collector.announce(self._store.entry(new))

    def retain(self, iterations: list[SlowCandidate]) -> None:
        """Forgets all others, and drops their regions."""
        for iteration in self._outcomes.keys() - iterations:
            if region := self._outcomes.pop(iteration).region:
                self._store.drop(region)

    def obstacle(self, iteration: SlowCandidate) -> Obstacle | None:
        """Why it has no region, if one was tried."""
        outcome = self._outcomes.get(iteration)
        return outcome.obstacle if outcome and outcome.region not in self._store.regions else None

    def fill_in(self, entry: SlowIteration, iteration: SlowCandidate) -> None:
        if outcome := self._outcomes.get(iteration):
            if outlier := outcome.outlier:
                entry.rank, entry.code, entry.off_cpu = outlier.rank, outlier.code, outlier.off_cpu
            entry.obstacle = self.obstacle(iteration)
            entry.region = outcome.region.id if outcome.region and not entry.obstacle else None

    def _room(self, new: KeptRegion, wanted: int) -> tuple[int, list[KeptRegion]]:
        """The most bytes that it may take, and the milder outliers that must make way.

        Beyond the reserve, it may have half of what is free. A later behaviour can take that back.
        """
        store, replacing = self._store, list[KeptRegion]()
        milder = [region for region in store.of_kind("outlier") if region.excess < new.excess]
        for region in sorted(milder, key=lambda region: region.excess):
            if store.available(new, replacing) < min(wanted, max(store.reserve, _LEAST_ROOM)):
                replacing.append(region)
        free = store.available(new, replacing)
        return min(free, max(store.reserve, _LEAST_ROOM, free // 2)), replacing

    def _with_blame(self, slow: Slow) -> Outlier:
        """It says who was late, and where, as far as that is known."""
        outlier = Outlier(*slow.in_seconds(self._collector.rank_table))
        delays = self._collector.cutter.step(LATE, (slow.start, slow.end))
        if delays and (burst := delays["burst"])["excess"] >= _BLAME * slow.excess:
            outlier.rank, outlier.off_cpu = burst["rank"], burst["off_cpu"]
            outlier.code = self._sites.burst_code(burst["previous"], burst["site"])
        elif delays and delays["call"]["excess"] >= _BLAME * slow.excess:
            # Several ranks wait in calls, and the longest wait does not tell which of them was late.
            outlier.code = self._sites.call_code(delays["call"]["site"])
        return outlier
