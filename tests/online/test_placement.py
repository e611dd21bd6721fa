import os

import pytest

from onlinetrace.model.machine import SharedCores
from onlinetrace.online.cpus import too_confined
from onlinetrace.online.placement import leaf as placement
from onlinetrace.online.placement.root import PlacementFeature
from onlinetrace.online.windows.rank_times import RankTimes
from tests.online.watching import SECOND, Watch


@pytest.fixture
def cluster(monkeypatch):
    """Makes hosts of 4 cores with 2 CPUs each. `cpus` gives each rank's, and a rank's pid is its number."""
    monkeypatch.setattr(placement, "physical_cores", lambda: {cpu: cpu % 4 for cpu in range(8)})

    def make(hosts, ranks_per_host, cpus):
        monkeypatch.setattr(os, "sched_getaffinity", cpus)
        return Watch(
            PlacementFeature, hosts, ranks_per_host, pids={r: r for r in range(hosts * ranks_per_host)}
        )

    return make


@pytest.mark.parametrize(
    ("allowed", "sharing"),
    [
        ([{0}, {1}], []),
        ([{0, 1}, {0, 1}], []),
        ([{0}, {0}, {1}], [0, 1]),
        ([{0, 1}, {0, 1}, {0, 1}], [0, 1, 2]),
        ([{0}, {1}, {0, 1}, {2, 3}], [0, 1, 2]),
        ([{0, 1}, {1, 2}, {0, 2}, {0, 1}], [0, 1, 2, 3]),
    ],
)
def test_ranks_share_when_they_outnumber_the_cores_that_they_may_use(allowed, sharing):
    assert too_confined(dict(enumerate(map(frozenset, allowed)))) == sharing


def test_ranks_are_mapped_to_hosts_and_cores_and_the_map_is_not_sent_every_window(cluster):
    with cluster(3, 2, lambda rank: {0} if rank >= 4 else {rank % 2, rank % 2 + 4}) as job:
        for _ in range(5):
            findings = job.window(1)
        assert job.ask("placement.look", None, 1).value["hosts"] == []
    placed = findings.report.placement
    assert [(host.name, host.ranks, placed.bindings[host.binding]) for host in placed.hosts] == [
        ("node0", "0-1", ["0,4", "1,5"]),
        ("node1", "2-3", ["0,4", "1,5"]),
        ("node2", "4-5", ["0", "0"]),
    ]
    assert placed.shared_cores == [SharedCores(host="node2", ranks="4-5", cores="0")]
    assert "Ranks 4-5 on node2" in findings.warnings["shared_core"]


@pytest.mark.parametrize(("cpus", "warned"), [([0, 4], True), ([0, 1], False), (range(8), False)])
def test_two_threads_of_a_core_count_as_shared_only_when_cores_are_left_over(cluster, cpus, warned):
    with cluster(1, len(cpus), lambda rank: {cpus[rank]}) as job:
        assert ("shared_core" in job.window(1).warnings) == warned


@pytest.mark.parametrize(("load", "slow"), [(0.9, ["node7"]), (0.66, [])])
def test_a_host_that_computes_much_longer_than_the_others_is_named(cluster, load, slow):
    with cluster(20, 1, lambda rank: {0}) as job:
        for number, host in enumerate(job.hosts):
            useful = 2 * SECOND * (load if number == 7 else 0.595 + number / 2000)
            host.part(RankTimes).times[number] = [useful, 2 * SECOND]
        findings = job.window(2)
    named = findings.report.placement.slow_hosts
    assert [host.host for host in named] == slow and ("slow_host" in findings.warnings) == bool(slow)
    assert not slow or named[0].ratio == pytest.approx(1.5, rel=0.01)
    assert not slow or "on node7 (1.5" in findings.warnings["slow_host"]


def test_the_map_is_bounded(cluster, monkeypatch):
    for module in ("leaf", "root"):
        monkeypatch.setattr(f"onlinetrace.online.placement.{module}.MOST_HOSTS", 25)
    with cluster(30, 2, lambda rank: {rank // 2 + 8}) as job:
        findings = job.window(1)
    placed = findings.report.placement
    assert (len(placed.hosts), len(placed.bindings), len(placed.shared_cores)) == (25, 16, 8)
    assert "29 more hosts" in findings.warnings["shared_core"]
