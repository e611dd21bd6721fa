"""Readings of the CPU clock are rare while a thread keeps its core, and frequent once it loses time."""

import pytest

from onlinetrace.model.records import UNKNOWN_CPU
from tests.recorder.checks import PROGRAMS
from tests.support import jobs
from tests.support.mock_agent import record

pytestmark = [pytest.mark.alone, pytest.mark.plain_build]


def bursts_before(rank, call):
    bursts = rank.bursts()
    return bursts[rank.calls(bursts) == call]


def test_a_thread_that_keeps_its_core_is_seldom_read_but_for_its_long_bursts(tmp_path):
    job = record(jobs.mpirun(1), jobs.build(PROGRAMS / "readings.c", tmp_path))
    # It may spend 20 ms, a sixteenth of the time that it lost, and a thousandth of its 4 s.
    assert job.ranks[0].memory.reading_seconds() < 0.02 + float(job.result.stdout) / 16 + 0.004
    assert (bursts_before(job.ranks[0], "MPI_Bcast")["cpu"] != UNKNOWN_CPU).any()


def test_it_is_read_again_once_it_sleeps(tmp_path):
    job = record(jobs.mpirun(1), jobs.build(PROGRAMS / "readings.c", tmp_path), "sleep")
    assert (bursts_before(job.ranks[0], "MPI_Allreduce")["slept"][-400:] > 0).mean() > 0.9
