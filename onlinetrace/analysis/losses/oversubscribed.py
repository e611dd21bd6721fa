"""More of the job's threads are ready to run than they have cores, and all else waits for those that have none."""

import math
from functools import cached_property

from onlinetrace.analysis.cause import Cause
from onlinetrace.analysis.ledger import Entry, time_of
from onlinetrace.model.findings import Evidence, Place
from onlinetrace.model.machine import Crowd
from onlinetrace.ranges import parse_ranks

# Child processes that were gone by this share of the run only disturbed its start, as another job might.
_LASTING = 2 / 3
_WORTH_FEWER = 0.1  # of the run; where fewer threads gain less, they were taking fair turns
# The mended run takes between so many times its work, since it still has to exchange and wait a little.
_QUICKEST, _LIKELY, _SLOWEST = 0.98, 1.08, 1.22
_LAUNCH = (
    0.5  # seconds before and after what we see, which are much of a run that has become ten times as quick
)


class Oversubscribed(Cause):
    after = ()

    def claim(self) -> None:
        """Threads spin or sleep while another has no core. That looks like waiting, transfer or work."""
        if not self._crowd:
            return
        ledger = self.ledger
        for entry in ledger.of("off_cpu"):
            ledger.move(entry, self.name, "off_cpu")
        lost = self._saving * ledger.whole
        waits = ledger.of("imbalance", "serialisation", "transfer", "blocked")
        part = min(max(lost - time_of(self.entries), 0) / max(time_of(waits), 1e-9), 1)
        for entry in waits:
            ledger.move(entry, self.name, "off_cpu", part)
        ledger.take_from_calls(Entry("off_cpu", lost - time_of(self.entries), cause=self.name))
        ledger.take(Entry("off_cpu", lost - time_of(self.entries), cause=self.name))

    def gain(self, share: float) -> float:
        return min(1 - _LIKELY * (1 - self._saving), share)

    def gain_range(self, gain: float) -> tuple[float, float]:
        launch, work = _LAUNCH / self.books.totals.load.elapsed, (1 - gain) / _LIKELY
        return (1 - _SLOWEST * work) / (1 + launch), 1 - _QUICKEST * work

    def places(self) -> list[Place]:
        return []

    def add_evidence(self, evidence: Evidence) -> None:
        evidence.case = self._case
        evidence.late = evidence.waiting = evidence.waits_in = None

    @cached_property
    def _crowd(self) -> Crowd | None:
        crowd = self.books.measured.crowd
        return None if crowd and crowd.children and crowd.until < _LASTING else crowd

    @cached_property
    def _case(self) -> str:
        crowd, cores = self._crowd, self.books.measured.cores
        assert crowd and cores
        if crowd.host_threads <= crowd.host_cpus:
            return "binding"
        if crowd.children or self._saving_on(cores.given) < _WORTH_FEWER:
            return "more_cores"
        return "fewer_threads" if crowd.host_ranks <= crowd.host_cpus else "fewer_ranks"

    @cached_property
    def _saving(self) -> float:
        assert self.books.measured.cores
        return self._saving_on(math.inf if self._case == "more_cores" else self.books.measured.cores.given)

    def _saving_on(self, cpus: float) -> float:
        """The job's work would take as long as those CPUs need for it, or as its busiest main thread does."""
        assert self._crowd and self.books.measured.cores
        totals, at_work = self.books.totals, self.books.sampled.at_work
        measured, load = self.books.measured, self.books.measured.load or totals.load
        on_cpu = load.mean - (load.preempted or 0) - (load.blocked or 0)
        main = sum(stack.time for stack, _ in at_work if stack.thread == "main") / measured.ranks or on_cpu
        others = sum(stack.time for stack, _ in at_work if stack.thread != "main")
        work = (
            main * measured.ranks + others + (measured.cores.children_cpu_time or 0 if measured.cores else 0)
        )
        # While some thread waits for a core, one that sleeps is waiting for that thread.
        asleep = min(load.blocked or 0, (1 - self._crowd.share) * load.elapsed)
        longest = main * load.max / max(load.mean, 1e-9) + asleep
        if measured.hosts == 1 and load.slowest not in parse_ranks(self._crowd.ranks):
            longest = max(load.max - (load.preempted or 0), longest)  # that rank had its cores already
        return min(max(1 - max(work / cpus, longest) / load.elapsed, 0), self._crowd.share)
