"""Counters that only some ranks have, and more pairs of sites than a report lists."""

import json

import numpy as np
import pytest

from tests.support.simulation import MS, spmd

RATES = {"instructions": 2.0, "cycles": 1.0, "cache-misses": 0.01}  # a nanosecond


def counted(simulate, names_of, memory_counter=None, counting=lambda times: times >= 0):
    def prepare(ranks, calls):
        for rank, own in zip(ranks, calls, strict=True):
            rank.counters, rank.memory_counter = names_of(rank.rank), memory_counter
            for slot, name in enumerate(rank.counters):
                counts = own.measured["cpu"] * RATES[name]
                own.measured["counters"][:, slot] = np.where(counting(own.events["end"]), counts, -1)

    def body(rank, script):
        for _ in range(2000):
            script.call("MPI_Barrier", 10, 2 * MS)

    return simulate(spmd(4, body), ranks_per_host=2, prepare=prepare).run()


@pytest.mark.parametrize("lacking", [{0, 1}, {1}, {3}])
def test_a_counter_that_some_ranks_lack_changes_no_rate(simulate, lacking):
    job = counted(simulate, lambda rank: tuple(RATES)[rank in lacking :])
    report = job.report()
    assert report["metrics"] == ["duration"]
    assert report["clusters"][0]["counters"] == pytest.approx(
        {name: 1e9 * RATES[name] for name in RATES}, rel=1e-3
    )
    assert report["clusters"][0]["ipc"] == pytest.approx(2, rel=1e-3)
    rows = job.rows(job.regions()[0])
    assert set(rows["rank"][rows["counter_instructions"] < 0]) == lacking
    assert rows["counter_cycles"] == pytest.approx(rows["start"] - rows["burst_start"], abs=1)


@pytest.mark.parametrize(
    ("counter", "bandwidth"), [("cache-misses", pytest.approx(64e7, rel=1e-3)), (None, None)]
)
def test_bandwidth_is_given_only_where_misses_are_trips_to_memory(simulate, counter, bandwidth):
    report = counted(simulate, lambda rank: tuple(RATES), counter).report()
    assert report["metrics"] == ["instructions", "ipc"]
    assert report["clusters"][0]["memory_bandwidth"] == bandwidth


@pytest.mark.parametrize("until", [0, 1500 * MS])
def test_counters_that_do_not_count_give_way_to_duration(simulate, until):
    report = counted(simulate, lambda rank: tuple(RATES), counting=lambda times: times < until).report()
    assert report["metrics"] == ["duration"] and "instructions" in report["warnings"]["metrics_unavailable"]
    assert sum(cluster["share"] for cluster in report["clusters"]) > 0.85
    assert "unclustered" not in report["warnings"]


def test_pairs_of_sites_beyond_the_list_are_summed_and_declared(simulate):
    lines = np.random.default_rng(0).integers(60, size=8000).tolist()

    def body(rank, script):
        for line in lines:
            script.call("MPI_Barrier", 10 + line, 100_000)

    job = simulate(spmd(1, body), explains=True).run()
    report, detail = job.report(), json.loads((job.path / "detail.json").read_text())
    pairs = len({*zip([None, *lines], lines, strict=False)})
    assert len(detail["edges"]) + detail["other_edges"]["edges"] == pairs > len(detail["edges"])
    assert sum(edge["count"] for edge in [*detail["edges"], detail["other_edges"]]) == len(lines)
    assert f"{pairs:,}" in report["warnings"]["too_many_edges"]
    assert report["phase_model"]["measured"] == pytest.approx(job.end / 1e9)
