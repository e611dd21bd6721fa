"""Stages of a few seconds, under the default overhead limit on a host with no free core."""

from itertools import accumulate

import numpy as np
import pytest
from pytest import approx

from onlinetrace.report.stages import stages
from onlinetrace.store.folder import RunFolder
from tests.online.test_stages import behaviours, stages_of
from tests.support.simulation import MS, SECOND, Costs

MOST_WITH_LOAN = 0.4 + 0.6  # seconds
# As in LAMMPS: B sends a little more and computes for longer, and C has a further call.
WORK = {
    "A": {"main": 3 * MS, "minor": MS},
    "B": {"main": 5 * MS, "minor": MS, "message": 1280},
    "C": {"main": 3 * MS, "minor": MS, "reductions": 1},
}


def check_found(simulate, order, lengths, plan=None):
    """Each step costs what it does on a small virtual machine."""
    costs, over = Costs(start=0.1, step=0.0025), []

    def check_limit(job):
        over.append(job.tree.now < job.end and costs.spent > MOST_WITH_LOAN + 0.002 * job.tree.now / SECOND)

    scripts = stages_of(*(plan or zip(lengths, map(WORK.get, order), strict=True)))
    report = simulate(scripts, costs=costs, after_step=check_limit).run().report()
    assert not any(over)
    found = behaviours(report)
    lasts = [index for index, behaviour in enumerate(found) if found[index + 1 : index + 2] != [behaviour]]
    names = dict(enumerate(dict.fromkeys(order), start=1))
    assert "".join(names.get(found[index], "?") for index in lasts) == order
    assert [report["stages"][index]["end"] for index in lasts] == approx(list(accumulate(lengths)), abs=1)


@pytest.mark.parametrize("seed", range(6))
def test_wherever_in_a_window_they_change(simulate, seed):
    check_found(simulate, "ABCABA", np.random.default_rng(seed).uniform(3.5, 7, 6))


@pytest.mark.parametrize("start", [27.9, 28.4, 33, 37.7])
def test_one_within_a_long_stage(simulate, start):
    check_found(simulate, "ABA", [start, 3.5, 6])


def test_after_a_busy_machine_has_given_many_false_alarms(simulate):
    """Spells at a third of the speed, each too brief to be a stage."""
    spells = [(3.4, WORK["A"]), (1.1, {"main": 9 * MS, "minor": 3 * MS})] * 8
    plan = [*spells, (4, WORK["A"]), (4, WORK["C"]), (6, WORK["A"])]
    check_found(simulate, "ACA", [40, 4, 6], plan)


def test_a_stages_iteration_time_holds_none_of_the_next_ones(simulate):
    """The overhead limit lets only the last iterations of each window be timed."""
    quick, slow = {"main": 100_000, "minor": 35_000}, {"main": 200_000, "minor": 35_000, "message": 2000}
    job = simulate(stages_of((4.2, quick), (5, slow), (4, quick)), costs=Costs(start=0.1, step=0.0025)).run()
    true = approx([150e-6, 250e-6, 150e-6], rel=0.02)
    assert [stage["iteration_time"] for stage in job.report()["stages"]] == true
    assert [row[3] for row in stages(RunFolder(job.path)).tables[0].rows] == ["150 µs", "250 µs", "150 µs"]
