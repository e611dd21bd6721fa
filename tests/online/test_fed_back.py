"""A --full run folder goes through the same leaves and roots again, on a fake clock."""

import pytest

import onlinetrace
from onlinetrace.config import Config
from onlinetrace.job import Job
from onlinetrace.online.controller import Controller
from onlinetrace.online.local import LocalTree
from onlinetrace.store.create import create
from onlinetrace.store.folder import RunFolder
from tests.support import jobs
from tests.support.run_folder import open_recording


def fed_back(source, output, ranks_per_host):
    folder, config = RunFolder(source), Config()
    job = Job(key="k", size=folder.report.ranks, command=["app"], cwd=output.parent, config=config)
    tree = LocalTree(job, open_recording(folder, config.clustering.min_burst), ranks_per_host)
    controller = Controller(job, tree, tree.clock)
    controller.wait_for_ranks()
    controller.start(create(output), recorded_sites=folder.sites)
    controller.finish()
    return onlinetrace.open(output).report


def main_stages(report):
    return [stage for stage in report["stages"] if stage["role"] == "main"]


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    program = jobs.build(jobs.ROOT / "tests/online/programs/three_stages.c", folder)
    options = "--full", "--overhead", "unlimited"
    began = jobs.run(jobs.traced(2, folder / "run", *options, program, folder / "run/report.json")).stdout
    return folder / "run", float(began)


@pytest.mark.parametrize("ranks_per_host", [1, 2])
def test_it_gives_the_live_calls_and_stages(live, tmp_path, ranks_per_host):
    folder, began = live
    before, after = onlinetrace.open(folder).report, fed_back(folder, tmp_path / "run", ranks_per_host)
    assert after["state"] == "finished" and after["calls"].keys() == before["calls"].keys()
    for name, call in before["calls"].items():
        assert after["calls"][name] == call | {"time": pytest.approx(call["time"], rel=1e-3, abs=1e-5)}
    assert after["compute_time"] == pytest.approx(before["compute_time"], rel=1e-3)
    for report in before, after:
        assert [stage["behaviour"] for stage in main_stages(report)] == [1, 2, 1]
        assert [stage["start"] - began for stage in main_stages(report)[1:]] == pytest.approx([4, 8], abs=0.5)
    assert {region["behaviour"] for region in after["regions"]} >= {1, 2}


def test_a_folder_without_a_full_trace_is_refused():
    with pytest.raises(onlinetrace.InputError, match="--full"):
        open_recording(RunFolder(jobs.ROOT / "tests/store/format-1"), 20e-6)
