"""Whatever a job does, its regions stand for no more than all of it, and a warning says when for too little."""

import numpy as np
import pytest

from tests.support.jobs import bytes_under
from tests.support.simulation import MS, SECOND, Script


def unruly(seed):
    """Loops that take turns, drift, pause or never repeat."""
    random, script = np.random.default_rng(seed), Script(seed, jitter=0.03)
    for _ in range(random.integers(1, 6)):
        line, seconds = 10 * int(random.integers(1, 4)), random.choice([0.3, 2, 6])
        growth, pause = random.choice([1, 1, 3]), random.choice([0, 0, 0, 5 * SECOND])
        bursts = 10 * MS * np.geomspace(1, growth, int(100 * seconds / growth))
        bursts[random.integers(len(bursts))] += pause
        wandering = random.random() < 0.2
        for step, burst in enumerate(bursts):
            script.call("MPI_Barrier", line + 100 * wandering * (step // 20), int(burst))
    return [script]


@pytest.mark.parametrize("seed", range(24))
def test_low_coverage_is_always_said(simulate, seed):
    budget, full = [20_000, 60_000, 1_000_000][seed % 3], seed % 8 == 7
    job = simulate(unruly(seed), budget=budget, full=full).run()
    covered = sum(region["coverage"] for region in job.regions("full" if full else "representative"))
    assert covered <= 1 + 1e-9
    assert ("low_coverage" in job.report()["warnings"]) == (covered < 0.8)
    assert bytes_under(job.path / "trace") <= budget
    for region in job.regions("outlier"):
        slow = region["outlier"]
        assert region["start"] <= slow["start"] <= slow["start"] + slow["duration"] <= region["end"] + 1e-9


def test_regions_stand_for_the_whole_run_past_the_last_listed_stage(simulate, monkeypatch):
    monkeypatch.setattr("onlinetrace.structure.stages.MOST_STAGES", 8)
    script = Script(jitter=0)
    for step in range(3000):
        script.call(["MPI_Barrier", "MPI_Bcast", "MPI_Allreduce"][step // 100 % 3], 10, MS - 5100)
    job = simulate([script], interval="0.1s", stability={"in_a_row": 1, "tolerance": 0.2}).run()
    report = job.report()
    assert len(report["stages"]) == 8 and "too_many_stages" in report["warnings"]
    assert [stage["end"] - stage["start"] for stage in report["stages"]] == pytest.approx([0.1] * 8, abs=0.01)
    assert [region["coverage"] for region in job.regions()] == pytest.approx([1 / 3] * 3, abs=0.02)
