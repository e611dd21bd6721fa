"""Real jobs against their own timers. test_shapes.py has the same shapes on a fake clock."""

import os
import sys
from functools import cache

import pytest
from pytest import approx

from tests.launch import watch
from tests.support.jobs import ROOT, RUN, build, mpirun, need, run, start, traced
from tests.support.planted import SHAPES, SOURCE, ideal_time, names_line, own_clock, own_work, report_of

pytestmark = pytest.mark.alone

ITERATIONS = 60


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(SOURCE, tmp_path_factory.mktemp("planted"))


@pytest.fixture(scope="module")
def planted(program, tmp_path_factory):
    """A run of each shape, made when first asked for: its folder, and its timing by its own clocks.

    Every event is kept, so the replay and the program's timers cover the same time, however that was disturbed.
    The work is paced by the CPU's clock, so a rank that loses its core still does all of it.
    """

    @cache
    def run_of(name):
        folder = tmp_path_factory.mktemp(name) / "run"
        command = traced(2, folder, "--full", program, name, ITERATIONS, *SHAPES[name].times)
        return folder, own_clock(command, env={"PACE": "cpu", "BURSTS": str(folder.with_name("bursts"))})

    return run_of


@pytest.mark.parametrize("name", ["imbalance", "chain", "late", "path"])
def test_the_factors_agree_with_the_programs_own_clock(planted, name):
    folder, (ran, worked, off_cpu) = planted(name)
    report, (work, head_start) = report_of(folder), own_work(folder.with_name("bursts"))
    load, (path,) = report["load"], report["critical_path"]
    # A rank can also lose its core between a timer and a call, though far more rarely than in its work.
    error = 0.02 + off_cpu / 10
    assert [load["mean"], load["max"], load["elapsed"]] == approx(
        [worked.mean(), worked.max(), ran], rel=error
    )
    assert path["work"] == approx(worked.sum(), rel=error)
    assert 0.98 * ideal_time(name, work) < path["span"] < (1 + error) * ideal_time(name, work) + head_start
    truth = {"load_balance": worked.mean() / worked.max(), "communication": worked.max() / ran}
    assert {factor: report["efficiency"][factor] for factor in truth} == approx(truth, abs=error)
    in_phases = sum(phase["weight"] * phase["mean_duration"] for phase in report["phases"])
    assert 0.98 * ran - head_start < in_phases < 1.02 * ran
    assert report["phases"][0]["weight"] == ITERATIONS


def test_polling_is_not_work(planted):
    """Rank 1 polls for as long as rank 0 works, less its own first work. A stall between polls can count as work."""
    folder, timers = planted("polled")
    work, _ = own_work(folder.with_name("bursts"))
    polling = work[0].sum() - work[1, :, 0].sum()
    assert (
        0.98 * timers.worked.sum() < 2 * report_of(folder)["load"]["mean"] < timers.worked.sum() + polling / 2
    )


@pytest.mark.parametrize("name", SHAPES)
def test_the_planted_line_has_its_loss(planted, name):
    """Other work on the machine adds losses, which may be larger."""
    losses = {loss["kind"]: loss for loss in report_of(planted(name)[0])["verdict"]["losses"]}
    assert any(names_line(place["code"], name) for place in losses[SHAPES[name].loss]["places"])


@pytest.mark.parametrize("name", ["late", "polled"])
def test_a_late_sender_is_named(planted, name):
    waits = report_of(planted(name)[0])["waiting"]
    wait = next(
        wait for wait in waits if (wait["kind"], wait["cause"]["state"]) == ("late_sender", "computing")
    )
    assert (wait["ranks"], wait["cause"]["ranks"]) == ("1", "0") and names_line(wait["cause"]["code"], name)


def test_the_time_that_another_process_takes_from_a_rank_is_measured_and_no_line_is_blamed(program, tmp_path):
    cores = sorted(os.sched_getaffinity(0))
    pinned = [[need("taskset"), "-c", core] for core in (cores[0], cores[-1])]
    rank = [RUN, "--output", tmp_path / "run", program, "imbalance", ITERATIONS, 20, 16, 5]
    with start([*pinned[0], sys.executable, "-c", "while True: pass"]) as neighbour:
        try:
            command = [*mpirun(1), *pinned[0], *rank, ":", "-n", 1, *pinned[1], *rank]
            timers = own_clock(command, env={"PACE": "cpu"})
        finally:
            neighbour.kill()
    report = report_of(tmp_path / "run")
    assert timers.off_cpu > 0.2 and report["efficiency"]["off_cpu"] == approx(timers.off_cpu, abs=0.03)
    assert [loss["place"] for loss in report["verdict"]["losses"] if loss["kind"] == "off_cpu"] == [None]


def test_k_means_has_the_same_phases_on_other_data(tmp_path):
    found = {}
    for seed in (1, 2):
        command = [sys.executable, ROOT / "examples" / "kmeans.py", "--seed", seed, "--points", 20_000]
        iterations = int(run(traced(2, tmp_path / str(seed), *command)).stdout.split()[0])
        phases = sorted(report_of(tmp_path / str(seed))["phases"], key=lambda each: each["id"])
        assert [each["weight"] for each in phases if each["call"] == "MPI_Allreduce"] == [iterations] * 3
        found[iterations] = [(each["id"], each["call"], each["code"]) for each in phases]
    one, other = found.values()
    assert one == other


def test_a_signature_predicts_a_slower_job_while_it_runs(planted, program, tmp_path):
    """The job would take a minute, and is ended once it has its prediction."""
    base, folder = planted("path")[0], tmp_path / "run"
    command = traced(2, folder, "--signature", base, program, "path", ITERATIONS, *SHAPES["path"].times)
    with start(command, env={"TIMES": "500 4 2 500"}) as job:
        try:
            assert any("predicted run time" in line for line in job.stderr)
            predicted = watch.wait_for(lambda: watch.report(folder).get("predicted"))
        finally:
            job.terminate()
            job.communicate()
    assert predicted["base_time"] == report_of(base)["elapsed"]
    assert predicted["time"] > max(predicted["base_time"], predicted["at"])


def test_another_command_line_gets_the_reason(planted, program, tmp_path):
    job = run(traced(2, tmp_path / "run", "--signature", planted("path")[0], program, "chain", 20, 10))
    report = report_of(tmp_path / "run")
    (reason,) = (warning["message"] for warning in report["warnings"] if warning["code"] == "signature")
    assert report["predicted"] is None and "chain" in reason and reason in job.stderr
