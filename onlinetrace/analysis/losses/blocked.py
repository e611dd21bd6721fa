"""Ranks sleep, or wait for a lock, and others wait for them."""

from onlinetrace.analysis.cause import Cause
from onlinetrace.analysis.ledger import Entry
from onlinetrace.model.findings import Evidence
from onlinetrace.model.work import FunctionName

# Children that compute for this part of the blocked time explain all of it. They also read, and wait for a core.
_BUSY_CHILDREN = 0.5


class Blocked(Cause):
    def mended(self) -> list[Entry]:
        """A rank that waits at one site may come there, or go on, by several ways."""
        bursts = [entry.burst for entry in self.at_first_place() if entry.burst]
        sites = {site for burst in bursts for site in burst}
        return [entry for entry in self.entries if not bursts or (entry.burst and sites & {*entry.burst})]

    def add_evidence(self, evidence: Evidence) -> None:
        """A sleeping thread is not sampled. But the calls on both sides of it may be in one function."""
        for burst in {entry.burst for entry in self.at_first_place() if entry.burst}:
            before, after = (self.books.sites[site] for site in burst)
            if before.function and before.function == after.function:
                evidence.function = FunctionName(name=before.function, file=before.file, line=before.line)
                evidence.function_part = 1

    def gain(self, share: float) -> float:
        """A host with devices is mostly blocked in waiting for them, as it should be."""
        return 0 if self.books.devices else self.gain_by_replay(share) * (1 - self._part_for_children())

    def _part_for_children(self) -> float:
        """A rank that waits while its child processes compute loses nothing."""
        cores, blocked = self.books.measured.cores, self.books.totals.blocked
        part = (cores.children_cpu_time or 0) / blocked if cores and blocked else 0
        return 1 if part >= _BUSY_CHILDREN else part
