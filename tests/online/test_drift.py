"""Made-up jobs whose iterations grow or shrink."""

import numpy as np
import pytest

from tests.support.jobs import bytes_under
from tests.support.simulation import MS, ring_exchange, spmd


def paced(milliseconds_at, seconds=20, jitter=0.01, fixed=0, bytes_per_ms=0):
    """An iteration takes `milliseconds_at(the seconds so far)`, of which `fixed` are a burst of their own."""

    def body(rank, script):
        now = 0
        while now < seconds:
            length = milliseconds_at(now)
            message = 1000 + int(bytes_per_ms * length)
            ring_exchange(rank, 2, script, int((length - fixed) * MS), message=message)
            script.call("MPI_Barrier", 20, fixed * MS)
            now += length / 1000

    return spmd(2, body, jitter)


def ramp(times, milliseconds):
    return lambda now: np.interp(now, times, milliseconds)


DRIFTS = {
    "fivefold": (ramp([0, 20], [2, 10]), 20, {}),
    "downwards": (ramp([0, 20], [10, 2]), 20, {}),
    "too fast to settle": (ramp([0, 8], [2, 10]), 8, {}),
    "irregular": (ramp([0, 20], [2, 10]), 20, {"jitter": 0.15}),
    "in one burst of two": (ramp([0, 30], [4, 20]), 30, {"fixed": 2}),
    "with its messages": (ramp([0, 30], [4, 20]), 30, {"bytes_per_ms": 10_000}),
    "of long iterations": (ramp([0, 60], [40, 200]), 60, {}),
    "after a steady start": (ramp([15, 60], [8, 40]), 60, {}),
}


@pytest.mark.parametrize(("length_at", "seconds", "options"), DRIFTS.values(), ids=DRIFTS)
def test_a_drift_is_measured_and_regions_are_kept_along_it(simulate, length_at, seconds, options):
    job = simulate(paced(length_at, seconds, **options), budget="1MB").run()
    report, regions = job.report(), job.regions()
    drifting = [stage for stage in report["stages"] if stage["drift"]]
    assert sum(stage["end"] - stage["start"] for stage in drifting) > 0.7 * seconds
    for stage in drifting:
        truth = {"first": length_at(stage["start"]) / 1000, "last": length_at(stage["end"]) / 1000}
        assert stage["drift"] == pytest.approx(truth, rel=0.1)
    assert "drift" in report["warnings"] and not {"speed_changed", "low_coverage"} & report["warnings"].keys()
    assert not job.regions("outlier")
    assert 0.9 <= sum(region["coverage"] for region in regions) <= 1.001
    lengths = length_at(np.linspace(0, seconds, 1000))
    paces = [1000 * (region["end"] - region["start"]) / region["iterations"] for region in regions]
    for region, pace in zip(regions, paces, strict=True):
        assert region["coverage"] <= np.mean(np.abs(np.log(lengths / pace)) < np.log(1.5))
    # Weighted by their coverage, they give the run's number of iterations.
    rate = sum(region["coverage"] / pace for region, pace in zip(regions, paces, strict=True))
    assert rate == pytest.approx(np.mean(1 / lengths), rel=0.1)


def test_the_warning_gives_the_drift_in_words_and_a_small_budget_holds(simulate):
    def check(job):
        assert bytes_under(job.path / "trace") <= 25_000

    warnings = (
        simulate(paced(ramp([0, 20], [20, 100])), budget=25_000, after_step=check).run().report()["warnings"]
    )
    assert "an iteration grows from 2" in warnings["drift"] and "between 0 and 20 s" in warnings["drift"]
    assert "low_coverage" in warnings


def spells(now):
    return 4 * np.random.default_rng(int(now / 1.5)).uniform(1, 1.6)


@pytest.mark.parametrize(
    "length_at",
    [lambda now: 4, lambda now: 4 if now < 12 else 12, spells],
    ids=["steady", "a step", "a busy machine"],
)
def test_steps_and_noise_are_no_drift(simulate, length_at):
    job = simulate(paced(length_at, 24, jitter=0.05)).run()
    report = job.report()
    assert "drift" not in report["warnings"] and not any(stage["drift"] for stage in report["stages"])
    assert len(job.regions()) == 1
