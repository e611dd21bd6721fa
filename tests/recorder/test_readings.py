"""Readings of the CPU clock are rare while a thread keeps its core, and frequent once it loses time."""

import pytest

from onlinetrace.model.records import UNKNOWN_CPU
from tests.recorder.checks import PROGRAMS
from tests.support import jobs
from tests.support.mock_agent import record

pytestmark = [pytest.mark.alone, pytest.mark.plain_build]


def test_readings_follow_the_time_that_is_lost(tmp_path):
    rank = record(jobs.mpirun(1), jobs.build(PROGRAMS / "readings.c", tmp_path)).ranks[0]
    bursts = rank.bursts()
    short, long, sleeping = (
        bursts[rank.calls(bursts) == f"MPI_{name}"] for name in ("Barrier", "Bcast", "Allreduce")
    )
    # It may spend 20 ms, a sixteenth of its sleep of about 1 s, and a little more on a busy machine.
    assert rank.memory.reading_seconds() < 0.02 + 1 / 16 + 0.02
    assert (short["cpu"][-10_000:] != UNKNOWN_CPU).mean() < 0.1
    assert (long["cpu"] != UNKNOWN_CPU).any()
    assert (sleeping["slept"][-400:] > 0).mean() > 0.9
