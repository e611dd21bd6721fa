"""Ranks sleep, or wait for a lock, and others wait for them."""

from onlinetrace.analysis.cause import Cause


class Blocked(Cause):
    def gain(self, share: float) -> float:
        """A host with devices is mostly blocked in waiting for them, as it should be."""
        return 0 if self.books.devices else self.gain_by_replay(share)
