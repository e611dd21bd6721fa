"""The job is slow to reach its steady pace, since it first sets something up or compiles its code."""

import re
from functools import cached_property

import numpy as np

from onlinetrace.analysis.cause import Cause
from onlinetrace.analysis.ledger import Entry, time_of
from onlinetrace.model.detail import SampledStack
from onlinetrace.model.findings import Evidence, Place

_FIRST_CALLS = 0.1  # of all, within which start-up ends
_STEADY = 0.25, 0.95  # the calls between these parts of all give the pace
_LEAST_SHARE = 0.2  # every job sets up, and a short trial run more than most
_MOST_OF_OTHERS = 1 / 3  # with more of it, they are what makes start-up slow
# How much of it a cache saves is a rule of thumb.
_LEAST, _LIKELY = 0.6, 0.9
_COMPILERS = re.compile(
    r".*/(torch/_(dynamo|inductor|functorch)|numba|triton|jax/_src/(compiler|interpreters))\b"
)


class StartUp(Cause):
    after = ("jitter", "system", "build", "library")

    def claim(self) -> None:
        """A rank that waits for its compiler is starting up too."""
        totals, ledger = self.books.totals, self.ledger
        if not totals.is_whole_run or (time := self._seconds * totals.ranks) < _LEAST_SHARE * ledger.whole:
            return
        if self._is_compiling:
            for entry in ledger.of("blocked", "system"):
                ledger.move(
                    entry, self.name, entry.column, min(max(time - time_of(self.entries), 0) / entry.time, 1)
                )
        elif (others := self._time_of_other_causes()) < _MOST_OF_OTHERS * time:
            time = (time - others) * (1 - ledger.share(ledger.of("oversubscribed")))
        else:
            return
        ledger.take(Entry("compute", time - time_of(self.entries), cause=self.name))

    def gain(self, share: float) -> float:
        return _LIKELY * share

    def gain_range(self, gain: float) -> tuple[float, float]:
        return gain * _LEAST / _LIKELY, self.undisturbed(gain / _LIKELY)

    def places(self) -> list[Place]:
        return []

    def add_evidence(self, evidence: Evidence) -> None:
        evidence.figures["seconds"] = self._seconds
        if self._is_compiling:
            evidence.case = "compiling"
        else:
            function, part = self.books.sampled.largest(self._is_in_it)
            evidence.function, evidence.function_part = (function, part) if part > 1 / 2 else (None, 0)

    def _time_of_other_causes(self) -> float:
        """All in the bursts that run only once but their computing, and the calls after them."""
        once_only = self.books.once_only
        in_bursts = time_of(
            entry for entry in self.ledger.entries if entry.burst in once_only and not entry.call
        )
        preempted = sum(
            load.preempted for pair, load in self.books.totals.edge_loads.items() if pair in once_only
        )
        return (
            in_bursts
            + preempted
            + sum(edge.call_time for edge in self.books.detail.edges if edge.pair in once_only)
        )

    def _is_in_it(self, stack: SampledStack) -> bool:
        return stack.stage is None and stack.state != "mpi"

    @cached_property
    def _seconds(self) -> float:
        """By how much the first calls are behind the pace of the rest. A run that never settles has no pace."""
        measured, progress = self.books.measured, self.books.detail.progress
        starts = [stage.start for stage in measured.stages if stage.role == "main"]
        if not progress or not (starts or measured.steps):
            return 0
        done, times = np.array(progress.events) / progress.events[-1], np.array(progress.times)
        pace = np.ptp(np.interp(_STEADY, done, times)) / np.ptp(_STEADY)
        behind = (times - pace * done)[done <= _FIRST_CALLS]
        return min(float(behind.max(initial=0)), *starts[:1], measured.elapsed)

    @cached_property
    def _is_compiling(self) -> bool:
        if not (samples := self.books.detail.samples):
            return False
        compilers = {
            index for index, function in enumerate(samples.functions) if _COMPILERS.match(function.file or "")
        }
        early = [stack for stack, _ in self.books.sampled.at_work if self._is_in_it(stack)]
        compiling = sum(stack.time for stack in early if compilers.intersection(samples.path(stack)))
        return 2 * compiling > sum(stack.time for stack in early)
