"""Real MPI jobs whose structure is known by construction."""

import json
from pathlib import Path

import numpy as np
import pytest

import onlinetrace
from tests.support import jobs

pytestmark = jobs.BY_THE_CLOCK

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
    run, result = trace("three", 4)
    iterations, *spent = map(float, result.stdout.split())
    clusters = sorted(run.report["clusters"][:3], key=lambda cluster: cluster["mean_duration"])
    assert [cluster["share"] for cluster in clusters] == pytest.approx(np.array(spent) / sum(spent), abs=0.02)
    assert clusters[0]["code"] == clusters[1]["code"] != clusters[2]["code"]
    counts = {name: call["count"] for name, call in run.report["calls"].items()}
    assert counts == {"MPI_Sendrecv": 10 * iterations, "MPI_Barrier": 2 * iterations, "MPI_Reduce": 2}


def test_error_agrees_with_the_programs_own_timing(trace, tmp_path):
    # It never settles, so the region is checked against the whole run, whose edges the program knows.
    (tmp_path / "never.yaml").write_text("stability: {in_a_row: 1000}\nbudget: 20kB\ninterval: 1min")
    run, _ = trace("timed", 3, "--config", tmp_path / "never.yaml")
    region = main_region(run)
    first = run.events(region["id"], ranks=0)["start"][0].as_py() / 1e9
    ends = np.array([np.loadtxt(tmp_path / f"times-{rank}") for rank in range(2)])
    waits = ends[:, :, 1] - ends[:, :, 0]
    whole = np.diff(ends[:, :, 1], prepend=0)
    start = np.abs(ends[0, :, 0] - first).argmin()
    kept = slice(start, start + region["iterations"])
    gap = abs(waits[:, kept].sum() / whole[:, kept].sum() - waits.sum() / whole.sum())
    assert region["error"] == pytest.approx(gap, abs=0.005)


def test_nested_periods(trace):
    run, _ = trace("nested", 4)
    region = main_region(run)
    assert region["period"]["nesting"] == [1, 9]
    assert calls_per_iteration(run, region) == {9}


def test_an_iteration_longer_than_a_window(trace):
    run, _ = trace("slow", 9, "--interval", "0.25s")
    assert len({stage["behaviour"] for stage in run.report["stages"]}) <= 1
    assert calls_per_iteration(run, main_region(run)) == {3}


def test_an_iteration_of_20_microseconds(trace):
    run, _ = trace("tiny", 4, "--budget", "300kB")
    region = main_region(run)
    assert region["iterations"] > 100
    assert calls_per_iteration(run, region) == {2}
    assert not any(run.messages(region["id"])["crosses_edge"].to_pylist())
    assert run.report["calls"]["MPI_Barrier"]["count"] == pytest.approx(400_000, abs=2)


def test_messages_in_flight_from_any_source_are_never_paired_wrongly(trace):
    run, _ = trace("serial", 4)
    region = main_region(run)
    messages = run.messages(region["id"]).to_pandas()
    paired = messages.dropna(subset=["sent", "received"])
    assert len(paired) >= 4 * (region["iterations"] - 2) > 50
    assert (paired["bytes"] == paired["bytes_received"]).all()
    assert len(messages) > len(paired)
    assert messages["crosses_edge"].sum() == len(messages) - len(paired)


def test_a_master_with_workers(trace):
    run, _ = trace("master", 4, ranks=4)
    region = main_region(run)
    assert region["ranks"] == 4
    assert region["stable"]
    messages = run.messages(region["id"]).to_pandas()
    assert set(messages["sender"]) == {0, 1, 2, 3}
    # A cut by time leaves at most 6 crossing, and one by iterations is taken only within three times that,
    # by an estimate that can be a third too low.
    assert messages["crosses_edge"].sum() <= 27


def test_random_work_is_cut_by_time(trace):
    run, _ = trace("aimless", 4)
    region = main_region(run)
    assert region["iterations"] is None
    assert region["period"] is None
    assert region["events"] > 100


def test_a_behaviour_in_the_last_fifth(trace):
    run, _ = trace("late", 20)
    assert [stage["behaviour"] for stage in run.report["stages"]] == [1, 2]
    last = regions(run)[-1]
    assert last["behaviour"] == 2
    assert set(run.events(last["id"])["call"].to_pylist()) == {"MPI_Barrier"}


def test_one_slow_iteration_in_5000(trace):
    run, _ = trace("hiccup", 5)
    worst = max(regions(run, "outlier"), key=lambda region: region["outlier"]["excess"])
    line = next(
        number for number, text in enumerate(SOURCE.read_text().splitlines(), 1) if "before the slow" in text
    )
    assert worst["outlier"]["rank"] == 1
    assert f"known.c:{line}" in worst["outlier"]["code"]
    assert worst["iterations"] >= 3
    assert len(run.report["stages"]) == 1


def test_full_keeps_every_call(trace):
    run, _ = trace("nested", 3, "--full")
    calls = 2 * 250 * 9  # ranks, iterations of 12 ms, and calls in each
    assert sum(call["count"] for call in run.report["calls"].values()) == calls
    assert run.events().num_rows == calls + 2  # with MPI_Finalize


def test_a_region_is_announced_and_can_be_captured_while_the_job_runs(program, tmp_path):
    with jobs.start(jobs.traced(2, tmp_path / "run", program, "endless", 100), cwd=tmp_path) as job:
        try:
            assert any("kept region" in line for line in job.stderr)
            assert json.loads((tmp_path / "run" / "report.json").read_text())["state"] == "running"
            jobs.run([jobs.CLI, "capture", tmp_path / "run"])
        finally:
            (tmp_path / "stop").touch()
            job.communicate()
    run = onlinetrace.open(tmp_path / "run")
    (region,) = regions(run, "requested")
    assert run.events(region["id"]).num_rows == region["events"] > 0
