"""Ranks are kept off their cores, and others wait for them."""

from onlinetrace.analysis.cause import Cause
from onlinetrace.model.findings import Evidence
from onlinetrace.model.notices import RankList


class OffCpu(Cause):
    def claim(self) -> None:
        """Ranks that share cores give them up inside MPI, where a replay sees only a slow transfer."""
        if (placement := self.books.measured.placement) and placement.shared_cores:
            for entry in self.ledger.of("transfer"):
                self.ledger.move(entry, self.name, "off_cpu")

    def gain(self, share: float) -> float:
        return self.gain_by_replay(share)

    def add_evidence(self, evidence: Evidence) -> None:
        worst = self.books.totals.load.most_off_cpu
        evidence.late = None
        if worst and self.books.totals.ranks > 1 and worst.slept < worst.share / 2:
            evidence.late = RankList.of([worst.rank])
