"""Made-up jobs with a long pause or a slow iteration among iterations of 10 ms."""

import pytest

from tests.support.simulation import MS, SECOND, spmd


def with_delays(bursts=None, calls=None, iterations=700, size=2):
    """Delays are in seconds, by (rank, iteration, which of the two bursts or calls)."""

    def body(rank, script):
        for iteration in range(iterations):
            for half, name in enumerate(["MPI_Bcast", "MPI_Barrier"]):
                burst, call = (
                    int((each or {}).get((rank, iteration, half), 0) * SECOND) for each in (bursts, calls)
                )
                script.call(name, 10 + half, 5 * MS + burst, 5000 + call)

    return spmd(size, body, jitter=0.001)


def stop_us_too(job, start, end):
    """The front-end and the agents sleep through the pause, and wake as it ends."""
    tree, wait = job.tree, job.tree.wait

    def suspended(timeout):
        if not tree.now <= start < tree.now + timeout * SECOND:
            return wait(timeout)
        tree.advance(end)
        return False

    job.controller.tree.wait = suspended


PLACES = {
    "in bursts": {"bursts": {(0, 400, 0): 12, (1, 400, 0): 12}},
    "in calls": {"calls": {(0, 400, 1): 12, (1, 400, 1): 12}},
    "in both": {"bursts": {(1, 400, 0): 12}, "calls": {(0, 400, 0): 12}},
}


def check_left_out(job):
    (region,) = job.regions()
    assert (region["end"] - region["start"]) / region["iterations"] == pytest.approx(0.01, rel=0.01)
    assert region["error"] < 0.005
    assert region["coverage"] == pytest.approx(7 / 19, abs=0.01)
    assert len(job.report()["stages"]) == 1 and "low_coverage" in job.report()["warnings"]


@pytest.mark.parametrize("waking", [-20 * MS, 50 * MS], ids=["we wake first", "the ranks wake first"])
@pytest.mark.parametrize("delays", PLACES.values(), ids=PLACES)
def test_a_suspension_is_named_and_no_region_holds_it(simulate, delays, waking):
    job = simulate(with_delays(**delays))
    stop_us_too(job, 4 * SECOND, 16 * SECOND + waking)
    report = job.run().report()
    check_left_out(job)
    assert "stood still for 12.0 s from 4.0 s on" in report["warnings"]["suspended"]
    assert len(report["regions"]) == 1 and "loop_paused" not in report["warnings"]
    assert report["stages"][0]["iteration_time"] == pytest.approx(0.01, rel=0.01)


@pytest.mark.parametrize("delays", PLACES.values(), ids=PLACES)
def test_a_rare_pause_of_the_programs_own_is_an_outlier_and_no_part_of_the_profile(simulate, delays):
    job = simulate(with_delays(**delays)).run()
    check_left_out(job)
    warnings = job.report()["warnings"]
    assert "stood still for 12.0 s from 4.0 s on" in warnings["loop_paused"] and "suspended" not in warnings
    (region,) = job.regions("outlier")
    assert region["outlier"]["excess"] == pytest.approx(12, rel=0.01)


def test_pauses_that_recur_are_part_of_the_behaviour(simulate):
    job = simulate(
        with_delays({(0, step, 0): 2 for step in range(300, 3000, 300)}, iterations=3000, size=1)
    ).run()
    (region,) = job.regions()
    assert (region["end"] - region["start"]) / region["iterations"] == pytest.approx(5, rel=0.01)
    assert sum(region["coverage"] for region in job.report()["regions"]) > 0.95
    assert "loop_paused" not in job.report()["warnings"]


def check_holds_its_figures(region):
    slow = region["outlier"]
    assert region["start"] <= slow["start"] <= slow["start"] + slow["duration"] <= region["end"] + 1e-9


@pytest.mark.parametrize("interval", [None, "0.3s", "2s"])
def test_an_iteration_with_two_slow_bursts_is_one_outlier(simulate, interval):
    options = {"interval": interval, "stability": {"in_a_row": 1}} if interval else {}
    job = simulate(
        with_delays({(0, 500, 0): 0.995, (0, 500, 1): 0.995}, size=1, iterations=900), **options
    ).run()
    (region,) = job.regions("outlier")
    assert (region["outlier"]["start"], region["outlier"]["duration"]) == pytest.approx((5.005, 2), abs=0.01)
    check_holds_its_figures(region)


@pytest.mark.parametrize(("rank", "iteration"), [(1, 300), (0, 699)], ids=["not the lead", "the last"])
def test_a_slow_burst_that_no_iteration_of_the_lead_shows_is_held_too(simulate, rank, iteration):
    (region,) = simulate(with_delays({(rank, iteration, 1): 0.3})).run().regions("outlier")
    assert region["outlier"]["rank"] == rank
    assert region["outlier"]["excess"] == pytest.approx(0.3, abs=0.02)
    check_holds_its_figures(region)
