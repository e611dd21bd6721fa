"""However many marks a job has, the phases of its training steps are kept."""

import pytest

from onlinetrace.online.marks.root import Marks
from tests.online.watching import SECOND, Watch

STEPS, BATCHES = 100, 4  # of a step


@pytest.mark.parametrize(
    "marks_per_rank", [0, 60, 300], ids=["none", "more than are listed", "more than are sent"]
)
def test_the_steps_are_counted_when_longer_marks_crowd_out_their_phases(marks_per_rank):
    with Watch(Marks, hosts=2, ranks_per_host=2) as job:
        for number, rank in job.ranks.items():
            rank.add_mark("step: forward", STEPS * BATCHES, ticks=5 * SECOND)
            rank.add_mark("step: optimiser", STEPS, ticks=SECOND // 100)
            for layer in range(marks_per_rank):
                rank.add_mark(f"layer {number}.{layer}", 1, ticks=SECOND)
        report = job.window(10).report
        sent = job.ask("marks.sum", None, 1).value["marks"]
    assert report.steps.count == STEPS
    assert [(phase.name, phase.time) for phase in report.steps.phases] == [
        ("forward", 5),
        ("optimiser", 0.01),
    ]
    assert len(report.marks) == min(2 + 4 * marks_per_rank, 200) and len(sent) <= 1024
