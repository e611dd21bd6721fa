"""Cuts a region and shelves it. The policies for each kind of region are built on this."""

from collections.abc import Callable
from dataclasses import dataclass

from onlinetrace.analyses.regions.cutter import Cutter, Wish
from onlinetrace.analyses.regions.shelf import SMALLEST_REGION, Region, Shelf
from onlinetrace.analyses.rhythm import Rhythm
from onlinetrace.analyses.roster import Roster
from onlinetrace.store.layout import Json
from onlinetrace.structure.stages import Stage

MOST_REQUESTED = 16
_LAST_MOMENTS = 3e9


@dataclass
class Keeper:
    shelf: Shelf
    cutter: Cutter
    roster: Roster
    announce: Callable[[Json], None]  # is given the entry of each region that the user should hear of
    slowest: int = 0  # the rank to keep when not all fit

    def keep(self, new: Region, wish: Wish, replacing: list[Region], held: Json | None = None) -> bool:
        try:
            if wish.at_most < SMALLEST_REGION:
                return False
            held = held or self.cutter.hold(wish.start, wish.end, wish.rhythm, thorough=wish.thorough)
            draft = self.cutter.cut(wish, held) if held else None
            return draft is not None and self.shelf.put(new, draft, replacing)
        finally:
            self.cutter.step("drop")

    def moment(self, kind: str, now: int, stage: Stage | None, rhythm: Rhythm | None) -> bool:
        """Keeps what happened last: a `requested` region in whole iterations, or the `final` one to its very end."""
        shelf = self.shelf
        new = Region(kind, stage.behaviour if stage else None, period=rhythm.period if rhythm else None)
        kept = shelf.of_kind(kind)
        allowed = max(shelf.reserve, 2 * SMALLEST_REGION)
        replacing = kept
        if kind == "requested":
            allowed = max(allowed, shelf.pool // 5)
            crowded = len(kept) >= MOST_REQUESTED or sum(map(shelf.size, kept)) > allowed
            replacing = kept[: int(crowded)]
        held = self.cutter.hold(self.roster.zero or 0, now, rhythm)
        end = min(held["last"] + 1, now) if held else now
        start = max(end - int(max(_LAST_MOMENTS, 4 * rhythm.typical if rhythm else 0)), self.roster.zero or 0)
        available = shelf.available(new, replacing)
        wish = Wish(start, end, min(allowed, available), min(2 * allowed, available), rhythm, centre=end)
        wish.first_ranks = [self.slowest]
        if kind == "final":
            broken = self.roster.sets["aborted"] or self.roster.sets["died"]
            wish.rhythm, wish.first_ranks = None, [max((broken & -broken).bit_length() - 1, 0)]
        if not self.keep(new, wish, replacing, held):
            return False
        if kind == "requested" or not kept:
            self.announce(shelf.entry(new))
        return True
