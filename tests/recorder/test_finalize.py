"""The application's callbacks inside MPI_Finalize are part of its run."""

import pytest

from tests.recorder.checks import PROGRAMS
from tests.support import jobs
from tests.support.mock_agent import record
from tests.support.mpis import MPIS
from tests.support.running import trace


@pytest.mark.parametrize("name", MPIS)
def test_their_calls_are_recorded(name, tmp_path):
    program = MPIS[name].build(PROGRAMS / "late_work.c", tmp_path)
    rank = record(MPIS[name].launcher(1), program, cwd=tmp_path).ranks[0]
    calls = ["MPI_Barrier"] * 10 + [
        "MPI_File_open",
        *["MPI_File_write_at_all"] * 5,
        "MPI_File_close",
        "MPI_Finalize",
    ]
    assert (rank.calls(rank.events()).tolist(), rank.said) == (calls, ["H", "F"])
    assert not rank.memory.notes()


@pytest.mark.plain_build
def test_their_time_and_bytes_are_reported(tmp_path):
    run = trace(tmp_path, jobs.build(PROGRAMS / "late_work.c", tmp_path))
    assert run.report["elapsed"] == pytest.approx(float(run.printed), rel=0.1)
    assert (run.report["state"], run.report["io"]["bytes_written"]) == ("finished", 10_000)
