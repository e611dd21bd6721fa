"""Ranks sleep, or wait for a lock, and others wait for them."""

from onlinetrace.analysis.cause import Cause
from onlinetrace.analysis.ledger import Entry

# Children that compute for this part of the blocked time explain all of it. They also read, and wait for a core.
_BUSY_CHILDREN = 0.5


class Blocked(Cause):
    def mended(self) -> list[Entry]:
        return self.at_first_place()

    def gain(self, share: float) -> float:
        """A host with devices is mostly blocked in waiting for them, as it should be."""
        return 0 if self.books.devices else self.gain_by_replay(share) * (1 - self._part_for_children())

    def _part_for_children(self) -> float:
        """A rank that waits while its child processes compute loses nothing."""
        cores, blocked = self.books.measured.cores, self.books.totals.blocked
        part = (cores.children_cpu_time or 0) / blocked if cores and blocked else 0
        return 1 if part >= _BUSY_CHILDREN else part
