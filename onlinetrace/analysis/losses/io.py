"""Ranks read or write files, and others wait for them."""

from collections import defaultdict

from onlinetrace.analysis.cause import Cause
from onlinetrace.analysis.ledger import WAITING, Entry, time_of
from onlinetrace.analysis.places import Spot
from onlinetrace.model.detail import Pair
from onlinetrace.model.findings import Evidence

_SAME_COUNT = 0.2  # the first and last times of something that recurs may not be counted with it


class FileAccess(Cause):
    after = ("service",)

    def claim(self) -> None:
        """Waiting for a burst is waiting for I/O as far as the slowest rank's I/O explains it, or the burst is I/O."""
        waits = defaultdict[Pair | None, list[Entry]](list)
        for entry in self.ledger.of(*WAITING):
            if entry.call:
                waits[entry.burst].append(entry)
        for pair, io in self.books.totals.io.items():
            for_blocked = [entry for entry in waits[pair] if entry.column == "blocked"]
            for_running = [entry for entry in waits[pair] if entry.column != "blocked"]
            excess_left = io.excess - io.of_blocked * time_of(for_blocked)
            of_running = min(max(excess_left / max(time_of(for_running), 1e-9), io.of_burst), 1)
            for entries, part in (for_blocked, io.of_blocked), (for_running, of_running):
                for entry in entries:
                    self.ledger.move(entry, self.name, "io", part)

    def spot_of(self, entry: Entry) -> Spot:
        """MPI-IO is where its calls are."""
        return entry.burst or (None, entry.site)

    def add_evidence(self, evidence: Evidence) -> None:
        if series := next(iter(self.books.detail.file_series), None):
            evidence.files = series
            for recurring in reversed(self.books.measured.recurring):
                if abs(recurring.count - series.times) <= 1 + _SAME_COUNT * series.times:
                    evidence.figures["every"] = recurring.every
