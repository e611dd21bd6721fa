"""Another process keeps ranks off their cores, and others wait for them."""

from onlinetrace.analysis.cause import Cause
from onlinetrace.model.findings import Evidence
from onlinetrace.model.notices import RankList


class OffCpu(Cause):
    def gain(self, share: float) -> float:
        return self.gain_by_replay(share)

    def add_evidence(self, evidence: Evidence) -> None:
        worst = self.books.totals.load.most_off_cpu
        evidence.late = None
        if worst and self.books.totals.ranks > 1 and worst.slept < worst.share / 2:
            evidence.late = RankList.of([worst.rank])
