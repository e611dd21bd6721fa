"""The overhead limit, on a fake clock where every step has a known cost."""

import os

import numpy as np
import pytest
from pytest import approx

from onlinetrace.model.records import BURST
from onlinetrace.model.source import BURSTS
from onlinetrace.online.burst_reader import BurstReader
from onlinetrace.online.host_cost import HostCost
from onlinetrace.sources.recording import MemoryStream
from tests.online.test_stages import behaviours, stages_of
from tests.support.fake_rank import table
from tests.support.simulation import MS, SECOND, Costs, ring_exchange, spmd, true_error

LOAN = 0.6  # seconds
PLAN = [(30, {}), (30, {"reductions": 3}), (30, {"message": 9000}), (30, {})]


def calls_of(scripts):
    return sum(len(script.events()) for script in scripts)


def counted(report):
    return sum(call["count"] for call in report["calls"].values())


def overruns(simulate, scripts, costs, **config):
    """The report, and how far the cost was over 0.4 s plus 0.2% after each step while the ranks ran."""
    over = []

    def check(job):
        if job.tree.now < job.end:
            over.append(costs.spent - 0.4 - 0.002 * job.tree.now / SECOND)

    return simulate(scripts, costs=costs, after_step=check, **config).run().report(), over


def test_a_steady_job_stays_within_the_limit(simulate):
    report, over = overruns(simulate, stages_of((300, {})), Costs(start=0.1, step=0.0015))
    assert max(over) <= 0 and behaviours(report) == [1]


def test_what_new_stages_borrow_is_paid_back(simulate):
    scripts = stages_of((6, {}), (6, {"reductions": 3}), (6, {"message": 9000}), (700, {}))
    report, over = overruns(simulate, scripts, Costs(start=0.1, step=0.003))
    assert behaviours(report) == [1, 2, 3, 1]
    assert 0 < max(over) <= LOAN and over[-1] <= 0


def test_stages_are_found_within_the_limit_and_its_loan(simulate):
    scripts, costs = stages_of(*PLAN), Costs(start=0.2, step=0.003)
    report, over = overruns(simulate, scripts, costs)
    assert max(over) <= LOAN
    assert behaviours(report) == [1, 2, 3, 1]
    assert sum(region["coverage"] or 0 for region in report["regions"]) > 0.95
    assert report["overhead"]["limit"] == 0.002


def test_without_the_limit_the_same_job_would_pass_it(simulate):
    report, over = overruns(simulate, stages_of(*PLAN), Costs(start=0.2, step=0.006), overhead="unlimited")
    assert max(over) > LOAN + 0.2
    assert (report["overhead"]["limit"], report["overhead"]["skipped"]) == (None, [])


def test_a_slow_host_gives_up_windows_and_says_so_but_keeps_the_totals(simulate):
    scripts = stages_of(*PLAN)
    report, over = overruns(simulate, scripts, Costs(start=0.2, step=0.012))
    assert over[-1] <= LOAN + 0.15  # a first region is always made, and takes a dozen steps
    assert "short_windows" in report["overhead"]["skipped"]
    assert counted(report) == calls_of(scripts)


@pytest.mark.parametrize(("last", "found"), [((12, {}), [1, 2, 1]), ((18, {"message": 9000}), [1, 2, 3])])
def test_a_last_stage_with_few_long_windows_is_found(simulate, last, found):
    scripts = stages_of((24, {}), (25, {"reductions": 3}), last)
    assert behaviours(simulate(scripts, interval="6s", stability={"in_a_row": 4}).run().report()) == found


def test_a_stage_that_long_windows_hide_is_not_given_to_its_neighbours(simulate):
    scripts = stages_of((24, {}), (12, {"line": 50}), (24, {"reductions": 3}))
    report = simulate(scripts, interval="6s").run().report()
    first, second = report["stages"]
    assert (first["end"], second["start"]) == approx((24, 36), abs=0.5)


def test_stages_that_a_very_slow_host_cannot_follow_are_not_passed_over_in_silence(simulate, capfd):
    plan = [(12, {}), *((4, {"line": line}) for line in (30, 50, 70, 90))]
    report = simulate(stages_of(*plan), costs=Costs(start=0.2, step=0.012)).run().report()
    assert len(report["stages"]) < len(plan)
    assert "No stage was found in" in capfd.readouterr().err


def test_a_job_whose_only_stage_is_long_overwritten_still_keeps_a_region(simulate):
    plan = [(2, {}), *((0.3, {"line": 20 + 10 * part}) for part in range(40))]
    report = simulate(stages_of(*plan), costs=Costs(start=0.1, step=0.003), ring=1024).run().report()
    assert len(report["stages"]) == 1 and report["regions"]


