from collections import Counter

import numpy as np
import pytest
from google.protobuf.wrappers_pb2 import UInt64Value
from hypothesis import given, settings
from hypothesis import strategies as st

from onlinetrace.export import protobuf
from onlinetrace.export.templates import filled
from onlinetrace.model.records import Op
from tests.support import made_run
from tests.support.exports import read_perfetto
from tests.support.made_run import CALLS, Step, make_run


def test_each_rank_has_a_track_of_its_calls_and_clusters(ring, export):
    trace = read_perfetto(export(ring, "perfetto") / "region-1")
    assert trace.tracks[1:] == ["rank 0", "rank 1", "rank 2", "rank 3"]
    first = [s for s in trace.slices if s.track == "rank 2" and s.start < 10**9 + 10**6]
    assert [(s.name, (s.start - 10**9) // 1000, (s.end - 10**9) // 1000) for s in first if s.source] == [
        (step.call, step.start, step.end) for step in CALLS
    ]
    assert (first[0].name, first[0].notes) == ("Cluster 1 (ring.c:1)", {"instructions": 1000})
    assert first[2].notes == {"peer": 3, "tag": 1, "bytes": 800}
    assert (first[2].source.file_name, first[2].source.line_number) == ("ring.c", 20)
    assert len(trace.slices) == 24 * (len(CALLS) + 2)


def test_each_message_is_a_flow_from_its_send_to_its_receive(ring, export):
    flows = read_perfetto(export(ring, "perfetto") / "region-1").flows
    assert Counter(
        (
            send.name,
            arrival.within.name,
            (int(arrival.within.track[-1]) - int(send.track[-1])) % 4,
            arrival.start - send.start,
        )
        for send, arrival in flows
    ) == {("MPI_Isend", "MPI_Waitall", 1, 257_000): 24, ("MPI_Send", "MPI_Recv", 3, 999_000): 20}


@pytest.mark.parametrize(("late", "flight"), [(0, 40_000), (1, 1)], ids=["late sender", "clocks differ"])
def test_a_flow_points_forwards_though_its_receive_began_first(tmp_path, export, monkeypatch, late, flight):
    receive = Step("MPI_Recv", Op.RECV, 100, 540, to=-1, tag=1, late=-late)
    monkeypatch.setattr(made_run, "STEPS", [Step("MPI_Send", Op.SEND, 500, 510, to=1, tag=1), receive])

    def only_rank_0_sends(*arguments, rows=made_run._rows):
        made = rows(*arguments)
        kept = (made["rank"] == 0) == (made["op"] == Op.SEND)
        return {name: column[kept] for name, column in made.items()}

    monkeypatch.setattr(made_run, "_rows", only_rank_0_sends)
    flows = read_perfetto(export(make_run(tmp_path, ranks=2), "perfetto") / "region-1").flows
    assert [arrival.start - send.start for send, arrival in flows] == [flight] * (6 - late)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(0, 2**63 - 1), max_size=8))
def test_numbers_are_encoded_as_protobuf_reads_them(values):
    singles = (protobuf.numbers(1, np.array([value])) for value in values)
    encoded = [b"".join(filled(template, 1)) for template in singles]
    assert [UInt64Value.FromString(data).value for data in encoded] == values
