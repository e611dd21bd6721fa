"""What the losses of a poor build and of a poor library have in common.

The time in such code is measured. How much faster good code is, is a rule of thumb.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar, NamedTuple

from onlinetrace.analysis.cause import Cause
from onlinetrace.analysis.functions import name_of
from onlinetrace.analysis.ledger import Entry
from onlinetrace.model.detail import SampledFunction
from onlinetrace.model.findings import Evidence, Place
from onlinetrace.model.work import LEAST_FOR_A_CLAIM


class Speedup(NamedTuple):
    least: float
    likely: float
    most: float


class Handicapped(Cause):
    after = ("threads", "jitter")
    speedups: ClassVar[Mapping[str, Speedup]]  # by the handicaps that it is about

    def claim(self) -> None:
        """Its part of what all threads compute is its part of the ranks' computing."""
        computing = sum(stack.time for stack, _ in self.books.sampled.at_work if stack.state == "work")
        if time := sum(time for _, time in self._functions):
            self.ledger.take(Entry("compute", self.ledger.compute * time / computing, cause=self.name))
            for entry in self.ledger.of("jitter"):  # it shrinks with the work
                self.ledger.move(entry, self.name, entry.column, time / computing)

    def is_mended(self, function: SampledFunction, largest: SampledFunction) -> bool:
        """Whether the action for the largest function also mends this one."""
        return True

    def gain(self, share: float) -> float:
        return self._gains.likely

    def gain_range(self, gain: float) -> tuple[float, float]:
        return self._gains.least, self.undisturbed(self._gains.most)

    def places(self) -> list[Place]:
        by_file = defaultdict[str, float](float)
        for function, share in self._mended:
            by_file[(function.file or function.module or function.name).rpartition("/")[2]] += share
        return [Place(*place) for place in sorted(by_file.items(), key=lambda place: -place[1])]

    def add_evidence(self, evidence: Evidence) -> None:
        (largest, share), mended = self._mended[0], sum(share for _, share in self._mended)
        evidence.case, evidence.mended_part = largest.handicap or "", mended / self.share()
        evidence.function, evidence.function_part = name_of(largest), share / mended

    @cached_property
    def _functions(self) -> list[tuple[SampledFunction, float]]:
        """With their own seconds, largest first. None if the samples are too few."""
        sampled, times, samples = self.books.sampled, defaultdict[int, float](float), 0
        for stack, function in sampled.at_work:
            if stack.state == "work" and function.handicap in self.speedups:
                times[sampled.innermost(stack)] += stack.time
                samples += stack.samples
        if samples < LEAST_FOR_A_CLAIM:
            return []
        return [
            (sampled.functions[index], times[index])
            for index in sorted(times, key=times.__getitem__, reverse=True)
        ]

    @cached_property
    def _mended(self) -> list[tuple[SampledFunction, float]]:
        """With their shares of the ranks' time."""
        scale, largest = self.share() / sum(time for _, time in self._functions), self._functions[0][0]
        return [
            (function, scale * time)
            for function, time in self._functions
            if self.is_mended(function, largest)
        ]

    @cached_property
    def _gains(self) -> Speedup:
        gains = [
            [share * (1 - 1 / speedup) for speedup in self.speedups[function.handicap or ""]]
            for function, share in self._mended
        ]
        return Speedup(*map(sum, zip(*gains, strict=True)))
