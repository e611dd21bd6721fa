"""Calls take time beyond waiting for others' work."""

from onlinetrace.analysis.cause import Cause
from onlinetrace.analysis.ledger import Entry
from onlinetrace.analysis.places import Spot, main_call
from onlinetrace.model.findings import Evidence


class Transfer(Cause):
    after = ("small_messages",)
    least_yield = 0.4  # the data still has to move, and there may be little work to hide it behind

    def mended(self) -> list[Entry]:
        return self.at_first_place()

    def gain(self, share: float) -> float:
        return share * self.books.yield_of(self.name)

    def spot_of(self, entry: Entry) -> Spot:
        return None, entry.site

    def add_evidence(self, evidence: Evidence) -> None:
        evidence.waits_in = main_call(((entry.site, entry.time) for entry in self.mended()), self.books.sites)
