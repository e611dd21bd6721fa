"""One rank works while the others wait. That is the extreme of imbalance, as it is in the efficiency."""

from collections import defaultdict

from onlinetrace.analysis.ledger import Entry, time_of
from onlinetrace.analysis.sharing_out import SharedOut
from onlinetrace.model.detail import Pair
from onlinetrace.model.findings import Evidence
from onlinetrace.replay.serial import is_one_ranks, works_alone


class Serial(SharedOut):
    after = ("io", "input")

    def claim(self) -> None:
        """Ranks that work alone by turns stay serialised."""
        alone = self._rank_alone_in()
        turns = defaultdict[int | None, float](float)
        for entry in self.ledger.of("serialisation"):
            turns[alone.get(entry.burst)] += entry.time
        all_turns = sum(turns.values())
        for entry in self.ledger.of("imbalance", "serialisation"):
            rank = alone.get(entry.burst)
            if rank is not None and (entry.column == "imbalance" or is_one_ranks(turns[rank], all_turns)):
                self.ledger.move(entry, self.name, "imbalance")

    def mended(self) -> list[Entry]:
        return self.at_first_place()

    def add_evidence(self, evidence: Evidence) -> None:
        totals = self.books.totals
        evidence.figures["alone"] = time_of(self.mended()) / max(totals.ranks - 1, 1) / totals.load.elapsed

    def _rank_alone_in(self) -> dict[Pair | None, int]:
        """By burst, the rank that works there while all the others wait."""
        totals, others = self.books.totals, self.books.totals.ranks - 1
        waited = defaultdict[Pair | None, float](float)
        for entry in self.ledger.of("imbalance", "serialisation"):
            waited[entry.burst] += entry.time
        # Blame that is passed on can return to the rank itself, so only the others' time outside bursts counts.
        others_idle = others * totals.load.elapsed - (totals.useful - totals.load.max)
        alone: dict[Pair | None, int] = {}
        for pair, edge in totals.edge_loads.items():
            # They also wait while that rank is kept off its core, which is another loss.
            waiting = min(waited[pair] + others * edge.slowest.preempted, others_idle)
            work = edge.slowest.burst_time
            if others and works_alone(work, (edge.burst_time - work) / others, waiting / others):
                alone[pair] = edge.slowest.rank
        return alone
