"""Training steps wait for their batches. That is one cause, whether the loader computes, reads or sleeps."""

from collections import defaultdict

from onlinetrace.analysis.cause import Cause
from onlinetrace.analysis.ledger import Entry, time_of
from onlinetrace.analysis.places import Spot
from onlinetrace.analysis.training import straggler
from onlinetrace.model.detail import Pair
from onlinetrace.model.findings import Evidence

_INPUT_BEGINS = "torch_input"  # the call before a loader's burst


class Input(Cause):
    after = ("io",)
    least_yield = 0.7  # handing batches over takes time too

    def claim(self) -> None:
        """All of the loader's bursts, and the waiting for them."""
        sites = self.books.sites
        loading = {
            edge.pair: edge for edge in self.books.detail.edges if sites.call(edge.previous) == _INPUT_BEGINS
        }
        entered = defaultdict[Pair | None, float](float)
        for entry in [entry for entry in self.ledger.entries if entry.burst in loading]:
            entered[entry.burst] += 0 if entry.call else entry.time
            self.ledger.move(entry, self.name, entry.column)
        for pair, edge in loading.items():
            self.ledger.take(Entry("compute", edge.burst_time - entered[pair], burst=pair, cause=self.name))

    def spot_of(self, entry: Entry) -> Spot | None:
        return entry.burst and (None, entry.burst[0])

    def add_evidence(self, evidence: Evidence) -> None:
        in_bursts = [entry for entry in self.entries if not entry.call]
        by_column = {
            column: [entry for entry in in_bursts if entry.column == column]
            for column in ("compute", "io", "blocked")
        }
        evidence.case = max(("io", "blocked"), key=lambda column: time_of(by_column[column]))
        if time_of(by_column["compute"]) > time_of(in_bursts) / 2:
            evidence.case = "compute"
            evidence.function, evidence.function_part = self.books.sampled.cause_of(by_column["compute"])
        if cores := self.books.measured.cores:
            evidence.figures["free_cores"] = cores.given - cores.threads
        evidence.straggler = straggler(self.books.measured, ("input",))
