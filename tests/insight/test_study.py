"""Waiting, losses and the critical path of programs whose answers are known."""

import numpy as np
import pytest

from onlinetrace.insight.dependencies import Kind
from onlinetrace.insight.efficiency import tree
from onlinetrace.insight.study import Study
from onlinetrace.insight.waiting import Cause, State, Wait
from tests.support.simulated import MS, Call, graph_of


def studied(program, ranks, **network):
    study = Study()
    study.add(graph_of(program, ranks, 10, **network))
    return study


def factors(study):
    useful = list(study.useful.values())
    return tree(np.mean(useful), max(useful), study.time, study.ideal)


def largest_wait(study):
    return max(study.waits.items(), key=lambda item: item[1].time)


def largest_loss(study):
    loss, gain = max(study.gains.items(), key=lambda item: item[1].saved)
    return loss.kind, loss.cause, pytest.approx(gain.saved / study.time, abs=0.005)


def test_imbalance():
    study = studied(lambda rank: [Call("MPI_Allreduce", 1, (1 + rank) * MS, cluster=7)], 4)
    expected = {
        "parallel": 0.625,
        "load_balance": 0.625,
        "communication": 1,
        "serialisation": 1,
        "transfer": 1,
    }
    assert factors(study) == pytest.approx(expected, abs=0.001)
    wait, waited = largest_wait(study)
    assert wait == Wait(Kind.COLLECTIVE, 1, Cause(State.COMPUTING, 1, 1))
    assert (waited.time, waited.ranks, waited.late_ranks, waited.cluster) == (60 * MS, {0, 1, 2}, {3}, 7)
    assert largest_loss(study) == ("imbalance", wait.cause, 0.375)


def test_a_chain_is_serialisation():
    def program(rank):
        receive, send = Call("MPI_Recv", 1, peer=rank - 1), Call("MPI_Send", 2, peer=rank + 1)
        work = [Call("MPI_Bcast", 3, peer=0), *[receive] * (rank > 0)]
        return [
            *work,
            *[send._replace(work=2 * MS)] * (rank < 3),
            Call("MPI_Barrier", 4, 2 * MS * (rank == 3)),
        ]

    study = studied(program, 4)
    assert factors(study)["serialisation"] == pytest.approx(0.25, abs=0.001)
    assert largest_loss(study)[0] == "serialisation"
    assert study.work / study.ideal == pytest.approx(1)
    assert study.ranks_computing()[2] == pytest.approx([1] * 64, abs=0.01)


def test_transfer():
    study = studied(lambda rank: [Call("MPI_Allreduce", 1, 3 * MS)], 2, latency=MS)
    assert factors(study)["transfer"] == pytest.approx(0.75)
    assert largest_loss(study) == ("transfer", Cause(State.IN_MPI, site=1), 0.25)


@pytest.mark.parametrize(("late", "kind"), [(0, Kind.LATE_SENDER), (1, Kind.LATE_RECEIVER)])
def test_a_late_end_of_a_message(late, kind):
    def program(rank):
        name = "MPI_Recv" if rank else "MPI_Send"
        return [
            Call(name, 1 + rank, (4 if rank == late else 1) * MS, 1 - rank, 10**6),
            Call("MPI_Barrier", 3),
        ]

    wait, waited = largest_wait(studied(program, 2))
    assert wait == Wait(kind, 2 - late, Cause(State.COMPUTING, 3, 1 + late))
    assert (waited.time, waited.late_ranks) == (30 * MS, {late})


def test_a_wait_is_charged_past_the_ranks_that_only_passed_it_on():
    def program(rank):
        receive = [Call("MPI_Recv", 1, peer=rank - 1)] * (rank > 0)
        send = [Call("MPI_Send", 2, 0 if rank else 5 * MS, rank + 1)] * (rank < 3)
        return [*receive, *send, Call("MPI_Barrier", 3, MS)]

    _, waited = largest_wait(studied(program, 4))
    assert (waited.ranks, waited.late_ranks) == ({1, 2, 3}, {0})


def test_the_uneven_burst_is_blamed_and_not_the_longer_one_after_it():
    study = studied(
        lambda rank: [Call("MPI_Pack", 1, (1 + 2 * rank) * MS), Call("MPI_Barrier", 2, 5 * MS)], 2
    )
    assert list(study.waits) == [Wait(Kind.COLLECTIVE, 2, Cause(State.COMPUTING, 2, 1))]


@pytest.mark.parametrize(
    ("slept", "kind", "cause", "gain"),
    [(False, "off_cpu", Cause(State.OFF_CPU), 0.5), (True, "blocked", Cause(State.BLOCKED, 1, 1), 0.25)],
)
def test_time_off_the_cpu_is_shown_as_that(slept, kind, cause, gain):
    study = studied(
        lambda rank: [Call("MPI_Barrier", 1, (2 + 2 * rank) * MS, off_cpu=2 * rank * MS, slept=slept)], 2
    )
    assert largest_loss(study) == (kind, cause, gain)
    assert [wait.cause for wait in study.waits] == [cause]


def test_the_critical_path_changes_ranks():
    def program(rank):
        first = Call("MPI_Barrier", 1, (6, 2)[rank] * MS, cluster=1 + rank)
        return [first, Call("MPI_Barrier", 2, (1, 4)[rank] * MS, cluster=3 + rank)]

    study = studied(program, 2)
    assert study.path.clusters == {1: 60 * MS, 4: 40 * MS}
    assert study.path.bursts == {(2, 1): 60 * MS, (1, 2): 40 * MS}
    assert study.path.ranks.total() == study.time
    assert {loss.kind for loss in study.gains} == {"imbalance"}
    assert (study.work, study.ideal) == (130 * MS, 100 * MS)


def test_pieces_add_up():
    graph = graph_of(lambda rank: [Call("MPI_Allreduce", 1, (1 + rank) * MS)], 2, 10)
    once, twice = Study(), Study()
    for study in (once, twice, twice):
        study.add(graph)
    assert factors(twice) == pytest.approx(factors(once))
    assert twice.path.ranks.total() == 2 * once.path.ranks.total()
