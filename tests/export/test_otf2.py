from tests.support.exports import print_otf2
from tests.support.made_run import CALLS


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
