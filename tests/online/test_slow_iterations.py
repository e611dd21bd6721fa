"""The worst slow iterations of made-up jobs: always reported, and kept while the budget has room."""

import numpy as np
import pytest
from pytest import approx

from onlinetrace.report.stages import stages
from onlinetrace.store.folder import RunFolder
from tests.support.jobs import bytes_under
from tests.support.simulation import MS, SECOND, Costs, ring_exchange, spmd


def job_of(plan, delays, in_call=False, size=2):
    """`plan` has each stage's seconds, iteration in nanoseconds, and line. `delays` are seconds, by when they begin.

    The last rank computes for that much longer while the others wait, or all are that much longer `in_call`.
    """

    def body(rank, script):
        now, due = 0, sorted(delays)
        for end, (_, length, line) in zip(np.cumsum([stage[0] for stage in plan]), plan, strict=True):
            while now < end * SECOND:
                delay = int(delays[due.pop(0)] * SECOND) if due and now >= due[0] * SECOND else 0
                own = delay if rank == size - 1 and not in_call else 0
                ring_exchange(rank, size, script, length - 15_300 + own, line=line)
                script.call("MPI_Barrier", line + 5, 0, 5000 + delay - own)
                now += length + delay

    return spmd(size, body, jitter=0.001)


def full_host():
    return Costs(start=0.2, step=0.0025)


def check_kept(job, delays):
    """`delays` are the true ones, the worst first."""
    regions = {region["id"]: region for region in job.regions("outlier")}
    slowest = job.report()["slow_iterations"]
    assert [slow["excess"] for slow in slowest] == approx(list(delays.values()), abs=0.005)
    assert [slow["start"] for slow in slowest] == approx(list(delays), abs=0.02)
    assert len(regions) == len(delays)
    for slow, (start, delay) in zip(slowest, delays.items(), strict=True):
        rows = job.rows(regions[slow["region"]])
        assert (rows["end"] - rows["burst_start"]).max() >= 0.99 * delay * SECOND
        assert regions[slow["region"]]["start"] == approx(start, abs=0.2)


@pytest.mark.parametrize("budget", [50_000, 100_000])
def test_a_small_budget_with_room_keeps_it(simulate, capfd, budget):
    job = simulate(job_of([(15, 3 * MS, 10)], {9.5: 0.5}), budget=budget, costs=full_host()).run()
    check_kept(job, {9.5: 0.5})
    assert job.regions() and bytes_under(job.path / "trace") <= budget
    assert "s, an iteration took 503 ms instead of 3 ms, rank 1 was late at app.py:" in capfd.readouterr().err


def test_one_that_does_not_fit_is_still_named(simulate, capfd):
    job = simulate(job_of([(15, 3 * MS, 10)], {9.5: 0.5}), budget="20kB").run()
    (slow,) = job.report()["slow_iterations"]
    assert (slow["excess"], slow["rank"], slow["region"]) == (approx(0.5, abs=0.005), 1, None)
    assert job.regions() and not job.regions("outlier")
    for text in capfd.readouterr().err, stages(RunFolder(job.path)).notes[-1]:
        assert "took 503 ms instead of 3 ms" in text and "It is not kept: raise --budget." in text


def test_later_behaviours_take_back_the_room_and_it_is_still_named(simulate):
    plan = [(8, 3 * MS, 10), *((3, 3 * MS, line) for line in (30, 50, 70))]
    job = simulate(job_of(plan, {4: 0.3}), budget="38kB")
    assert job.run(until=7 * SECOND).regions("outlier")
    assert len(job.run().regions()) == 4
    (slow,) = job.report()["slow_iterations"]
    assert (slow["region"], slow["obstacle"]) == (None, "budget")


@pytest.mark.parametrize("in_call", [False, True])
def test_the_three_worst_of_one_window(simulate, in_call):
    delays = {22: 0.04, 23: 0.2, 24: 0.1, 25: 0.3}
    job = simulate(job_of([(31, 4 * MS, 10)], delays, in_call, size=4), interval="10s").run()
    check_kept(job, {25: 0.3, 23: 0.2, 24: 0.1})


@pytest.mark.parametrize("when", [13.1, 16.4, 19.7])
def test_a_slow_call_among_too_many_iterations_to_time_or_hold(simulate, when):
    """No burst is long, the overhead limit lets few iterations be timed, and the ring holds 3 s of them."""
    scripts = job_of([(26, 550_000, 10)], {when: 0.15}, in_call=True)
    job = simulate(scripts, costs=full_host(), ring=1 << 14).run()
    assert "iterations" in job.report()["overhead"]["skipped"]
    check_kept(job, {when: 0.15})


def test_one_too_slight_for_the_overhead_limit_is_kept_when_the_ranks_have_ended(simulate):
    job = simulate(job_of([(20, 3 * MS, 10)], {6: 0.02}), costs=Costs(start=0.3, step=0.004))
    assert not job.run(until=10 * SECOND).regions("outlier")
    check_kept(job.run(), {6: 0.02})
    assert "outliers" not in job.report()["overhead"]["skipped"]


@pytest.mark.parametrize("when", [1, 21, 26, 29.5, 33])
def test_near_the_beginning_or_end_of_a_stage(simulate, when):
    job = simulate(job_of([(28, 4 * MS, 10), (10, 4 * MS, 30)], {when: 0.2}), costs=full_host()).run()
    check_kept(job, {when: 0.2})


def test_a_slower_stage_has_no_slow_iterations_and_crowds_out_none(simulate):
    job = simulate(job_of([(12, 4 * MS, 10), (12, 150 * MS, 10)], {5: 0.05})).run()
    assert len(job.report()["stages"]) == 2
    check_kept(job, {5: 0.05})


def test_a_pause_between_two_stages_is_none(simulate):
    job = simulate(job_of([(15, 4 * MS, 10), (10, 4 * MS, 30)], {14.99: 0.6})).run()
    assert len(job.report()["stages"]) == 2
    check_kept(job, {})


def test_a_full_trace_reports_them_too(simulate):
    job = simulate(job_of([(8, 4 * MS, 10)], {5: 0.2}), full=True).run()
    assert [slow["excess"] for slow in job.report()["slow_iterations"]] == approx([0.2], abs=0.005)
