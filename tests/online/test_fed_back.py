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
from tests.support.mixtures import analysed
from tests.support.run_folder import open_recording
from tests.support.simulated import MS, Call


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


def test_a_real_job_gives_its_live_calls(tmp_path):
    program = jobs.build(jobs.ROOT / "tests/answers/programs/halo.c", tmp_path)
    jobs.run(jobs.traced(2, tmp_path / "live", "--full", program))
    before, after = (
        onlinetrace.open(tmp_path / "live").report,
        fed_back(tmp_path / "live", tmp_path / "run", 1),
    )
    assert after["state"] == "finished" and after["calls"].keys() == before["calls"].keys()
    for name, call in before["calls"].items():
        assert after["calls"][name] == call | {"time": pytest.approx(call["time"], rel=1e-3, abs=1e-5)}
    assert after["compute_time"] == pytest.approx(before["compute_time"], rel=1e-3)


@pytest.mark.parametrize("ranks_per_host", [1, 2])
def test_a_simulated_job_gives_its_stages(tmp_path, ranks_per_host):
    first, second = [Call("MPI_Allreduce", 10, 10 * MS)] * 400, [Call("MPI_Barrier", 20, 4 * MS)] * 1000
    job = analysed(tmp_path / "live", lambda rank: [*first, *second, *first], 2, full=True)
    after = fed_back(job.path, tmp_path / "run", ranks_per_host)
    for report in job.report(), after:
        assert [stage["behaviour"] for stage in main_stages(report)] == [1, 2, 1]
        assert [stage["start"] for stage in main_stages(report)[1:]] == pytest.approx([4, 8], abs=0.1)
    assert {region["behaviour"] for region in after["regions"]} >= {1, 2}


def test_a_folder_without_a_full_trace_is_refused():
    with pytest.raises(onlinetrace.InputError, match="--full"):
        open_recording(RunFolder(jobs.ROOT / "tests/store/format-1"), 20e-6)
