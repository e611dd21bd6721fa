import re

import numpy as np
import pytest

from onlinetrace.model.records import Op
from onlinetrace.store import spill
from tests.support import made_run
from tests.support.exports import print_otf2
from tests.support.made_run import CALLS, Step, make_run


def test_otf2_print_shows_the_same_counts(ring, export):
    trace = print_otf2(export(ring, "otf2") / "region-1")
    clusters = {"Cluster 1 (ring.c:1)": 24, "Cluster 2 (ring.c:2)": 24}
    assert trace.entered == {step.call: 24 for step in CALLS} | clusters | {"Region 1": 4}
    whole = ["MPI_ISEND", "MPI_ISEND_COMPLETE", "MPI_IRECV_REQUEST", "MPI_IRECV"]
    whole += ["MPI_COLLECTIVE_BEGIN", "MPI_COLLECTIVE_END"]
    whole += ["NON_BLOCKING_COLLECTIVE_REQUEST", "NON_BLOCKING_COLLECTIVE_COMPLETE"]
    calls = trace.entered.total()
    assert trace.kinds == dict.fromkeys(whole, 24) | {
        "MPI_SEND": 20,
        "MPI_RECV": 20,
        "METRIC": 48,
        "ENTER": calls,
        "LEAVE": calls,
    }


def test_matching_by_order_gives_the_true_pairs_though_a_message_was_in_flight(ring, export):
    records = print_otf2(export(ring, "otf2") / "region-1").records
    sent = [time for kind, location, time, _ in records if (kind, location) == ("MPI_SEND", 1)]
    received = [time for kind, location, time, _ in records if (kind, location) == ("MPI_RECV", 0)]
    assert [end - start for start, end in zip(sent, received, strict=True)] == [999_000] * 5


def test_records_name_peer_root_and_size(ring, export):
    records = print_otf2(export(ring, "otf2") / "region-1").records
    text = {kind: text for kind, location, _, text in records if location == 0}
    assert text["MPI_ISEND"].startswith("Receiver: 1 ")
    assert "Tag: 1, Length: 800" in text["MPI_ISEND"]
    assert text["MPI_IRECV"].startswith("Sender: 3 ")
    assert "BCAST" in text["NON_BLOCKING_COLLECTIVE_COMPLETE"]
    assert "Root: 3 " in text["NON_BLOCKING_COLLECTIVE_COMPLETE"]
    assert "ALLREDUCE" in text["MPI_COLLECTIVE_END"]


def test_some_ranks_make_a_consistent_archive(ring, export):
    trace = print_otf2(export(ring, "otf2", "--ranks", "1,2") / "region-1")
    assert '"MPI Rank 2"' in trace.definitions
    assert '"MPI Rank 0"' not in trace.definitions
    assert [trace.kinds[kind] for kind in ("MPI_ISEND", "MPI_IRECV_REQUEST", "MPI_IRECV")] == [6, 6, 6]
    assert trace.kinds["MPI_COLLECTIVE_END"] == 12


def test_a_bursts_count_is_a_metric_at_its_end(ring, export):
    trace = print_otf2(export(ring, "otf2") / "region-1")
    metrics = [
        (time, text) for kind, location, time, text in trace.records if (kind, location) == ("METRIC", 0)
    ]
    found = [(time - 10**9, int(re.search(r'"instructions".*; (\d+)\)', text)[1])) for time, text in metrics]
    assert found[:3] == [(500_000, 1000), (700_000, 2000), (1_500_000, 1000)]


# A call, its root, the bytes that each of three ranks sends, and those that reach each, by MPI's definitions.
COLLECTIVES = [
    ("MPI_Barrier", -1, [0, 0, 0], [0, 0, 0]),
    ("MPI_Bcast", 1, [0, 40, 0], [40, 0, 40]),
    ("MPI_Reduce", 2, [8, 8, 8], [0, 0, 8]),
    ("MPI_Allreduce", -1, [8, 8, 8], [8, 8, 8]),
    ("MPI_Gather", 0, [8, 8, 8], [24, 0, 0]),
    ("MPI_Gatherv", 1, [8, 0, 4], [0, 12, 0]),
    ("MPI_Scatter", 0, [24, 0, 0], [8, 8, 8]),
    ("MPI_Allgatherv", -1, [1, 2, 4], [7, 7, 7]),
    ("MPI_Alltoall", -1, [24, 24, 24], [24, 24, 24]),
    ("MPI_Reduce_scatter_block", -1, [24, 24, 24], [8, 8, 8]),
    ("MPI_Scan", -1, [8, 8, 8], [8, 8, 8]),
    ("MPI_Exscan", -1, [8, 8, 8], [0, 8, 8]),
    # Only the mean of these is known.
    ("MPI_Scatterv", 0, [2, 0, 0], [1, 1, 1]),
    ("MPI_Alltoallv", -1, [3, 9, 0], [4, 4, 4]),
    ("MPI_Reduce_scatter", -1, [24, 24, 24], [8, 8, 8]),
]


@pytest.mark.parametrize("batch", [4, 1000])
def test_bytes_received_follow_from_those_that_the_members_sent(tmp_path, export, monkeypatch, batch):
    calls, roots, sent, received = map(np.array, zip(*COLLECTIVES, strict=True))
    steps = [Step(call, Op.COLLECTIVE, 10 * i, 10 * i + 5) for i, call in enumerate(calls.tolist())]

    def on_the_world(*arguments, rows=made_run._rows):
        made = rows(*arguments)
        step = made["site"] - 1
        return made | {
            "comm": 0 * step + 1,
            "ordinal": step,
            "peer": roots[step],
            "bytes": sent[step, made["rank"]],
        }

    monkeypatch.setattr(made_run, "STEPS", steps)
    monkeypatch.setattr(made_run, "_rows", on_the_world)
    monkeypatch.setattr(spill, "BATCH", batch)
    trace = print_otf2(export(make_run(tmp_path, ranks=3, iterations=1), "otf2") / "region-1")
    for rank in range(3):
        ends = [text for kind, at, _, text in trace.records if (kind, at) == ("MPI_COLLECTIVE_END", rank)]
        assert [int(re.search(r"Received: (\d+)", text)[1]) for text in ends] == received[:, rank].tolist()
        assert ["members' mean" in text for text in ends] == [False] * 12 + [True] * 3
