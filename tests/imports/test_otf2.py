"""OTF2 traces that are written here, event by event."""

import otf2
import pytest

from onlinetrace.config import Config
from onlinetrace.model.records import Op
from onlinetrace.sources.imports.otf2 import archive, reader


def write_waits_in_reverse(folder, rounds):
    """Rank 1 posts receives of 8 and then 16 bytes, and waits for the second first."""
    with otf2.writer.open(str(folder), timer_resolution=10**9) as trace:
        known = trace.definitions
        node = known.system_tree_node("host")
        ranks = [
            known.location("thread", group=known.location_group(f"{n}", system_tree_parent=node))
            for n in (0, 1)
        ]
        known.group(
            "all", group_type=otf2.GroupType.COMM_LOCATIONS, paradigm=otf2.Paradigm.MPI, members=ranks
        )
        group = known.group(
            "world", group_type=otf2.GroupType.COMM_GROUP, paradigm=otf2.Paradigm.MPI, members=[0, 1]
        )
        world = known.comm("world", group=group)
        sender, receiver = map(trace.event_writer_from_location, ranks)
        calls = [
            (sender, "MPI_Send", "mpi_send", (1, world, 0, 8)),
            (sender, "MPI_Send", "mpi_send", (1, world, 0, 16)),
            (receiver, "MPI_Irecv", "mpi_irecv_request", (1,)),
            (receiver, "MPI_Irecv", "mpi_irecv_request", (2,)),
            (receiver, "MPI_Wait", "mpi_irecv", (0, world, 0, 16, 2)),
            (receiver, "MPI_Wait", "mpi_irecv", (0, world, 0, 8, 1)),
        ]
        for count, (writer, name, event, fields) in enumerate(calls * rounds, 1):
            region = known.region(name, paradigm=otf2.Paradigm.MPI)
            writer.enter(100 * count, region)
            getattr(writer, event)(100 * count + 1, *fields)
            writer.leave(100 * count + 2, region)
    return folder / "traces.otf2"


@pytest.mark.parametrize("at_once", [23, 50_000])
def test_receives_are_matched_in_the_order_of_their_posting(tmp_path, monkeypatch, at_once):
    monkeypatch.setattr(archive, "_EVENTS_AT_ONCE", at_once)
    batches = reader._Reader(write_waits_in_reverse(tmp_path / "trace", 20), Config()).batches(lambda _: None)
    events = [each.events for batch in batches for each in batch if each.rank == 1]
    found = [pair for own in events for pair in own[own["op"] == Op.RECV][["ordinal", "bytes"]].tolist()]
    assert sorted(found) == list(enumerate([8, 16] * 20))
