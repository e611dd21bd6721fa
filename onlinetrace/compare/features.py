"""What the model of run times takes from the context, and what it gives. This imports no scikit-learn."""

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from onlinetrace.compare.run import Experiment, Run
from onlinetrace.model.notices import Notice

FEWEST_RUNS, FEWEST_REPEATS = 20, 5

# A program sends the same bytes in every run, so a rate that contains them is the run time in disguise.
# Stalls a second are too, once divided by stalls per byte.
FOLLOW_THE_TIME = ("injection", "traffic", "traffic_ratio", "stalls")
CAUSES = (
    "other_traffic",
    "stalls_per_byte",
    "backlog",
    "retransmits",
    "steal",
    "pressure",
    "cpu_wait",
    "preemptions",
)
METRICS = (*CAUSES, *FOLLOW_THE_TIME)
SUMMARIES = ("mean", "variance", "p75", "p95", "p99")


class Estimate(Struct):
    """How far conditions moved a run's time, in standard deviations of its program's."""

    estimate: float
    interval: tuple[float, float]


class LeftOutScore(Struct):
    """Of a program, by a fit to the other programs."""

    program: Experiment
    r2: float


class ModelScores(Struct):
    runs: int
    r2: float | None = None
    forest_r2: float | None = None
    coverage: float | None = None
    declined: Notice | None = None  # why the estimates cannot be used
    left_out: list[LeftOutScore] = field(default_factory=list)


def features(runs: list[Run]) -> NDArray[np.float64]:
    """A row for each run, with NaN for unknowns. Variances become deviations, to tame their tails."""
    rows = [[[run.context(metric, summary) for summary in SUMMARIES] for metric in CAUSES] for run in runs]
    table = np.array(rows, float)
    table[:, :, SUMMARIES.index("variance")] **= 0.5
    return np.column_stack([table.reshape(len(runs), -1), [run.report.hosts for run in runs]])
