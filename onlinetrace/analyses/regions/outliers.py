"""The policy for slow iterations: keep the worst in the reserve, and name who was late."""

from onlinetrace.analyses.regions.cutter import Wish
from onlinetrace.analyses.regions.keeper import Keeper
from onlinetrace.analyses.regions.shelf import SMALLEST_REGION, Region
from onlinetrace.analyses.rhythm import Rhythm, Slow
from onlinetrace.analyses.roster import Sites
from onlinetrace.store.layout import Json
from onlinetrace.structure.stages import Stage

MOST_OUTLIERS = 3
_BLAME = 0.25  # of an outlier's excess, for a place to be named
_RECORD_BYTES = 15  # generous


class Outliers:
    def __init__(self, keeper: Keeper, sites: Sites) -> None:
        self.lost = 0
        self.weakest = 0.0  # the excess, in nanoseconds, that another must beat
        self._keeper, self._sites = keeper, sites
        self._told = 0

    def keep(self, slow: Slow, stage: Stage, rhythm: Rhythm) -> None:
        """The worst ones win."""
        shelf = self._keeper.shelf
        kept = sorted(shelf.of_kind("outlier"), key=lambda region: region.about["outlier"]["excess"])
        if slow.excess <= self.weakest or not shelf.reserve:
            return
        neighbours = int(2.5 * slow.typical + min(slow.excess, 4 * slow.typical))
        span = slow.start - neighbours, slow.end + neighbours
        held = self._keeper.cutter.hold(*span, rhythm)
        if not held or (held["whole_from"] or 0) > slow.start:
            self.lost += 1
            self._keeper.cutter.step("drop")
            return
        about = self._blame(slow)
        new = Region("outlier", stage.behaviour, period=rhythm.period, about={"outlier": about})
        three_iterations = 2 * SMALLEST_REGION + int(3 * _RECORD_BYTES * held["rate"] * slow.typical)
        wanted = min(shelf.reserve, max(shelf.reserve // MOST_OUTLIERS, three_iterations))
        replacing: list[Region] = []
        while self._crowded(kept, wanted):
            if kept[0].about["outlier"]["excess"] >= about["excess"]:
                break
            replacing.append(kept.pop(0))
        allowed = min(shelf.reserve - sum(map(shelf.size, kept)), shelf.available(new, replacing))
        wish = Wish(*span, min(wanted, allowed), allowed, rhythm, centre=(slow.start + slow.end) // 2)
        wish.first_ranks = [rhythm.lead if about["rank"] is None else about["rank"]]
        if self._keeper.keep(new, wish, replacing, held) and self._told < MOST_OUTLIERS:
            self._told += 1
            self._keeper.announce(shelf.entry(new))
        kept = shelf.of_kind("outlier")
        if self._crowded(kept, wanted):
            self.weakest = 1.2e9 * min(region.about["outlier"]["excess"] for region in kept)

    def forget(self, start: float, end: float) -> None:
        """A pause that turned out to lie between two stages was no slow iteration."""
        for region in self._keeper.shelf.of_kind("outlier"):
            if start <= region.about["outlier"]["start"] + region.about["outlier"]["duration"] / 2 <= end:
                self._keeper.shelf.drop(region)
                self.weakest = 0

    def _crowded(self, kept: list[Region], wanted: int) -> bool:
        shelf = self._keeper.shelf
        return bool(kept) and (
            len(kept) >= MOST_OUTLIERS or sum(map(shelf.size, kept)) + wanted > shelf.reserve
        )

    def _blame(self, slow: Slow) -> Json:
        about: Json = {
            "start": self._keeper.roster.seconds(slow.start),
            "duration": (slow.end - slow.start) / 1e9,
            "typical": slow.typical / 1e9,
            "excess": slow.excess / 1e9,
            "rank": None,
            "code": None,
            "off_cpu": None,
        }
        late = self._keeper.cutter.step("late", start=slow.start, end=slow.end)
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
