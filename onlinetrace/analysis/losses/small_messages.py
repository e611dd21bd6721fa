"""A loop makes a call for each few bytes, and pays the fixed cost of a message or a collective each time."""

from collections import defaultdict
from functools import cached_property

from onlinetrace.analysis.cause import Cause
from onlinetrace.analysis.ledger import Entry
from onlinetrace.analysis.places import Spot, main_call
from onlinetrace.model.calls import call_info
from onlinetrace.model.detail import Edge, Pair
from onlinetrace.model.findings import Evidence
from onlinetrace.model.work import Cluster

_SMALL = 1000  # bytes; a network moves so many in less than its latency
_MANY = 1000  # calls of a rank
_IN_A_ROW = 20  # calls for each run of the main burst; a halo has fewer neighbours
_NO_WORK = 10e-6  # seconds between two calls
_SENDING = ("send", "exchange", "collective", "one_sided")


class SmallMessages(Cause):
    kind = "transfer"

    def claim(self) -> None:
        """The calls, the loop around them, and the waiting for that loop. Waiting for real work stays what it is."""
        if not self._edges:
            return
        ledger, totals = self.ledger, self.books.totals
        for entry in ledger.of("transfer", "imbalance", "serialisation"):
            is_for_loop = entry.burst in self._edges and not entry.cluster
            if entry.call in self._edges and (entry.column == "transfer" or is_for_loop):
                ledger.move(entry, self.name, "transfer")
        all_calls = max(sum(totals.call_counts.values()), 1)
        for pair, edge in self._edges.items():
            ledger.take(Entry("transfer", ledger.calls[pair], pair, site=edge.site, cause=self.name))
            between = self._between(edge) - totals.recorder_time * edge.count / all_calls
            ledger.take(Entry("compute", between, burst=pair, site=edge.site, cause=self.name))

    def spot_of(self, entry: Entry) -> Spot:
        return None, entry.site

    def add_evidence(self, evidence: Evidence) -> None:
        sending = self._sending(list(self._edges.values()))
        evidence.waits_in = main_call(((edge.site, edge.count) for edge in sending), self.books.sites)
        evidence.case = (
            "collectives" if call_info(evidence.waits_in.call).role == "collective" else "messages"
        )
        sampled = self.books.sampled
        evidence.function, evidence.function_part = sampled.caller_of(evidence.waits_in.call)

    def calls(self) -> tuple[int, float]:
        sending = self._sending(list(self._edges.values()))
        count = sum(edge.count for edge in sending)
        return count, sum(edge.bytes for edge in sending) / count

    @cached_property
    def _edges(self) -> dict[Pair, Edge]:
        """Those of such loops, with the receives and waits that go with the sends."""
        edges = [
            edge for edge in self.books.detail.edges if self.books.totals.call_of(edge.pair) == edge.pair
        ]
        in_loops = {edge.pair: edge for edge in edges if self._between(edge) <= _NO_WORK * edge.count}
        working = (
            edge
            for edge in self.books.detail.edges
            if edge.pair not in in_loops and edge.pair not in self.books.once_only
        )
        steps = max(working, key=lambda edge: edge.burst_time, default=None)
        least = max(_MANY * self.books.totals.ranks, _IN_A_ROW * steps.count if steps else 0)
        frequent = [edge for edge in in_loops.values() if edge.count >= least]
        sending = self._sending(frequent)
        if not sending or sum(edge.bytes for edge in sending) > _SMALL * sum(edge.count for edge in sending):
            return {}
        return {edge.pair: edge for edge in frequent}

    @cached_property
    def _clusters(self) -> dict[Pair, list[Cluster]]:
        clusters = defaultdict[Pair, list[Cluster]](list)
        for cluster in self.books.measured.clusters:
            clusters[cluster.previous, cluster.site].append(cluster)
        return clusters

    def _between(self, edge: Edge) -> float:
        """Its bursts' time, without that of the long ones, which are in clusters."""
        rare = (cluster for cluster in self._clusters[edge.pair] if _IN_A_ROW * cluster.count <= edge.count)
        return edge.burst_time - sum(cluster.count * cluster.mean_duration for cluster in rare)

    def _sending(self, edges: list[Edge]) -> list[Edge]:
        return [edge for edge in edges if call_info(self.books.sites.call(edge.site)).role in _SENDING]
