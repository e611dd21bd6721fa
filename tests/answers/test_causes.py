"""Real jobs whose ranks wait for each other. test_shapes.py has the other causes, on a fake clock."""

from pathlib import Path

import numpy as np
import pytest

from tests.launch import watch
from tests.support.jobs import RUN, build, run, start, traced
from tests.support.mpis import MPIS
from tests.support.planted import report_of
from tests.support.running import line_with

pytestmark = pytest.mark.alone

PROGRAMS = Path(__file__).with_name("programs")


def test_the_call_that_a_job_hangs_in_is_counted_and_it_gets_no_advice(tmp_path):
    source, folder = PROGRAMS / "deadlock.c", tmp_path / "run"
    (tmp_path / "config.yaml").write_text("hang_after: 2s")
    with start(traced(2, folder, "--config", tmp_path / "config.yaml", build(source, tmp_path))) as job:
        try:
            assert any("waiting in MPI_Recv" in line for line in job.stderr)
            watch.wait_for(lambda: watch.report(folder).get("hang"))
            report = watch.report(folder)
        finally:
            job.terminate()
    place = line_with(source, "stuck")
    assert [(group["ranks"], group["call"], group["code"]) for group in report["hang"]["groups"]] == [
        ("0-1", "MPI_Recv", place)
    ]
    # Each rank has been in it for `hang_after`, and slept before that.
    assert 0.99 * 2 < report["calls"]["MPI_Recv"]["time"] / 2 < report["elapsed"] - 0.4
    assert report["verdict"]["losses"] == []
    assert "hang" in report["verdict"]["sentence"] and place in report["verdict"]["sentence"]


def test_a_persistent_collective_makes_ranks_wait_for_each_other(tmp_path):
    """Without that dependency, the time on an ideal network would be one rank's work, which is 40% less."""
    mpi = MPIS["debian-mpich"]
    program = mpi.build(PROGRAMS / "persistent.c", tmp_path)
    run([*mpi.launcher(2), "-bind-to", "core", RUN, "--full", "--output", "run", program], cwd=tmp_path)
    times = np.array([np.loadtxt(tmp_path / f"times-{rank}") for rank in range(2)])
    head_start, ideal = np.ptp(times[:, 0]), times[:, 1:].max(axis=0).sum()
    (path,) = report_of(tmp_path / "run")["critical_path"]
    assert 0.99 * ideal < path["span"] < 1.03 * ideal + head_start
