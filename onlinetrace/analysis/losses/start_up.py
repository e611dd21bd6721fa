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
# How much of it a cache saves is a rule of thumb.
_LEAST, _LIKELY = 0.6, 0.85
_COMPILERS = re.compile(
    r".*/(torch/_(dynamo|inductor|functorch)|numba|triton|jax/_src/(compiler|interpreters))\b"
)


class StartUp(Cause):
    after = ("jitter", "system", "build", "library")

    def claim(self) -> None:
        """What no other cause has. A rank that waits for a compiler, or for a rank that compiles, is starting up."""
        if (
            not self.books.totals.is_whole_run
            or self._seconds < _LEAST_SHARE * self.books.totals.load.elapsed
        ):
            return
        ledger, first = self.ledger, self.books.detail.unsettled[:1]
        left = self._seconds * self.books.totals.ranks
        if self._is_compiling:
            for entry in ledger.of("blocked", "system"):
                part = min(max(left - time_of(self.entries), 0) / entry.time, 1)
                ledger.move(entry, self.name, entry.column, part)
        else:
            left -= time_of(entry for entry in ledger.entries if entry.burst in self.books.once_only)
            left -= sum(self.books.totals.ranks * (load.preempted or 0) for load in first) * 2
            left *= 1 - ledger.share(ledger.of("oversubscribed"))
        if left >= _LEAST_SHARE * ledger.whole:
            ledger.take(Entry("compute", left - time_of(self.entries), cause=self.name))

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
