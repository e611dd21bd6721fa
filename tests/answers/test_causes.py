"""Real jobs with one cause each. The limits are wide: test_cases.py has the same on a fake clock."""

from pathlib import Path

import pytest

from tests.support.jobs import BY_THE_CLOCK, CLI, RUN, build, need, run, start, traced
from tests.support.planted import predict, report_of

pytestmark = BY_THE_CLOCK

PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(PROGRAMS / "causes.c", tmp_path_factory.mktemp("causes"))


@pytest.mark.parametrize(
    ("shape", "kind", "saved"),
    [("spread", "imbalance", 1.5), ("pools", "imbalance", 1.2), ("start", "serial", 1), ("end", "serial", 1)],
)
def test_one_cause_is_one_loss_with_all_of_its_gain(program, tmp_path, shape, kind, saved):
    ran = float(run(traced(2, tmp_path / "run", program, shape)).stdout)
    losses = [each for each in report_of(tmp_path / "run")["verdict"]["losses"] if each["kind"] != "off_cpu"]
    assert losses[0]["kind"] == kind and losses[0]["place"].startswith("causes.c:")
    assert losses[0]["gain"] * ran == pytest.approx(saved, rel=0.3)
    balanced = predict(tmp_path / "run", "--balanced")
    assert balanced["measured"] - balanced["predicted"] == pytest.approx(saved, rel=0.3)


def test_output_that_recurs_is_named(program, tmp_path):
    ran = float(run(traced(2, tmp_path / "run", program, "output")).stdout)
    first = report_of(tmp_path / "run")["recurring"][0]
    assert (first["every"], first["count"]) == (100, 8)
    assert first["share"] * ran == pytest.approx(1.6, rel=0.15)
    assert "Every 100 iterations, causes.c:" in run([CLI, "report", tmp_path / "run"]).stdout


def test_the_call_that_a_job_hangs_in_is_counted_and_it_gets_no_advice(program, tmp_path):
    (tmp_path / "config.yaml").write_text("hang_after: 3s")
    with start(traced(2, tmp_path / "run", "--config", tmp_path / "config.yaml", program, "hang")) as job:
        try:
            assert any("waiting in MPI_Recv" in line for line in job.stderr)
            report = report_of(tmp_path / "run")
        finally:
            job.terminate()
    assert report["calls"]["MPI_Recv"]["time"] > 2 * (report["elapsed"] - 1.5) > 2
    assert (
        report["verdict"]["sentence"].startswith("The job seems to hang")
        and report["verdict"]["losses"] == []
    )
    assert "MPI_Recv at causes.c:" in report["verdict"]["sentence"]


def test_a_persistent_collective_makes_ranks_wait_for_each_other(tmp_path):
    run([need("mpicc.mpich"), "-g", "-o", tmp_path / "persistent", PROGRAMS / "persistent.c"])
    launch = [need("mpirun.mpich"), "-n", 2, "-bind-to", "core"]
    run([*launch, RUN, "--output", tmp_path / "run", tmp_path / "persistent"])
    long = [
        each
        for each in report_of(tmp_path / "run")["clusters"]
        if each["code"][0].endswith("persistent.c:18")
    ]
    result = predict(tmp_path / "run", *(f"--cluster={each['id']}=4" for each in long))
    # Without the collective's dependency it is 2.67. A disturbance only lowers it.
    assert 1.5 < result["speedup"] < 2.2
