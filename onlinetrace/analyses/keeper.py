"""Decides when to keep a region, of which kind, and when to replace it."""

from collections.abc import Callable
from dataclasses import dataclass

from onlinetrace.analyses.cutter import Cutter, Wish
from onlinetrace.analyses.rhythm import Rhythm, Slow
from onlinetrace.analyses.roster import Roster, Sites
from onlinetrace.analyses.shelf import SMALLEST_REGION, Region, Shelf
from onlinetrace.store.layout import FOLDER_BYTES, Json
from onlinetrace.store.ledger import Ledger, price
from onlinetrace.structure.stages import Behaviour, Stage

GOOD_ERROR = 0.005  # a region this close is not worth improving while its stage goes on
BEST_ERROR = 0.002  # nor this close when it ends
MOST_OUTLIERS = 3
MOST_REQUESTED = 16
_CLEARLY_BETTER = 0.75
_LAST_MOMENTS = 3e9
_BLAME = 0.25  # of an outlier's excess, for a place to be named
_OUR_START = 4.0  # seconds


@dataclass
class _Effort:
    next_try: int = 0
    first_kept: float | None = None
    rhythm: Rhythm | None = None  # at the last try


class Keeper:
    """`announce` is given the entry of each region that the user should hear of."""

    def __init__(
        self,
        ledger: Ledger,
        shelf: Shelf,
        cutter: Cutter,
        roster: Roster,
        sites: Sites,
        announce: Callable[[Json], None],
    ) -> None:
        self.slowest = 0  # the rank to keep when not all fit
        self.full_ended: float | None = None
        self.full_gaps = 0
        self.lost_outliers = 0
        self.weakest_outlier = 0.0
        self._ledger, self._shelf, self._cutter = ledger, shelf, cutter
        self._roster, self._sites, self._announce = roster, sites, announce
        self._efforts: dict[Behaviour | None, _Effort] = {}
        self._outliers_told = 0

    def representative(self, behaviour: Behaviour | None) -> Region | None:
        return next(
            (region for region in self._shelf.of_kind("representative") if region.behaviour is behaviour),
            None,
        )

    def is_due(self, behaviour: Behaviour | None, now: int, closing: bool) -> bool:
        """Tries get rarer as a stage grows old, so that their cost does not grow with the run."""
        old = self.representative(behaviour)
        error = self._shelf.error(old) if old else None
        if old and behaviour and self._is_disturbed(old) and self._roster.seconds(now) > 2 * _OUR_START:
            error = None
        if error is not None and error <= (BEST_ERROR if closing else GOOD_ERROR):
            return False
        return closing or now >= self._efforts.get(behaviour, _Effort()).next_try

    def represent(self, stage: Stage | None, start: int, end: int, rhythm: Rhythm | None, now: int) -> None:
        """Keeps the best stretch at hand if it is clearly better. With no stage, it is provisional."""
        shelf, behaviour = self._shelf, stage.behaviour if stage else None
        effort = self._efforts.setdefault(behaviour, _Effort())
        old = self.representative(behaviour)
        effort.next_try = now + (max(end - start, 1_000_000_000) * 3 // 4 if old or effort.next_try else 1)
        new = Region(
            "representative",
            behaviour,
            bool(stage and not stage.needs.relaxed),
            rhythm.period if rhythm else None,
        )
        replacing = [region for region in dict.fromkeys([old, self.representative(None)]) if region]
        available = shelf.available(new, replacing)
        count = len(set(self._efforts) - {None}) or 1
        share = max(shelf.share(behaviour), 0.75 / count)
        old_error = shelf.error(old) if old else None
        # A third will do while the error is small. Trimming raises the error of regions that cannot be cut
        # again, so others are trimmed only if less than half of what is due is free.
        due = shelf.pool * (share if (old_error or 0) > 1.5 * GOOD_ERROR else min(share, 1 / 3))
        free = shelf.available(new, replacing, trimming=False)
        allowed = min(int(due), free if 2 * free >= min(due, shelf.pool / 3) else available)
        at_most = min(int(shelf.pool * max(share, 0.5)), available)
        wish = Wish(start, end, allowed, at_most, rhythm, shelf.profile(new), first_ranks=[self.slowest])
        outgrown = rhythm and old and (not old.period or old.period["seconds"] * 1e9 < rhythm.typical / 3)
        if (
            old
            and old_error is not None
            and (old.stable or not new.stable)
            and not (outgrown and effort.rhythm is not rhythm)
        ):
            wish.error_below = _CLEARLY_BETTER * old_error
            if (
                old_error <= 2 * GOOD_ERROR
                and self._is_disturbed(old)
                and self._roster.seconds(end) > 2 * _OUR_START
            ):
                wish.start = max(start, end - int((self._roster.seconds(end) - _OUR_START) * 1e9))
                wish.error_below = max(old_error, GOOD_ERROR)
        effort.rhythm = rhythm
        first = new.stable and effort.first_kept is None
        new.about["first_kept"] = self._roster.seconds(now) if first else effort.first_kept
        if self._keep(new, wish, replacing):
            effort.first_kept = new.about["first_kept"]
            if stage and (first or not old):
                self._announce(shelf.entry(new))

    def outlier(self, slow: Slow, stage: Stage, rhythm: Rhythm) -> None:
        """The worst ones win."""
        shelf = self._shelf
        kept = sorted(shelf.of_kind("outlier"), key=lambda region: region.about["outlier"]["excess"])
        if slow.excess <= self.weakest_outlier or not shelf.reserve:
            return
        neighbours = int(2.5 * slow.typical + min(slow.excess, 4 * slow.typical))
        span = slow.start - neighbours, slow.end + neighbours
        held = self._cutter.hold(*span, rhythm)
        if not held or (held["whole_from"] or 0) > slow.start:
            self.lost_outliers += 1
            self._cutter.step("drop")
            return
        about = self._blame(slow)
        new = Region("outlier", stage.behaviour, period=rhythm.period, about={"outlier": about})
        # Three iterations of every rank, if the reserve has them.
        wanted = min(
            shelf.reserve,
            max(shelf.reserve // MOST_OUTLIERS, int(2 * SMALLEST_REGION + 45 * held["rate"] * slow.typical)),
        )
        replacing: list[Region] = []
        while kept and (len(kept) >= MOST_OUTLIERS or sum(map(shelf.size, kept)) + wanted > shelf.reserve):
            if kept[0].about["outlier"]["excess"] >= about["excess"]:
                break
            replacing.append(kept.pop(0))
        allowed = min(shelf.reserve - sum(map(shelf.size, kept)), shelf.available(new, replacing))
        wish = Wish(*span, min(wanted, allowed), allowed, rhythm, centre=(slow.start + slow.end) // 2)
        wish.first_ranks = [rhythm.lead if about["rank"] is None else about["rank"]]
        if self._keep(new, wish, replacing, held) and self._outliers_told < MOST_OUTLIERS:
            self._outliers_told += 1
            self._announce(shelf.entry(new))
        kept = shelf.of_kind("outlier")
        if kept and (len(kept) >= MOST_OUTLIERS or sum(map(shelf.size, kept)) + wanted > shelf.reserve):
            self.weakest_outlier = 1.2e9 * min(region.about["outlier"]["excess"] for region in kept)

    def forget_outliers(self, start: float, end: float) -> None:
        """A pause that turned out to lie between two stages was no slow iteration."""
        for region in self._shelf.of_kind("outlier"):
            if start <= region.about["outlier"]["start"] + region.about["outlier"]["duration"] / 2 <= end:
                self._shelf.drop(region)
                self.weakest_outlier = 0

    def moment(self, kind: str, now: int, stage: Stage | None, rhythm: Rhythm | None) -> bool:
        """Keeps what happened last: a `requested` region in whole iterations, or the `final` one to its very end."""
        shelf = self._shelf
        new = Region(kind, stage.behaviour if stage else None, period=rhythm.period if rhythm else None)
        kept = shelf.of_kind(kind)
        allowed = max(shelf.reserve, 2 * SMALLEST_REGION)
        replacing = kept
        if kind == "requested":
            allowed = max(allowed, shelf.pool // 5)
            crowded = len(kept) >= MOST_REQUESTED or sum(map(shelf.size, kept)) > allowed
            replacing = kept[: int(crowded)]
        held = self._cutter.hold(self._roster.zero or 0, now, rhythm)
        end = min(held["last"] + 1, now) if held else now
        start = max(
            end - int(max(_LAST_MOMENTS, 4 * rhythm.typical if rhythm else 0)), self._roster.zero or 0
        )
        available = shelf.available(new, replacing)
        wish = Wish(start, end, min(allowed, available), min(2 * allowed, available), rhythm, centre=end)
        wish.first_ranks = [self.slowest]
        if kind == "final":
            broken = self._roster.sets["aborted"] or self._roster.sets["died"]
            wish.rhythm, wish.first_ranks = None, [max((broken & -broken).bit_length() - 1, 0)]
        if not self._keep(new, wish, replacing, held):
            return False
        if kind == "requested" or not kept:
            self._announce(shelf.entry(new))
        return True

    def everything(self, now: int) -> None:
        """With --full: adds all new events to the trace, until the budget is spent. A gap starts a new region."""
        if self.full_ended is not None:
            return
        try:
            held = self._cutter.hold(0, now, unwritten=True)
            if not held:
                return
            regions = self._shelf.of_kind("full")
            self.full_gaps += held["whole_from"] is not None
            region = regions[-1] if regions and held["whole_from"] is None else Region("full")
            allowed = self._ledger.budget - self._ledger.used - FOLDER_BYTES * (region not in regions)
            draft = self._cutter.everything(held, allowed)
            if not draft:
                return
            spent = len(draft.chunks) > 1 and draft.chunks[-1]["end"] != held["last"] - (
                self._roster.zero or 0
            )
            while draft.chunks and price(draft.chunks) > allowed:
                spent = bool(draft.chunks.pop())
            if not (draft.chunks and self._shelf.write(region, draft)) or spent:
                ends = [self._shelf.entry(region)["end"] for region in self._shelf.of_kind("full")]
                self.full_ended = max(ends, default=0.0)
            if not regions and region in self._shelf.regions:
                self._announce(self._shelf.entry(region))
        finally:
            self._cutter.step("drop")

    def _is_disturbed(self, region: Region) -> bool:
        """Where ranks fill the cores, our own start took some of their time. A later stretch is more typical."""
        return bool(self._shelf.entry(region)["start"] < _OUR_START)

    def _keep(self, new: Region, wish: Wish, replacing: list[Region], held: Json | None = None) -> bool:
        try:
            if wish.at_most < SMALLEST_REGION:
                return False
            held = held or self._cutter.hold(wish.start, wish.end, wish.rhythm)
            draft = self._cutter.cut(wish, held) if held else None
            return draft is not None and self._shelf.put(new, draft, replacing)
        finally:
            self._cutter.step("drop")

    def _blame(self, slow: Slow) -> Json:
        about: Json = {
            "start": self._roster.seconds(slow.start),
            "duration": (slow.end - slow.start) / 1e9,
            "typical": slow.typical / 1e9,
            "excess": slow.excess / 1e9,
            "rank": None,
            "code": None,
            "off_cpu": None,
        }
        late = self._cutter.step("late", start=slow.start, end=slow.end)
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
