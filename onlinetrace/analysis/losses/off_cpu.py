"""Another process keeps ranks off their cores, and others wait for them."""

from onlinetrace.analysis.cause import Cause
from onlinetrace.model.findings import Evidence
from onlinetrace.model.notices import RankList


class OffCpu(Cause):
    def gain(self, share: float) -> float:
        return self.gain_by_replay(share)

    def gain_range(self, gain: float) -> tuple[float, float]:
        """Not all that a lost core costs inside calls is known to be that. The rest looks like transfer, or nothing."""
        hidden = self.ledger.share(self.ledger.of("transfer")) + self.ledger.unexplained / self.ledger.whole
        return super().gain_range(gain)[0], super().gain_range(gain + min(hidden, gain))[1]

    def add_evidence(self, evidence: Evidence) -> None:
        worst = self.books.totals.load.most_off_cpu
        evidence.late = None
        if worst and self.books.totals.ranks > 1 and worst.slept < worst.share / 2:
            evidence.late = RankList.of([worst.rank])
