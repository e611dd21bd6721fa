"""Which function a loss, or a what-if, is about: from the samples in each burst and cluster."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import takewhile

from onlinetrace.analysis.ledger import Entry
from onlinetrace.model.detail import Detail, Pair, SampledFunction, SampledStack, State
from onlinetrace.model.findings import LEAST_PART
from onlinetrace.model.measured import Measured
from onlinetrace.model.work import LEAST_FOR_A_CLAIM, FunctionName

_LEAST_SAMPLES = 5  # of a function that is named

# Seconds by function, which is known by its index in `Sampled.functions`. None stands for all that are not listed.
FunctionTimes = dict[int | None, float]
# The main threads' seconds in the kernel and on text, which only samples show, by burst.
StateTimes = dict[tuple[State, Pair | None], float]


def name_of(function: FunctionName) -> FunctionName:
    """Without its figures."""
    return FunctionName(name=function.name, module=function.module, file=function.file, line=function.line)


def state_times(detail: Detail, stage: int | None = None) -> StateTimes:
    """In the run, or in one stage."""
    samples, times = detail.samples, defaultdict[tuple[State, Pair | None], float](float)
    for stack in samples.stacks if samples else ():
        if (
            samples
            and stack.thread == "main"
            and stack.state in ("system", "text")
            and stage in (None, stack.stage)
        ):
            times[stack.state, samples.burst_of(stack)] += stack.time
    return dict(times)


class Sampled:
    def __init__(self, measured: Measured, detail: Detail) -> None:
        self.functions = detail.samples.functions if detail.samples else []
        self.times = defaultdict[Pair, dict[int, FunctionTimes]](dict)  # by pair of sites, then by cluster
        self._kept, self._samples = detail.samples, Counter[int | None]()
        for place in detail.samples.places if detail.samples else ():
            if place.function is not None and self.functions[place.function].is_waiting:
                continue
            by_cluster = self.times[place.previous, place.site]
            by_cluster.setdefault(place.cluster, defaultdict(float))[place.function] += place.time
            self._samples[place.function] += place.samples
        self._bursts = {cluster.id: cluster.count for cluster in measured.clusters}

    @cached_property
    def at_work(self) -> list[tuple[SampledStack, SampledFunction]]:
        """The stacks that are neither in MPI nor in a runtime's waiting, each with its innermost function."""
        if not (kept := self._kept):
            return []
        innermost = ((stack, self.functions[self.innermost(stack)]) for stack in kept.stacks)
        return [
            (stack, function)
            for stack, function in innermost
            if stack.state != "mpi" and not function.is_waiting
        ]

    def innermost(self, stack: SampledStack) -> int:
        assert self._kept
        return self._kept.nodes[stack.node].function

    def burst_of(self, stack: SampledStack) -> Pair | None:
        return self._kept.burst_of(stack) if self._kept else None

    def function_to_change(self, stack: SampledStack) -> SampledFunction:
        assert self._kept
        return self.functions[self._kept.to_change(stack)]

    def largest(self, counts: Callable[[SampledStack], bool]) -> tuple[FunctionName | None, float]:
        """The function to change that has most of these stacks' time, and its part. None without enough samples."""
        if not (kept := self._kept):
            return None, 0
        times, samples, whole = defaultdict[int, float](float), Counter[int](), 0.0
        for stack in filter(counts, kept.stacks):
            whole += stack.time
            if self.functions[function := kept.to_change(stack)].says_where:
                times[function] += stack.time
                samples[function] += stack.samples
        index = max(times, key=times.__getitem__, default=None)
        if index is None or samples[index] < LEAST_FOR_A_CLAIM or not whole:
            return None, 0
        return name_of(self.functions[index]), times[index] / whole

    def main_callee(self, caller: FunctionName) -> str | None:
        """The library's function in which most of that function's time is, if there is one."""
        times = defaultdict[int | None, float](float)
        for stack, innermost in self.at_work:
            if (
                self._kept
                and (function := self.function_to_change(stack)).name == caller.name
                and function.own
            ):
                beneath = takewhile(
                    lambda index: not self.functions[index].own, reversed(self._kept.path(stack))
                )
                times[None if innermost.own else list(beneath)[-1]] += stack.time
        index = max(times, key=times.__getitem__, default=None)
        if index is None or 2 * times[index] <= sum(times.values()) or not self.functions[index].says_where:
            return None
        return self.functions[index].name

    def caller_of(self, call: str) -> tuple[FunctionName | None, float]:
        """The application's function that is most often found in that MPI call, and its part."""
        if not (kept := self._kept):
            return None, 0
        times = defaultdict[int, float](float)
        for stack in kept.stacks:
            if stack.state == "mpi" and self.functions[self.innermost(stack)].name == call:
                *callers, _ = kept.path(stack)
                for own in [function for function in callers if self.functions[function].own][-1:]:
                    times[own] += stack.time
        index = max(times, key=times.__getitem__, default=None)
        return (
            (None, 0)
            if index is None
            else (name_of(self.functions[index]), times[index] / sum(times.values()))
        )

    def cause_of(self, entries: Iterable[Entry]) -> tuple[FunctionName | None, float]:
        """The function that most of this time is in, or is spent waiting for; and its part of that time."""
        blamed, whole = defaultdict[int | None, float](float), 0.0
        for entry in entries:
            whole += entry.time
            if entry.burst and entry.burst in self.times:
                excess = self._excess(self.times[entry.burst], entry.cluster)
                all_excess = sum(time for time in excess.values() if time > 0)
                for function, time in excess.items():
                    blamed[function] += entry.time * time / all_excess if time > 0 else 0
        blamed.pop(None, None)
        index = max(blamed, key=blamed.__getitem__, default=None)
        if index is None or blamed[index] <= LEAST_PART * whole or self._samples[index] < _LEAST_SAMPLES:
            return None, 0
        return name_of(self.functions[index]), blamed[index] / whole

    def _excess(self, clusters: dict[int, FunctionTimes], late: int) -> FunctionTimes:
        """What a burst of the late cluster has beyond the others between its sites, or failing that all it has."""
        counts = {cluster: self._bursts[cluster] for cluster in clusters if self._bursts.get(cluster)}
        if late not in counts:
            return _summed(clusters.values())
        late_count = counts.pop(late)
        in_others = _summed(clusters[cluster] for cluster in counts)
        beyond = {
            function: time / late_count - in_others[function] / sum(counts.values())
            for function, time in clusters[late].items()
            if counts
        }
        return beyond if sum(beyond.values()) > 0 else clusters[late]


def _summed(parts: Iterable[FunctionTimes]) -> FunctionTimes:
    sums = defaultdict[int | None, float](float)
    for times in parts:
        for function, time in times.items():
            sums[function] += time
    return sums
