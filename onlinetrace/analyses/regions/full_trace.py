"""The policy of --full: every event, until the budget is spent."""

from onlinetrace.analyses.regions.keeper import Keeper
from onlinetrace.analyses.regions.shelf import Region
from onlinetrace.store.layout import FOLDER_BYTES
from onlinetrace.store.ledger import Ledger, price


class FullTrace:
    def __init__(self, keeper: Keeper, ledger: Ledger) -> None:
        self.ended: float | None = None
        self.gaps = 0
        self._keeper, self._ledger = keeper, ledger

    def extend(self, now: int) -> None:
        """Adds all new events to the trace. A gap starts a new region."""
        if self.ended is not None:
            return
        try:
            held = self._keeper.cutter.hold(0, now, unwritten=True)
            if not held:
                return
            regions = self._keeper.shelf.of_kind("full")
            self.gaps += held["whole_from"] is not None
            region = regions[-1] if regions and held["whole_from"] is None else Region("full")
            allowed = self._ledger.budget - self._ledger.used - FOLDER_BYTES * (region not in regions)
            draft = self._keeper.cutter.everything(held, allowed)
            if not draft:
                return
            spent = len(draft.chunks) > 1 and draft.chunks[-1]["end"] != held["last"] - (
                self._keeper.roster.zero or 0
            )
            while draft.chunks and price(draft.chunks) > allowed:
                spent = bool(draft.chunks.pop())
            if not (draft.chunks and self._keeper.shelf.write(region, draft)) or spent:
                ends = [
                    self._keeper.shelf.entry(region)["end"] for region in self._keeper.shelf.of_kind("full")
                ]
                self.ended = max(ends, default=0.0)
            if not regions and region in self._keeper.shelf.regions:
                self._keeper.announce(self._keeper.shelf.entry(region))
        finally:
            self._keeper.cutter.step("drop")
