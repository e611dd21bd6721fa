"""Jobs with devices on a fake clock, where every answer is known exactly."""

import pytest
from pytest import approx

from onlinetrace.analysis.analyse import analyse
from onlinetrace.answers.devices import device_replays
from onlinetrace.model.measured import ImportedFrom
from onlinetrace.model.work import LateRank
from onlinetrace.store.folder import RunFolder
from tests.support.by_hand import Rank, finished, meet, predict
from tests.support.simulation import MS

STEPS = 400
EXACT = 0.005


def offloading(folder, kernels, host):
    """In each step a rank launches its kernel, works and waits for it. Then all meet. Lengths are milliseconds."""
    ranks = [Rank() for _ in kernels]
    for _ in range(STEPS):
        for rank, kernel in zip(ranks, kernels, strict=True):
            end = rank.launch("spin", kernel * MS)
            rank.work(host * MS)
            rank.wait_for_device(end)
        if len(ranks) > 1:
            meet(ranks, "MPI_Allreduce", 10)
    return finished(folder, ranks)


@pytest.fixture(scope="module")
def hidden_host(tmp_path_factory):
    return offloading(tmp_path_factory.mktemp("hidden"), [10], 4)


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    return offloading(tmp_path_factory.mktemp("uneven"), [8, 12], 2)


def test_a_kernel_that_hides_the_host_is_the_critical_path(hidden_host):
    report = hidden_host.report()
    assert report["devices"]["in_calls"] == approx(STEPS * 0.006, rel=EXACT)
    assert report["critical_path"][0]["kinds"]["kernel"] == approx(1, abs=EXACT)
    assert report["verdict"]["losses"] == [] and "spin" in report["verdict"]["sentence"]


@pytest.mark.parametrize(
    ("change", "step"), [("--kind=kernel=2", 5), ("--kind=kernel=5", 4), ("--compute=2", 10)]
)
def test_the_longer_of_kernel_and_host_sets_the_pace(hidden_host, change, step):
    assert predict(hidden_host, change)["predicted"] == approx(STEPS * step / 1000, rel=EXACT)


def test_the_slower_device_is_named(uneven):
    report = uneven.report()
    assert report["efficiency"]["device"]["load_balance"] == approx(10 / 12, abs=EXACT)
    loss = report["verdict"]["losses"][0]
    assert (loss["kind"], loss["gain"]) == ("imbalance", approx(2 / 12, abs=EXACT))
    assert "device 0 of rank 1" in report["verdict"]["sentence"]


@pytest.mark.parametrize(
    ("change", "step"), [("--balanced", 10), ("--kind=kernel=2", 6), ("--latency=1us", 12)]
)
def test_the_slower_device_sets_the_pace(uneven, change, step):
    assert predict(uneven, change)["predicted"] == approx(STEPS * step / 1000, rel=EXACT)


def test_the_slower_device_of_a_profile_is_named_where_only_its_hosts_collectives_wait(uneven):
    folder = RunFolder(uneven.path)
    replays = device_replays(folder)
    folder.report.source = ImportedFrom("kineto", ["rank0.json", "rank1.json"])
    folder.report.devices.late_ranks = [LateRank(1, STEPS, STEPS * 0.004)]
    loss = analyse(folder.documents, [], replays).verdict.losses[0]
    assert (loss.kind, loss.gain) == ("imbalance", approx(2 / 12, abs=EXACT))
