"""The report's `marks`, and the `steps` of training, whose phases are marks."""

from onlinetrace.arrays import Array, ratio
from onlinetrace.model.report import Documents
from onlinetrace.model.work import Mark, SlowestInPhase, StepPhase, TrainingSteps
from onlinetrace.online.feature import RunningSums
from onlinetrace.online.marks.leaf import PHASES, SUM, MarkSums

_MOST_LISTED = 200


class Marks(RunningSums[None, MarkSums]):
    step = SUM

    def add_fields(self, into: Documents, sums: MarkSums) -> None:
        into.report.marks = [
            Mark(sums["texts"][key], count, time, efficiency=ratio(useful, ranks * longest))
            for key, count, ranks, _, time, useful, longest, _ in sums["marks"][:_MOST_LISTED].tolist()
        ]
        into.report.steps = _steps(sums["marks"])


def _steps(marks: Array) -> TrainingSteps | None:
    """Counts and times are one rank's."""
    phases = [
        StepPhase(
            name,
            count=count / ranks,
            time=time / ranks,
            working=useful / ranks,
            slowest=SlowestInPhase(slowest, working=most),
            others=(useful - most) / (ranks - 1) if ranks > 1 else None,
        )
        for key, name in PHASES.items()
        for _, count, ranks, slowest, time, useful, _, most in marks[marks["key"] == key].tolist()
    ]
    # The last phase that there is runs once in a step, however many batches that takes.
    return TrainingSteps(round(phases[-1].count), phases) if phases else None


FEATURE = Marks
