"""What a change saves of the whole run: the totals say how much it touches, and the replays what that yields."""

from collections import defaultdict

from onlinetrace.analysis.books import Books
from onlinetrace.analysis.replays import Standing
from onlinetrace.model.detail import Pair
from onlinetrace.replay.changes import WhatIf

_UNEVEN = ("imbalance", "blocked", "io")  # the columns of waiting for a longer burst
_BALANCED = (*_UNEVEN, "serialisation", "off_cpu")


class Savings:
    """All figures are shares: of the run, or of the ranks' time in it."""

    def __init__(self, books: Books, change: WhatIf) -> None:
        self._totals, self._ledger, self._regions, self._change = (
            books.totals,
            books.ledger,
            books.regions,
            change,
        )
        whole, compute_time = books.totals.whole, books.measured.compute_time or 0
        held = set[Pair]().union(*(region.replayed.pairs for region in books.regions))
        unseen = [edge for edge in books.detail.edges if edge.pair not in held]
        self.unseen = min(sum(edge.burst_time + edge.call_time for edge in unseen) / whole, 1)
        self._unseen_bursts = min(sum(edge.burst_time for edge in unseen), books.totals.useful) / whole
        self._clusters = {
            cluster.id: ((cluster.previous, cluster.site), cluster.share * compute_time / whole)
            for cluster in books.measured.clusters
            if cluster.id in change.clusters
        }
        self._unclustered = sum(change.unclustered.values()) / whole
        self._held_clusters = {key for region in books.regions for key in region.replayed.study.clusters}

    def of_run(self) -> float:
        exact, shown = self._touched_in_run(), sum(map(self._touched_in_region, self._regions))
        studies = ((region.weight, region.replayed.study) for region in self._regions)
        replayed = sum(weight * (1 - study.predicted / study.time) for weight, study in studies)
        saved = replayed * (exact / shown if shown else 1) + self._outside_regions()
        # The delay that we caused shrinks with the run, so that the speed-up is the application's own.
        saved /= max(1 - self._ledger.share(self._ledger.of("onlinetrace")), 1 / 2)
        return min(saved, 1 - self._least_left())

    def _touched_in_run(self) -> float:
        """Of the code that the regions hold. A service group's work is not shared with others."""
        waits = (
            entry
            for entry in self._ledger.in_columns(*_BALANCED)
            if entry.replayed and entry.cause != "service"
        )
        return self._touched(
            self._totals.useful / self._totals.whole - self._unseen_bursts,
            sum(share for key, (_, share) in self._clusters.items() if key in self._held_clusters),
            self._ledger.share(waits),
        )

    def _touched_in_region(self, region: Standing) -> float:
        study = region.replayed.study
        clusters = sum(study.clusters[key] for key in self._change.clusters)
        waits = sum(spent.time for part, spent in study.parts.items() if part.column in _BALANCED)
        return region.weight * self._touched(study.bursts, clusters, waits) / study.rank_time

    def _touched(self, bursts: float, clusters: float, waits: float) -> float:
        """Another processor or network touches all the code, of which the bursts are the steadiest measure."""
        change = self._change
        everywhere = (
            change.compute != 1
            or change.spans != 1
            or change.latency is not None
            or change.bandwidth is not None
        )
        return bursts * everywhere + clusters + waits * change.balanced

    def _outside_regions(self) -> float:
        """Bursts that no region holds, and the waiting that only the totals show, shrink with the change."""
        change, waits = self._change, defaultdict[Pair | None, float](float)
        for entry in self._ledger.in_columns(*_UNEVEN):
            is_mpi_io = entry.column == "io" and not entry.burst
            if entry.call and not (entry.replayed or is_mpi_io or entry.cause == "service"):
                waits[entry.burst] += entry.time / self._ledger.whole
        before = left = self._unseen_bursts + sum(waits.values())
        if change.balanced:
            left = self._unseen_bursts
            waits.clear()
        for key, (pair, share) in self._clusters.items():
            if key not in self._held_clusters:
                waited = min(waits[pair], share * (self._totals.ranks - 1))
                waits[pair] -= waited
                left -= (share + waited) * (1 - 1 / change.clusters[key])
        return before - (left - self._unclustered) / change.compute

    def _least_left(self) -> float:
        """No run is shorter than its mean rank's work, nor, unless that is balanced, than its slowest rank's."""
        change, load = self._change, self._totals.load
        removed = [share * (1 - 1 / change.clusters[key]) for key, (_, share) in self._clusters.items()]
        removed.append(self._unclustered)
        mean = load.mean / load.elapsed - sum(removed)
        slowest = load.max / load.elapsed - self._totals.ranks * sum(max(share, 0) for share in removed)
        return float(max(mean, slowest * (not change.balanced), 0) / change.compute / max(change.spans, 1))
