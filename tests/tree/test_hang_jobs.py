"""Real jobs that hang, and one that only seems to."""

import pytest

import onlinetrace
from tests.support.jobs import build, mpirun
from tests.tree.running import PROGRAMS, Running, wait_for

SOURCE = PROGRAMS / "stuck.c"
CONFIG = "{hang_after: 1s, interval: 0.3s}"


@pytest.fixture(scope="module")
def stuck(tmp_path_factory):
    return build(SOURCE, tmp_path_factory.mktemp("program"))


def line_of(remark):
    (number,) = (
        n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if remark in line.partition(";")[2]
    )
    return f"stuck.c:{number}"


@pytest.mark.parametrize(
    ("way", "call"), [("receive", "MPI_Recv"), ("spin", "MPI_Test"), ("nap", "MPI_Test")]
)
def test_a_hang_is_reported_while_it_lasts_and_after_the_job_is_killed(tmp_path, stuck, way, call):
    with Running(mpirun(2), tmp_path, CONFIG, stuck, way) as job:
        hang = job.until(lambda report: report.get("hang") and report["hang"]["whole_job"])["hang"]
    found = [(group["ranks"], group["call"], group["code"], group["waiting_for"]) for group in hang["groups"]]
    assert found == [("0", call, line_of(way), "1"), ("1", "MPI_Barrier", line_of("the others"), "0")]
    assert f"onlinetrace: {hang['lines'][1]}" in job.said
    # Once it is signalled, mpirun does not wait for our last report.
    wait_for(lambda: job.report()["state"] == "interrupted", "the last report")
    assert job.report()["hang"]["lines"][1:] == hang["lines"][1:]


def test_a_long_burst_is_not_a_hang(tmp_path, stuck):
    with Running(mpirun(2), tmp_path, CONFIG, stuck, "burst") as job:
        assert job.process.wait(120) == 0
    report = onlinetrace.open(job.output).report
    assert report["hang"] is None and not {"hang", "stall"} & {
        warning["code"] for warning in report["warnings"]
    }
    assert "hang" not in job.said.replace(str(tmp_path), "")
