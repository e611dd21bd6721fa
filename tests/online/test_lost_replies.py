"""Whatever replies are lost or late, the totals are exact or the report says what they lack."""

import numpy as np
import pytest

from onlinetrace.model.records import Op
from onlinetrace.ranges import parse_ranks
from tests.support.jobs import bytes_under
from tests.support.simulation import MS, SECOND, Script, Simulation, UnreliableTree

RANKS, STEPS = 6, 1500
LACKS = {"missing_ranks", "incomplete_totals"}


def scripts(seed):
    """Two behaviours. Every burst is long enough for a cluster."""
    made = [Script(seed + rank, jitter=0.02) for rank in range(RANKS)]
    for rank, script in enumerate(made):
        for step in range(STEPS):
            script.call(
                "MPI_Send", 10 + 10 * (step > STEPS // 2), 4 * MS, 1000, Op.SEND, (rank + 1) % RANKS, 100
            )
    return made


def unreliable(folder, seed, budget, share=0.2, **options):
    """Returns the job, and its true compute time."""
    random = np.random.default_rng(seed)

    def fate(host, step):
        return random.choice(UnreliableTree.FATES) if random.random() < share else None

    def check(job):
        assert bytes_under(job.path / "trace") <= budget

    job = Simulation(folder, scripts(seed), 3, after_step=check, fate=fate, budget=budget, **options).run()
    events = [script.events() for script in scripts(seed)]
    return job, sum(each["end"][-1] - (each["end"] - each["start"]).sum() for each in events) / 1e9


def test_totals_are_exact_or_declared_and_the_budget_holds(tmp_path_factory):
    exact = 0
    for seed in range(20):
        job, compute = unreliable(tmp_path_factory.mktemp("job"), seed, budget=(30_000, 200_000)[seed % 2])
        report = job.report()
        call = report["calls"]["MPI_Send"]
        if report["warnings"].keys() & LACKS:
            assert call["count"] <= RANKS * STEPS and report["compute_time"] <= compute * (1 + 1e-9)
            continue
        exact += 1
        assert (call["count"], call["bytes_sent"]) == (RANKS * STEPS, RANKS * STEPS * 100)
        assert report["compute_time"] == pytest.approx(compute, rel=1e-9)
        assert report["load"]["mean"] == pytest.approx(compute / RANKS, rel=1e-9)
        # Only bursts from before their cluster was first seen, in one window or two, can be in none.
        assert 0.8 * RANKS * STEPS < sum(cluster["count"] for cluster in report["clusters"]) <= RANKS * STEPS
    assert exact >= 15


def test_a_full_trace_has_every_call_once_or_says_whose_it_lacks(tmp_path_factory):
    whole = 0
    for seed in range(12):
        job, _ = unreliable(tmp_path_factory.mktemp("job"), seed, budget=10**6, full=True)
        report = job.report()
        (region,) = report["regions"]
        rows = job.rows(region)
        lacking = [parse_ranks(gone["ranks"]) for gone in report["missing"]]
        if message := report["warnings"].get("incomplete_trace"):
            lacking.append(parse_ranks(message.partition(" of rank")[2].split()[-7].rstrip(",")))
        for rank in range(RANKS):
            ordinals = rows["ordinal"][rows["rank"] == rank]
            assert np.array_equal(ordinals, np.arange(len(ordinals)))
            assert len(ordinals) == STEPS or any(rank in ranks for ranks in lacking)
        assert lacking or region["events"] == RANKS * STEPS
        whole += not lacking
    assert whole >= 4


def test_a_host_whose_totals_never_arrive_is_named(simulate):
    def fate(host, step):
        return "reply lost" if (host, step) == (1, "windows.sample") and job.tree.now > 3 * SECOND else None

    job = simulate(scripts(0), ranks_per_host=3, fate=fate)
    report = job.run().report()
    assert report["calls"]["MPI_Send"]["count"] < RANKS * STEPS
    assert "ranks 3-5" in report["warnings"]["incomplete_totals"]


def test_a_silent_spell_of_the_only_host_changes_neither_the_totals_nor_the_stages(simulate):
    def fate(host, step):
        return "late" if 1.5 * SECOND < job.tree.now < 2.5 * SECOND else None

    job = simulate(scripts(0), ranks_per_host=RANKS, fate=fate, interval="0.2s")
    report = job.run().report()
    assert report["calls"]["MPI_Send"]["count"] == RANKS * STEPS and not report["warnings"].keys() & LACKS
    assert [stage["behaviour"] for stage in report["stages"]] == [1, 2]
