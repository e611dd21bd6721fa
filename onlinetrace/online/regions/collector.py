"""Cuts a region and stores it. The policies for each kind of region are built on this."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from onlinetrace.model.regions import Region, RegionKind
from onlinetrace.online.rank_table import RankTable
from onlinetrace.online.regions.cutter import Cutter, Draft, RegionRequest
from onlinetrace.online.regions.messages import Held
from onlinetrace.online.regions.store import SMALLEST_REGION, KeptRegion, RegionStore
from onlinetrace.online.stages.tracker import IterationTracker
from onlinetrace.structure.stages import TrackedStage

MOST_REQUESTED = 16
_LAST_MOMENTS = 3e9  # nanoseconds that a requested or final region reaches back, at least


@dataclass
class RegionCollector:
    store: RegionStore
    cutter: Cutter
    rank_table: RankTable
    announce: Callable[[Region], None]  # is given the entry of each region that the user should hear of
    slowest: int = 0  # the rank to keep when not all fit

    def keep(
        self, new: KeptRegion, request: RegionRequest, replacing: list[KeptRegion], held: Held | None = None
    ) -> bool:
        try:
            if request.at_most < SMALLEST_REGION:
                return False
            held = held or self.cutter.hold(
                request.start, request.end, request.tracker, thorough=request.thorough
            )
            draft = self.cutter.cut(request, held) if held else None
            if held and draft and request.tracker and self._misses(draft, request):
                # The last iteration of a loop has no boundary after it.
                draft = self.cutter.cut(replace(request, tracker=None), held)
            return draft is not None and self.store.put(new, draft, replacing)
        finally:
            self.cutter.drop()

    def moment(
        self, kind: RegionKind, now: int, stage: TrackedStage | None, tracker: IterationTracker | None
    ) -> bool:
        """Keeps what happened last: a `requested` region in whole iterations, or the `final` one to its very end."""
        store = self.store
        new = KeptRegion(kind, stage.band if stage else None, period=tracker.period if tracker else None)
        kept = store.of_kind(kind)
        allowed = max(store.reserve, 2 * SMALLEST_REGION)
        replacing = kept
        if kind == "requested":
            allowed = max(allowed, store.pool // 5)
            crowded = len(kept) >= MOST_REQUESTED or sum(map(store.size, kept)) > allowed
            replacing = kept[: int(crowded)]
        held = self.cutter.hold(self.rank_table.zero or 0, now, tracker)
        end = min(held["last"] + 1, now) if held else now
        start = max(
            end - int(max(_LAST_MOMENTS, 4 * tracker.typical if tracker else 0)), self.rank_table.zero or 0
        )
        available = store.available(new, replacing)
        request = RegionRequest(
            start, end, min(allowed, available), min(2 * allowed, available), tracker, centre=end
        )
        request.first_ranks = [self.slowest]
        if kind == "final":
            broken = self.rank_table.sets["aborted"] or self.rank_table.sets["died"]
            request.tracker, request.first_ranks = None, [max((broken & -broken).bit_length() - 1, 0)]
        if not self.keep(new, request, replacing, held):
            return False
        if kind == "requested" or not kept:
            self.announce(store.entry(new))
        return True

    def _misses(self, draft: Draft, request: RegionRequest) -> bool:
        """Whether it ends before the moment that it should have grown from."""
        end = max((chunk.end or 0 for chunk in draft.chunks), default=0)
        return request.holds_centre and end + (self.rank_table.zero or 0) < request.centre
