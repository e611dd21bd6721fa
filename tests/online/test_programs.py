"""Real MPI jobs whose structure is known by construction.

Whether a job settles, and which of its iterations are the slowest, depends on the machine. That is tested on a fake
clock, in test_cuts.py and test_structures.py, and measured by benchmarks/known_programs.py.
"""

from pathlib import Path

import numpy as np
import pytest

import onlinetrace
from tests.launch import watch
from tests.support import jobs

pytestmark = pytest.mark.alone

SOURCE = Path(__file__).parent / "programs" / "known.c"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return jobs.build(SOURCE, tmp_path_factory.mktemp("known"))


@pytest.fixture
def trace(program, tmp_path):
    def run(mode, seconds, *options, ranks=2):
        result = jobs.run(
            jobs.traced(ranks, tmp_path / "run", *options, program, mode, seconds), cwd=tmp_path
        )
        opened = onlinetrace.open(tmp_path / "run")
        assert opened.report["state"] == "finished"
        assert "internal" not in [warning["code"] for warning in opened.report["warnings"]], result.stderr
        return opened, result

    return run


def regions(run, kind="representative"):
    return [region for region in run.report["regions"] if region["kind"] == kind]


def main_region(run):
    return max(regions(run), key=lambda region: region["coverage"])


def calls_per_iteration(run, region):
    events = run.events(region["id"]).to_pandas()
    counts = events.groupby(["rank", "iteration"]).size()
    assert len(counts) == 2 * region["iterations"]
    return set(counts)


def test_three_kinds_of_burst(trace):
    run, result = trace("three", 2)
    iterations, *spent = map(float, result.stdout.split())
    clusters = sorted(run.report["clusters"][:3], key=lambda cluster: cluster["mean_duration"])
    assert [cluster["share"] for cluster in clusters] == pytest.approx(np.array(spent) / sum(spent), abs=0.02)
    assert clusters[0]["code"] == clusters[1]["code"] != clusters[2]["code"]
    counts = {name: call["count"] for name, call in run.report["calls"].items()}
    assert counts == {"MPI_Sendrecv": 10 * iterations, "MPI_Barrier": 2 * iterations, "MPI_Reduce": 2}


def test_nested_periods(trace):
    run, _ = trace("nested", 2)
    region = main_region(run)
    assert region["period"]["nesting"] == [1, 9]
    assert calls_per_iteration(run, region) == {9}


def test_an_iteration_of_20_microseconds(trace):
    run, result = trace("tiny", 2, "--budget", "300kB")
    region = main_region(run)
    assert calls_per_iteration(run, region) == {2}
    assert not any(run.messages(region["id"])["crosses_edge"].to_pylist())
    assert run.report["calls"]["MPI_Allreduce"]["count"] == 2 * int(result.stdout)


def test_messages_in_flight_from_any_source_are_never_paired_wrongly(trace):
    run, _ = trace("serial", 2)
    region = main_region(run)
    messages = run.messages(region["id"]).to_pandas()
    paired = messages.dropna(subset=["sent", "received"])
    assert len(paired) >= 4 * (region["iterations"] - 2) > 50
    assert (paired["bytes"] == paired["bytes_received"]).all()
    assert len(messages) > len(paired)
    assert messages["crosses_edge"].sum() == len(messages) - len(paired)


def test_a_master_with_workers(trace):
    run, _ = trace("master", 2, ranks=4)
    region = main_region(run)
    assert region["ranks"] == 4
    messages = run.messages(region["id"]).to_pandas()
    assert set(messages["sender"]) == {0, 1, 2, 3}
    paired = messages[~messages["crosses_edge"]]
    assert len(paired) > len(messages) / 2 and (paired["sent"] < paired["received"]).all()


def test_full_keeps_every_call(trace):
    run, _ = trace("nested", 0.75, "--full")
    calls = 2 * 63 * 9  # ranks, iterations of 12 ms, and calls in each
    assert sum(call["count"] for call in run.report["calls"].values()) == calls
    assert run.events().num_rows == calls + 2  # with MPI_Finalize


def test_a_region_is_announced_and_can_be_captured_while_the_job_runs(program, tmp_path):
    with jobs.start(jobs.traced(2, tmp_path / "run", program, "endless", 100), cwd=tmp_path) as job:
        try:
            assert any("kept region" in line for line in job.stderr)
            assert watch.wait_for(lambda: watch.report(tmp_path / "run"))["state"] == "running"
            jobs.run([jobs.CLI, "capture", tmp_path / "run"])
        finally:
            (tmp_path / "stop").touch()
            job.communicate()
    run = onlinetrace.open(tmp_path / "run")
    (region,) = regions(run, "requested")
    assert run.events(region["id"]).num_rows == region["events"] > 0
