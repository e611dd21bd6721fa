"""Stages of made-up snapshots: one rank, whose every call follows a burst."""

import numpy as np
import pytest

from onlinetrace.arrays import table
from onlinetrace.structure.likeness import Requirements
from onlinetrace.structure.pauses import Pause
from onlinetrace.structure.snapshot import EDGE, Snapshot, cluster_sums
from onlinetrace.structure.stages import MOST_BEHAVIOURS, MOST_STAGES, Stages

MS, SECOND = 1_000_000, 1_000_000_000


class Run:
    def __init__(self, in_a_row=3):
        self.stages = Stages(Requirements(0.05, 0.85, in_a_row), timed=True)
        self.now = self._windows = 0

    def window(self, site=1, burst=MS, count=400, pause=0):
        """A pause lengthens the last call."""
        wall = np.full(count, float(burst))
        bursts = {"weight": np.ones(count), "wall": wall, "cpu": wall, "edge": np.full(count, site)}
        bursts |= {"counters": np.full((count, 1), -1), "values": np.log(wall / SECOND)[:, None]}
        edges = table(EDGE, key=[site], site=site, function=-1, count=count, burst=wall.sum(), call=pause)
        start, self.now, self._windows = self.now, self.now + int(wall.sum()) + pause, self._windows + 1
        sums = cluster_sums(bursts, np.full(count, site))
        self.stages.push(Snapshot(start, self.now, self._windows, self._windows, edges, *sums))

    def steady(self, windows, **options):
        for _ in range(windows):
            self.window(**options)

    def paused(self, length, suspended=False):
        self.stages.pause(Pause(self.now + 400 * MS, self.now + 400 * MS + length, suspended))
        self.window(pause=length)


def test_time_counts_for_its_behaviour_however_many_stages_there_are():
    run = Run(in_a_row=1)
    for turn in range(MOST_STAGES + 44):
        run.window(site=1 + turn % 3)
    assert run.stages.overflowed and len(run.stages.stages) == MOST_STAGES
    assert [behaviour.time for behaviour in run.stages.behaviours] == [run.now // 3] * 3
    assert {stage.end - stage.start for stage in run.stages.stages} == {400 * MS}
    assert run.stages.stages[-1].end == run.now


def test_a_behaviour_too_many_counts_for_no_other():
    run = Run(in_a_row=1)
    for site in [*range(1, MOST_BEHAVIOURS + 1), 99, 99, MOST_BEHAVIOURS]:
        run.window(site=site)
    assert run.stages.overflowed
    assert run.stages.behaviours[-1].time == 800 * MS


@pytest.mark.parametrize(
    ("pauses", "suspended", "counted"), [(1, False, 0), (2, False, 0), (3, False, 3), (5, True, 0)]
)
def test_pauses_enter_a_profile_only_if_they_are_the_programs_habit(pauses, suspended, counted):
    run = Run()
    run.steady(5)
    for _ in range(pauses):
        run.paused(12 * SECOND, suspended)
        run.steady(2)
    (behaviour,) = run.stages.behaviours
    assert len(run.stages.stages) == 1
    assert behaviour.total.edges["call"].sum() == counted * 12 * SECOND
    assert behaviour.time == run.now - (pauses - counted) * 12 * SECOND


@pytest.mark.parametrize("drifting", [False, True])
def test_only_drift_divides_a_behaviour_by_pace(drifting):
    run = Run()
    run.stages.drifting = drifting
    for burst in np.geomspace(MS, 5 * MS, 80):
        run.window(burst=burst, count=100)
    (behaviour,) = run.stages.behaviours
    assert behaviour.time == pytest.approx(run.now, rel=0.01)
    assert (len(run.stages.stages) == 1) == drifting
    assert len(behaviour.bands) in ((4, 5) if drifting else (1,))
