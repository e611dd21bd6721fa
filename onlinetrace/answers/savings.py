"""What a change saves of the whole run: the totals say how much it touches, and the replays what that yields."""

from collections import defaultdict

from onlinetrace.answers.accounts import Accounts
from onlinetrace.answers.regions import Standing
from onlinetrace.answers.totals import Totals, pair_of
from onlinetrace.replay.changes import WhatIf
from onlinetrace.replay.losses import Loss, Pair
from onlinetrace.store.folder import RunFolder

_UNEVEN: tuple[Loss, ...] = ("imbalance", "serial", "blocked", "io")  # waiting for a longer burst
_BALANCED: tuple[Loss, ...] = (*_UNEVEN, "serialisation", "off_cpu")


class Savings:
    """All figures are shares: of the run, or of the ranks' time in it."""

    def __init__(
        self, folder: RunFolder, totals: Totals, accounts: Accounts, standing: list[Standing], change: WhatIf
    ) -> None:
        self._totals, self._accounts, self._standing, self._change = totals, accounts, standing, change
        held = set[Pair]().union(*(each.replayed.pairs for each in standing))
        unseen = [edge for edge in folder.detail["edges"] if pair_of(edge) not in held]
        self.unseen = min(sum(edge["burst_time"] + edge["call_time"] for edge in unseen) / totals.whole, 1)
        self._unseen_bursts = min(sum(edge["burst_time"] for edge in unseen), totals.useful) / totals.whole
        self._clusters = {
            cluster["id"]: (pair_of(cluster), cluster["share"] * folder.report["compute_time"] / totals.whole)
            for cluster in folder.report["clusters"]
            if cluster["id"] in change.clusters
        }
        self._unclustered = sum(change.unclustered.values()) / totals.whole
        self._held_clusters = {key for each in standing for key in each.replayed.study.clusters}

    def of_run(self) -> float:
        exact, shown = self._touched_in_run(), sum(map(self._touched_in_region, self._standing))
        replayed = sum(
            weight * (1 - found.study.predicted / found.study.time) for _, found, weight in self._standing
        )
        saved = replayed * (exact / shown if shown else 1) + self._outside_regions()
        # The delay that we caused shrinks with the run, so that the speed-up is the application's own.
        saved /= max(1 - self._accounts.share(self._accounts.of("onlinetrace")), 1 / 2)
        return min(saved, 1 - self._least_left())

    def _touched_in_run(self) -> float:
        """Of the code that the regions hold."""
        accounts = self._accounts
        waits = [entry for entry in accounts.of(*_BALANCED) if entry.replayed]
        return self._touched(
            self._totals.useful / accounts.whole - self._unseen_bursts,
            sum(share for key, (_, share) in self._clusters.items() if key in self._held_clusters),
            accounts.share(waits),
        )

    def _touched_in_region(self, standing: Standing) -> float:
        study = standing.replayed.study
        clusters = sum(study.clusters[key] for key in self._change.clusters)
        waits = sum(spent.time for part, spent in study.parts.items() if part.loss in _BALANCED)
        return standing.weight * self._touched(study.bursts, clusters, waits) / study.rank_time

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
        accounts, change = self._accounts, self._change
        waits = defaultdict[Pair | None, float](float)
        for entry in accounts.of(*_UNEVEN):
            if entry.part.call and not entry.replayed and (entry.part.burst or entry.part.loss != "io"):
                waits[entry.part.burst] += entry.spent.time / accounts.whole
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
        mean = load["mean"] / load["elapsed"] - sum(removed)
        slowest = load["max"] / load["elapsed"] - self._totals.ranks * sum(max(each, 0) for each in removed)
        return float(max(mean, slowest * (not change.balanced), 0) / change.compute / max(change.spans, 1))
