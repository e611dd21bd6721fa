"""The policy for slow iterations: keep the worst in the reserve, and name who was late."""

from onlinetrace.online.regions.collector import RegionCollector
from onlinetrace.online.regions.cutter import RegionRequest
from onlinetrace.online.regions.leaf import LATE
from onlinetrace.online.regions.store import SMALLEST_REGION, Region
from onlinetrace.online.sites import Sites
from onlinetrace.online.stages.tracker import IterationTracker, Slow
from onlinetrace.store.layout import Json
from onlinetrace.structure.stages import Stage

MOST_OUTLIERS = 3
_BLAME = 0.25  # of an outlier's excess, for a place to be named
_RECORD_BYTES = 15  # generous


class Outliers:
    def __init__(self, collector: RegionCollector, sites: Sites) -> None:
        self.lost = 0
        self.weakest = 0.0  # the excess, in nanoseconds, that another must beat
        self._collector, self._sites = collector, sites
        self._told = 0

    def wants(self, slow: Slow) -> bool:
        return slow.excess > self.weakest and self._collector.store.reserve > 0

    def keep(self, slow: Slow, stage: Stage, tracker: IterationTracker) -> None:
        """The worst ones win."""
        store = self._collector.store
        kept = sorted(store.of_kind("outlier"), key=lambda region: region.about["outlier"]["excess"])
        neighbours = int(2.5 * slow.typical + min(slow.excess, 4 * slow.typical))
        span = slow.start - neighbours, slow.end + neighbours
        held = self._collector.cutter.hold(*span, tracker)
        if not held or (held["whole_from"] or 0) > slow.start:
            self.lost += 1
            self._collector.cutter.drop()
            return
        about = self._blame(slow)
        new = Region("outlier", stage.band, period=tracker.period, about={"outlier": about})
        three_iterations = 2 * SMALLEST_REGION + int(3 * _RECORD_BYTES * held["rate"] * slow.typical)
        wanted = min(store.reserve, max(store.reserve // MOST_OUTLIERS, three_iterations))
        replacing: list[Region] = []
        while self._crowded(kept, wanted):
            if kept[0].about["outlier"]["excess"] >= about["excess"]:
                break
            replacing.append(kept.pop(0))
        allowed = min(store.reserve - sum(map(store.size, kept)), store.available(new, replacing))
        request = RegionRequest(
            *span,
            min(wanted, allowed),
            allowed,
            tracker,
            centre=(slow.start + slow.end) // 2,
            holds_centre=True,
        )
        request.first_ranks = [tracker.lead if about["rank"] is None else about["rank"]]
        if self._collector.keep(new, request, replacing, held) and self._told < MOST_OUTLIERS:
            self._told += 1
            self._collector.announce(store.entry(new))
        kept = store.of_kind("outlier")
        if self._crowded(kept, wanted):
            self.weakest = 1.2e9 * min(region.about["outlier"]["excess"] for region in kept)

    def forget(self, start: float, end: float) -> None:
        """A pause that turned out to lie between two stages was no slow iteration."""
        for region in self._collector.store.of_kind("outlier"):
            if start <= region.about["outlier"]["start"] + region.about["outlier"]["duration"] / 2 <= end:
                self._collector.store.drop(region)
                self.weakest = 0

    def _crowded(self, kept: list[Region], wanted: int) -> bool:
        store = self._collector.store
        return bool(kept) and (
            len(kept) >= MOST_OUTLIERS or sum(map(store.size, kept)) + wanted > store.reserve
        )

    def _blame(self, slow: Slow) -> Json:
        about: Json = {
            "start": self._collector.rank_table.seconds(slow.start),
            "duration": (slow.end - slow.start) / 1e9,
            "typical": slow.typical / 1e9,
            "excess": slow.excess / 1e9,
            "rank": None,
            "code": None,
            "off_cpu": None,
        }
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
            about["code"] = f"{site['call']} at {site['code']}"
        return about
