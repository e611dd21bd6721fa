"""The threads of a rank's team are idle while the rank computes."""

from functools import cached_property

from onlinetrace.analysis.cause import Cause
from onlinetrace.analysis.functions import name_of
from onlinetrace.analysis.ledger import Entry, time_of
from onlinetrace.analysis.losses.jitter import MOST_BY_CHANCE
from onlinetrace.model.findings import Evidence, Place
from onlinetrace.model.work import FunctionName, ParallelRegion


class IdleThreads(Cause):
    after = ("input",)

    def claim(self) -> None:
        if threads := self.books.totals.threads:
            outside_calls = threads.useful + threads.serial + threads.imbalance + threads.runtime
            idle = self.books.totals.useful * sum(self._idle.values()) / outside_calls
            # Threads that take turns on a core are idle by turns too.
            crowded = self.ledger.share(self.ledger.of("oversubscribed"))
            self.ledger.take(Entry("threads", idle - crowded * self.ledger.whole))

    def gain(self, share: float) -> float:
        """Where devices do the work, a host's threads are meant to wait."""
        return 0 if self.books.devices else share * self._named[2]

    def gain_range(self, gain: float) -> tuple[float, float]:
        """Threads have jitter like ranks. We do not know whether it is always the same one that is late."""
        (reason, region, _), (low, high) = self._named, super().gain_range(gain)
        may_be_chance = region and reason == "imbalance" and region.imbalance < MOST_BY_CHANCE * region.useful
        return 0 if may_be_chance else low, high

    def places(self) -> list[Place]:
        scale = self.ledger.share(self.entries) / sum(self._idle.values())
        return [
            Place(region.code, scale * sum(idle.values()))
            for region, idle in self._at_regions
            if any(idle.values())
        ]

    def add_evidence(self, evidence: Evidence) -> None:
        evidence.figures = {reason: time / sum(self._idle.values()) for reason, time in self._idle.items()}
        evidence.case, region, evidence.mended_part = self._named
        if region and region.function:
            evidence.function = FunctionName(name=region.function, module=region.module)
        if evidence.case in ("serial", "at_the_end"):
            largest = max(self.books.sampled.functions, key=lambda function: function.serial, default=None)
            evidence.function = (
                name_of(largest) if largest and largest.serial and largest.says_where else None
            )

    @cached_property
    def _named(self) -> tuple[str, ParallelRegion | None, float]:
        """The largest reason at the region where most threads are idle, that region, and their part of it all."""
        after_the_last = self._idle["serial"] - sum(
            idle["serial"] + idle["unused"] for _, idle in self._at_regions
        )
        all_idle = sum(self._idle.values())
        for region, idle in self._at_regions[:1]:
            if sum(idle.values()) > after_the_last:
                reason = max(idle, key=idle.__getitem__)
                return reason, region, idle[reason] / all_idle
        return "at_the_end", None, after_the_last / all_idle

    @cached_property
    def _idle(self) -> dict[str, float]:
        """By reason, in seconds of a thread. While a rank loads, reads or sleeps, its team is that loss's already."""
        threads = self.books.totals.threads
        assert threads
        claimed = time_of(entry for entry in self.ledger.of("io", "blocked", "input") if not entry.call)
        serial = max(threads.serial - claimed * (self.books.cores_per_rank - 1), 0)
        return {"serial": serial, "imbalance": threads.imbalance, "runtime": threads.runtime}

    @cached_property
    def _at_regions(self) -> list[tuple[ParallelRegion, dict[str, float]]]:
        """The same at each region, largest first. Its `unused` threads are told from the serial code before it."""
        threads = self.books.totals.threads
        assert threads
        unclaimed = self._idle["serial"] / threads.serial if threads.serial else 0
        regions = []
        for region in threads.regions:
            outside = {"unused": unclaimed * region.unused, "serial": unclaimed * region.serial}
            regions.append((region, {"imbalance": region.imbalance, "runtime": region.runtime} | outside))
        return sorted(regions, key=lambda pair: -sum(pair[1].values()))
