"""The report's `recurring`, and the progress by which `compare` pairs two runs."""

from collections import Counter

from onlinetrace.model.detail import Progress, SampledStack
from onlinetrace.model.report import Documents
from onlinetrace.model.work import LEAST_SAMPLES_TO_NAME, Recurring
from onlinetrace.online.feature import Feature
from onlinetrace.online.progress.leaf import LOOK, Recurrence
from onlinetrace.online.run_state import RunState

_SMALLEST = 0.01  # of the run
_MOST_STAGES = 9  # of a step
_SAME_PERIOD = 0.05  # ranks count their iterations a little differently


class ProgressFeature(Feature):
    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self._progress: Progress | None = None
        self._recurring: dict[int, Recurrence] = {}

    def before_report(self) -> None:
        self.run.until_settled(self._gather)

    def report(self, into: Documents) -> None:
        elapsed, step = max(self.run.ranks.seconds(self.run.now), 1e-9), self._iterations_per_step(into)
        listed: list[Recurring] = []
        for iterations, recurrence in self._recurring.items():
            count, share = recurrence["count"], min(recurrence["time"] / 1e9 / elapsed, 1)
            every = round(into.report.steps.count / count if into.report.steps else iterations / step)
            is_listed = any(abs(every / other.every - 1) <= _SAME_PERIOD + 1 / count for other in listed)
            if every > 1 and share >= _SMALLEST and not is_listed:
                listed.append(
                    Recurring(every, count, share, self._code(recurrence), _function(into, recurrence))
                )
        into.report.recurring, into.detail.progress = listed, self._progress

    def _iterations_per_step(self, into: Documents) -> int:
        """A step may run its main burst several times, as in the stages of Runge-Kutta, and then something else.

        That comes round often, is no output, and keeps time with all that is rarer.
        """
        return max(
            (
                period
                for period, recurrence in self._recurring.items()
                if period <= _MOST_STAGES
                and not _is_output(into, recurrence)
                and all(_divides(period, other) for other in self._recurring if other > period)
            ),
            default=1,
        )

    def _gather(self) -> int:
        result = self.run.tree.ask(LOOK, None)
        if reply := result.value:
            if result.complete or not self._recurring:
                self._recurring = reply["recurring"]
            if reply["points"]:
                events, times = reply["points"]
                seconds = (times - (self.run.ranks.zero or 0)) / 1e9
                self._progress = Progress(events.tolist(), seconds.round(6).tolist())
        return self.run.ranks.everyone & ~result.answered

    def _code(self, recurrence: Recurrence) -> str | None:
        sites, previous, site = self.run.sites, recurrence["previous"], recurrence["site"]
        return sites.call_code(site) if recurrence["in_call"] else sites.burst_code(previous, site)


def _divides(period: int, longer: int) -> bool:
    return abs(longer / period - round(longer / period)) <= _SAME_PERIOD * longer / period


def _stacks(into: Documents, recurrence: Recurrence) -> list[SampledStack]:
    """Those in its bursts, which are the longest kind between its sites."""
    if not (samples := into.detail.samples) or recurrence["in_call"]:
        return []
    pair = recurrence["previous"], recurrence["site"]
    durations = {cluster.id: cluster.mean_duration for cluster in into.report.clusters}
    stacks = [stack for stack in samples.stacks if samples.burst_of(stack) == pair]
    lengths = [durations.get(samples.cluster_of(stack) or 0) for stack in stacks]
    longest = max(filter(None, lengths), default=0)
    return [
        stack for stack, length in zip(stacks, lengths, strict=True) if not length or 2 * length >= longest
    ]


def _is_output(into: Documents, recurrence: Recurrence) -> bool:
    stacks = _stacks(into, recurrence)
    return 2 * sum(stack.time for stack in stacks if stack.state in ("io", "text")) > sum(
        stack.time for stack in stacks
    )


def _function(into: Documents, recurrence: Recurrence) -> str | None:
    if not (samples := into.detail.samples):
        return None
    counts = Counter[int]()
    for stack in _stacks(into, recurrence):
        counts[samples.to_change(stack)] += stack.samples
    for index, count in counts.most_common(1):
        if count >= LEAST_SAMPLES_TO_NAME and samples.functions[index].says_where:
            return samples.functions[index].name
    return None


FEATURE = ProgressFeature
