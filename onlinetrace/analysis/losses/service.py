"""Ranks wait for a group that serves them. That is imbalance between groups."""

from onlinetrace.analysis.cause import Cause
from onlinetrace.analysis.ledger import WAITING, Entry, time_of
from onlinetrace.model.findings import Evidence
from onlinetrace.model.notices import RankList


class LateService(Cause):
    kind = "imbalance"
    is_computing = True

    def claim(self) -> None:
        """Ranks with less to do than those that serve them wait for as long, wherever that may be."""
        totals = self.books.totals
        if not (service := totals.service):
            return
        for entry in self.ledger.of(*WAITING):
            if entry.call and service.is_awaited(entry.late_ranks, entry.burst):
                self.ledger.move(entry, self.name, "imbalance")
        not_shown = totals.ranks * (service.useful - totals.load.max) - time_of(self.entries)
        late = {service.slowest}
        self.ledger.take_from_calls(
            Entry("imbalance", not_shown, burst=service.burst, late_ranks=late, cause=self.name)
        )

    def add_evidence(self, evidence: Evidence) -> None:
        if service := self.books.totals.service:
            evidence.late = evidence.late or RankList.of(service.ranks)
