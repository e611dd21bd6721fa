"""The quick, the inlined and the general way of a call leave the same records."""

import numpy as np
import pytest

from onlinetrace.model.records import Op
from tests.recorder.checks import PROGRAMS, assert_links, assert_time_adds_up, totals_by_line, written_truth
from tests.support.mock_agent import record
from tests.support.mpis import MPIS

NEVER_LONG, ALWAYS_LONG = 100_000_000_000, 1
# Only the general way records a long burst, and the quick one is not for threads.
WAYS = {
    "general": ("single", ALWAYS_LONG),
    "inlined": ("multiple", NEVER_LONG),
    "quick": ("single", NEVER_LONG),
}


@pytest.fixture(scope="module", params=["debian-openmpi", "mpich-5"])
def ways(request, tmp_path_factory):
    """Runs the program in a folder, and returns what its rank recorded."""
    mpi = MPIS[request.param]
    program = mpi.build(PROGRAMS / "ways.c", tmp_path_factory.mktemp("ways"), "-w", "-pthread")
    return lambda case, folder, **settings: record(
        mpi.launcher(1), program, case, cwd=folder, **settings
    ).ranks[0]


def without_times(rows):
    times = ("start", "end", "between", "burst_ticks", "call_ticks")
    return rows[[name for name in rows.dtype.names if name not in times]].tolist()


def test_all_ways_leave_the_same_records(ways, tmp_path):
    records = {}
    for way, (case, min_burst) in WAYS.items():
        rank = ways(case, tmp_path, min_burst=min_burst)
        assert totals_by_line(rank) == written_truth(tmp_path / "truth.0"), way
        assert_links(rank.events())
        assert_time_adds_up(rank)
        records[way] = (
            without_times(rank.events()),
            without_times(rank.memory.threads()[0].edges()),
            [column.tolist() for column in rank.memory.peer_bytes()],
            rank.memory.message_counts().tolist(),
        )
    assert records["inlined"] == records["general"]
    assert records["quick"] == records["general"]


def test_threads_that_overlap_keep_their_sizes_and_ordinals(ways, tmp_path):
    rank = ways("threads", tmp_path, min_burst=NEVER_LONG)
    each_call = sum(10 * (thread + 1) + round_ % 5 for thread in range(4) for round_ in range(3000))
    assert rank.totals("bytes")["MPI_Sendrecv"] == rank.totals("bytes")["MPI_Isend"] == each_call
    assert rank.memory.peer_bytes()[1].tolist() == [2 * each_call]
    events = np.concatenate([rank.events(thread=thread.thread) for thread in rank.memory.threads()])
    messages = events[np.isin(events["op"], [Op.SEND, Op.RECV])]
    assert len(messages) > 100
    assert (messages["bytes"] == 10 * (messages["tag"] + 1) + messages["ordinal"] // 2 % 5).all()
