"""The policy of --full: every event, until the budget is spent."""

from onlinetrace.online.regions.collector import RegionCollector
from onlinetrace.online.regions.store import KeptRegion
from onlinetrace.store.layout import FOLDER_BYTES
from onlinetrace.store.trace_budget import TraceBudget, price


class FullTrace:
    def __init__(self, collector: RegionCollector, budget: TraceBudget) -> None:
        self.ended: float | None = None
        self.has_spent_budget = False
        self.gaps = 0
        self.lacking = 0  # the ranks whose latest events are not in it yet
        self._collector, self._budget = collector, budget

    def extend(self, now: int) -> int:
        """Adds all new events to the trace, and returns `lacking`. A gap starts a new region."""
        if self.ended is None:
            try:
                self.lacking = self._collector.rank_table.everyone & ~self._extend(now)
            finally:
                self._collector.cutter.drop()
        return self.lacking

    def _extend(self, now: int) -> int:
        """Returns the ranks that have nothing more to write."""
        cutter, store = self._collector.cutter, self._collector.store
        held = cutter.hold(0, now, unwritten=True)
        if not held:
            return cutter.present
        regions = store.of_kind("full")
        self.gaps += held["whole_from"] is not None
        region = regions[-1] if regions and held["whole_from"] is None else KeptRegion("full")
        allowed = self._budget.limit - self._budget.used - FOLDER_BYTES * (region not in regions)
        draft = cutter.everything(held, allowed)
        if not draft:
            return cutter.present
        while draft.chunks and price(draft.chunks) > allowed:
            draft.chunks.pop()
            draft.whole = False
        if draft.chunks:
            store.write(region, draft)
        self.has_spent_budget = not draft.whole
        if not draft.whole or store.write_error:
            self.ended = max((store.entry(region).end for region in store.of_kind("full")), default=0.0)
        if not regions and region in store.regions:
            self._collector.announce(store.entry(region))
        return cutter.present
