from collections import Counter
from itertools import pairwise

import pytest

from onlinetrace.model import extrae
from tests.support import made_run
from tests.support.exports import read_paraver
from tests.support.made_run import CALLS, make_run


@pytest.fixture
def trace(ring, export):
    return read_paraver(export(ring, "paraver") / "region-1")


def test_header_has_the_length_hosts_tasks_and_communicators(trace):
    assert trace.header.endswith("):6000000_ns:2(2,2):1:4(1:1,1:1,1:2,1:2),3")
    assert trace.communicators == ["c:1:1:4:1:2:3:4", "c:1:2:2:3:1", "c:1:3:2:4:2"]


def test_every_call_is_there_at_its_time(trace):
    assert sorted(
        (task, name, start // 1000, end // 1000) for task, name, start, end in trace.calls
    ) == sorted(
        (task, step.call, 1000 * iteration + step.start, 1000 * iteration + step.end)
        for task in range(1, 5)
        for iteration in range(6)
        for step in CALLS
    )


def test_no_two_calls_begin_or_end_at_one_moment(trace):
    first = [call[1:] for call in trace.calls if call[0] == 1][5:7]
    assert first == [("MPI_Send", 771_000, 780_000), ("MPI_Ibcast", 780_001, 780_002)]


def test_states_cover_each_task_without_gap_or_overlap(trace):
    for task in range(1, 5):
        states = [state[1:] for state in trace.states if state[0] == task]
        assert all(before[1] == after[0] for before, after in pairwise(states))
        assert sum(end - start for start, end, state in states if state == 1) == 6 * (789_000 - 1)


def test_types_and_values_are_extraes(trace):
    first = [
        (time // 1000, kind, value) for task, time, kind, value in trace.events if task == 4 and time < 10**6
    ]
    assert {
        (0, 90000001, 6),  # cluster 1
        (0, 42000050, 0),
        (500, 42000050, 1000),  # its instructions
        (500, 90000001, 0),
        (500, 50000001, 4),  # MPI_Irecv
        (700, 50000003, 39),  # MPI_Test
        (720, 50000304, 9),
        (720, 50000305, 15000),
        (780, 50000002, 157),  # MPI_Ibcast, of which this is the root
        (780, 50100003, 1),
        (900, 50000002, 10),  # MPI_Allreduce
        (900, 50100001, 8),
        (900, 50100004, 3),
    } <= set(first)
    line = next(value for time, kind, value in first if (time, kind) == (900, 80000001))
    assert trace.labels[80000001][line] == "100 (ring.c)"


@pytest.mark.parametrize(
    ("call", "kind", "state", "value"),
    [
        ("MPI_Sendrecv", 50000001, 16, 41),
        ("MPI_Ssend", 50000001, 4, 34),
        ("MPI_Recv_init", 50000001, 11, 116),
        ("MPI_Cancel", 50000001, 15, 40),
        ("MPI_Win_fence", 50000004, 17, 68),
        ("MPI_Barrier", 50000002, 13, 8),
        ("MPI_Iexscan", 50000002, 13, 215),
        ("MPI_Comm_split", 50000003, 15, 23),
        ("MPI_Put", 50000004, 17, 65),
        ("MPI_File_write_at_all", 50000005, 12, 150),
    ],
)
def test_other_calls_have_extraes_numbers(call, kind, state, value):
    assert (*extrae.type_and_state(call), extrae.VALUES[call]) == (kind, state, value)


def test_cache_misses_are_a_native_event_since_their_cache_is_unknown(tmp_path, export, monkeypatch):
    def counted(*arguments, rows=made_run._rows):
        made = rows(*arguments)
        return made | {"counter_cache-misses": made["counter_instructions"]}

    monkeypatch.setattr(made_run, "_rows", counted)
    labels = (export(make_run(tmp_path), "paraver") / "region-1.pcf").read_text()
    assert labels.endswith("7 42000050 PAPI_TOT_INS [instructions]\n7 44000001 cache-misses\n")


def test_messages_join_their_own_ends(trace):
    assert Counter(message[-1] for message in trace.messages) == {1: 24, 2: 20}
    assert [1, 1, 1, 1, 503_000, 505_000, 2, 1, 2, 1, 500_000, 760_000, 800, 1] in trace.messages
    assert [1, 1, 1, 1, 771_000, 780_000, 4, 1, 4, 1, 1_761_000, 1_770_000, 24, 2] in trace.messages


def test_some_ranks_keep_their_names_and_the_messages_between_them(ring, export):
    stem = export(ring, "paraver", "--ranks", "1-2") / "region-1"
    assert "LEVEL THREAD SIZE 2\nrank 1\nrank 2\n" in stem.with_suffix(".row").read_text()
    assert Counter((m[2], m[8]) for m in read_paraver(stem).messages) == {(1, 2): 6, (2, 1): 5}
    assert "26 messages whose other end is not exported" in export.printed
