"""Which of the context may be used to explain a run's time."""

import numpy as np
from numpy.typing import NDArray

from onlinetrace.compare.run import Run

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


def features(runs: list[Run]) -> NDArray[np.float64]:
    """A row for each run, with NaN for unknowns. Variances become deviations, to tame their tails."""
    rows = [[[run.context(metric, summary) for summary in SUMMARIES] for metric in CAUSES] for run in runs]
    table = np.array(rows, float)
    table[:, :, SUMMARIES.index("variance")] **= 0.5
    return np.column_stack([table.reshape(len(runs), -1), [run.report["hosts"] for run in runs]])
