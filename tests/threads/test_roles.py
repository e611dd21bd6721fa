"""Servers and coupled programs on a fake clock, where every answer is known exactly."""

from pytest import approx

from onlinetrace.model.records import Op
from tests.support.by_hand import LATENCY, Rank, finished, meet
from tests.support.simulation import MS

FIRST_PART, SECOND_PART = 2, 3  # communicators
EXACT = 0.002


def split(first_program="", second_program=""):
    """Three ranks and one, each with their communicator."""
    three = [Rank(first_program, {FIRST_PART: (3, place)}) for place in range(3)]
    return three, Rank(second_program, {SECOND_PART: (1, 0)})


def served(folder, fields, writing):
    """A model sends a field after every ten steps of 20 ms, and the server takes `writing` ms for each."""
    model, server = split()
    # As MPI_COMM_SELF, which every rank has.
    for number, rank in enumerate([*model, server]):
        rank.communicators[10 + number] = (1, 0)
    for _ in range(fields):
        for _ in range(10):
            for rank in model:
                rank.work(20 * MS)
            meet(model, "MPI_Allreduce", 10, FIRST_PART)
        arrival = max(model[0].now, server.now) + LATENCY
        model[0].call("MPI_Ssend", 20, arrival, Op.SEND, 3, size=8000)
        server.call("MPI_Recv", 30, arrival, Op.RECV, 0, size=8000)
        server.work(writing * MS)
    meet([*model, server], "MPI_Finalize", 40)
    return finished(folder, [*model, server]).report()


def test_an_idle_server_is_no_loss(tmp_path):
    report = served(tmp_path, 40, 20)
    model, server = report["groups"]
    assert [(group["ranks"], group["role"]) for group in (model, server)] == [
        ("0-2", "compute"),
        ("3", "service"),
    ]
    efficiencies = [part["efficiency"]["parallel"] for part in (report, model, server)]
    assert efficiencies == approx([8 / 8.02, 8 / 8.02, 0.8 / 8.02], abs=EXACT)
    assert report["verdict"]["losses"] == []


def test_a_slow_server_is_the_first_loss(tmp_path):
    """It takes 500 ms for every 200 ms of the model, and begins after the first 200."""
    verdict = served(tmp_path, 40, 500)["verdict"]
    loss = verdict["losses"][0]
    assert loss["kind"] == "imbalance" and "rank 3 serves the others too slowly" in verdict["sentence"]
    # The wait for the last field is in MPI_Finalize.
    assert loss["gain"] == approx(1 - 8 / 20.2, abs=0.01)


def test_the_ranks_to_move_between_two_programs(tmp_path):
    ocean, air = split("ocean", "air")
    for _ in range(100):
        for part, length, comm in (ocean, 5, FIRST_PART), ([air], 45, SECOND_PART):
            for rank in part:
                rank.work(length * MS)
            meet(part, "MPI_Barrier", 10, comm)
        meet([*ocean, air], "MPI_Allreduce", 20)
    report = finished(tmp_path, [*ocean, air]).report()
    assert [(group["program"], group["better_size"]) for group in report["groups"]] == [
        ("ocean", 1),
        ("air", 3),
    ]
    assert [group["efficiency"]["parallel"] for group in report["groups"]] == approx([1 / 9, 1], abs=EXACT)
    assert "Move 2 ranks from the group of ranks 0-2 to that of rank 3" in str(report["verdict"]["losses"])
