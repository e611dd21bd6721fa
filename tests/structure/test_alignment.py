import numpy as np

from onlinetrace.structure.alignment import Boundaries, follow


def test_a_rank_whose_calls_end_before_the_last_mark_follows_as_far_as_they_go():
    rows = np.arange(2 * 20)
    calls = {"edge": 7 + rows % 2, "begin": 500 * rows, "occurrence": rows // 2}
    marks = Boundaries(times=1000 * np.arange(31), group=1, edge=7, number=30)
    by_count, by_clock = follow(calls, marks, lambda: calls)
    assert by_count.tolist() == by_clock.tolist() == [*range(0, 40, 2), *[-1] * 11]
