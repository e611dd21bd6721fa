"""Ranks wait for others that have more work."""

from onlinetrace.analysis.cause import Cause
from onlinetrace.analysis.ledger import Entry


class Imbalance(Cause):
    is_computing = True

    def mended(self) -> list[Entry]:
        """Taking work from the ranks that are late at one place relieves them everywhere."""
        late = set[int]().union(*(entry.late_ranks for entry in self.at_first_place()))
        return [entry for entry in self.entries if entry.late_ranks & late or not (late and entry.late_ranks)]