def test_nothing_is_given_up_on_a_free_core(simulate):
    report = simulate(stages_of(*PLAN), costs=Costs(start=0.2, step=0.05, contention=0)).run().report()
    assert report["overhead"]["skipped"] == []
    assert behaviours(report) == [1, 2, 3, 1]


@pytest.mark.parametrize(("contention", "outliers"), [(1, 0), (0, 1)])
def test_an_iteration_that_we_may_have_held_up_is_no_outlier(simulate, contention, outliers):
    def body(rank, script):
        for step in range(1500):
            ring_exchange(rank, 2, script, (10 + 200 * (step == 810)) * MS)

    def work_slowly(job):
        """The window that closes at 8 s keeps us busy until 8.4 s."""
        if 7.99 * SECOND < job.tree.now < 8.4 * SECOND:
            job.tree.advance(job.tree.now + 100 * MS)

    costs = Costs(start=0, step=0, contention=contention)
    job = simulate(spmd(2, body), costs=costs, after_step=work_slowly, interval="2s", overhead="unlimited")
    assert len(job.run().regions("outlier")) == outliers


def test_a_flood_of_bursts_is_sampled_and_keeps_each_clusters_share(simulate):
    def body(rank, script):
        for step in range(50_000):
            ring_exchange(rank, 2, script, MS // 10)
            script.call("MPI_Barrier", 15, MS // 20)
            if step % 1000 == 999:
                script.call("MPI_Bcast", 16, 50 * MS)

    scripts = spmd(2, body)
    job = simulate(scripts, costs=Costs(start=0.2, step=0.001), ring=1 << 17).run()
    report = job.report()
    assert "bursts" in report["overhead"]["skipped"]
    assert counted(report) == calls_of(scripts)
    clusters = report["clusters"][:3]
    assert [cluster["share"] for cluster in clusters] == approx([0.5, 0.25, 0.25], abs=0.01)
    assert sorted(cluster["count"] for cluster in clusters) == approx([100, 1e5, 1e5], rel=0.03)
    (region,) = job.regions()
    assert true_error(scripts, region) < 0.01
    rows = job.rows(region)
    before_barriers = np.abs((rows["start"] - rows["burst_start"]) / (MS // 20) - 1) < 0.2
    assert set(rows["cluster"][before_barriers]) == {2}


@pytest.mark.parametrize("seed", range(10))
def test_a_sample_has_every_long_burst_and_the_time_of_the_rest(seed):
    random = np.random.default_rng(seed)
    ring, step = MemoryStream(BURSTS, 0, BURST, 4096), 20_000
    reader = BurstReader(ring, seed)
    lengths = random.lognormal(7, 1.5, 10_000).astype(int) + 1
    for part in np.array_split(np.arange(len(lengths)), 4):
        ring.append(table(BURST, start=0, end=lengths[part], event=part))
        reader.read(step, whole_tail=10)
    taken = reader.take()
    assert (taken.seen, taken.lost) == (len(lengths), 0)
    assert np.all(np.diff(taken.rows["event"]) > 0) and len(taken.rows) < len(lengths) / 4
    certain = [*np.flatnonzero(lengths >= step), *range(len(lengths) - 10, len(lengths))]
    assert np.isin(certain, taken.rows["event"][taken.weights == 1]).all()
    assert taken.rows["end"] @ taken.weights == approx(lengths.sum())


def test_overwritten_bursts_are_counted_as_lost():
    ring = MemoryStream(BURSTS, 0, BURST, 1024)
    reader = BurstReader(ring, 0)
    ring.append(table(BURST, start=0, end=np.full(5000, 100)))
    reader.read(1000)
    taken = reader.take()
    assert (taken.seen, taken.lost, taken.weights.sum()) == (1023, 5000 - 1023, approx(1023))


@pytest.mark.parametrize(("idle", "taken"), [(0, 0.3), (0.9, 0), (0.45, 0.15)])
def test_only_time_for_which_no_core_was_free_is_taken_from_the_ranks(idle, taken):
    """Each second we use 0.1 s. Our core is idle for part of the rest, and one that we may not use always is."""
    now = [0]
    ours = min(os.sched_getaffinity(0))
    cpus = lambda: {ours: idle * now[0], 10**6: now[0]}  # noqa: E731
    cost = HostCost(list, 5, lambda pid: 5 + 0.1 * now[0], cpus, lambda: now[0])
    for now[0] in (1, 2, 3):
        found = cost.taken()
    assert found == approx(taken, abs=0.011)
