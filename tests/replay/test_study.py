"""Waiting, losses and the critical path of programs whose answers are known."""

from collections import Counter

import numpy as np
import pytest
from msgspec.structs import asdict

from onlinetrace.analysis import efficiency
from onlinetrace.arrays import rows_at
from onlinetrace.replay.cuts import linked
from onlinetrace.replay.dependencies import WaitKind
from onlinetrace.replay.graph import Graph
from onlinetrace.replay.losses import Part
from onlinetrace.replay.study import Study
from tests.support.simulated import MS, Call, graph_of, simulate


def studied(program, ranks, **network):
    rows, names, sizes = simulate(program, ranks, 10, **network)
    true_time = rows["end"].max()
    study = Study()
    study.add(Graph(rows, names, sizes))
    assert study.time == pytest.approx(true_time, rel=0.001), "the tests take shares of it"
    return study


def factors(study):
    useful = list(study.useful.values())
    found = asdict(efficiency.factors(np.mean(useful), max(useful), study.time, study.ideal))
    del found["off_cpu"]
    return found


def largest_wait(study):
    waits = [item for item in study.parts.items() if item[0].kind is not None]
    return max(waits, key=lambda item: item[1].time)


def losses(study):
    """Those above half a point, as shares of the ranks' time."""
    shares = Counter(study.off_cpu)
    for part, spent in study.parts.items():
        shares[part.column] += spent.time
    return {
        loss: round(time / study.rank_time, 3)
        for loss, time in shares.items()
        if time > 0.005 * study.rank_time
    }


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
    assert wait == Part("imbalance", (1, 1), (1, 1), WaitKind.COLLECTIVE, 1)
    assert (waited.time, waited.ranks, waited.late_ranks, waited.cluster) == (60 * MS, {0, 1, 2}, {3}, 7)
    assert losses(study) == {"imbalance": 0.375}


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
    assert losses(study) == {"serialisation": pytest.approx(0.75, abs=0.002)}
    assert study.work / study.ideal == pytest.approx(1)
    assert study.ranks_computing()[2] == pytest.approx([1] * 64, abs=0.01)


def test_transfer():
    study = studied(lambda rank: [Call("MPI_Allreduce", 1, 3 * MS)], 2, latency=MS)
    assert factors(study)["transfer"] == pytest.approx(0.75)
    assert losses(study) == {"transfer": 0.25}
    assert study.saved["transfer"] / study.rank_time == pytest.approx(0.25)


@pytest.mark.parametrize(("late", "kind"), [(0, WaitKind.LATE_SENDER), (1, WaitKind.LATE_RECEIVER)])
def test_a_late_end_of_a_message(late, kind):
    def program(rank):
        name = "MPI_Recv" if rank else "MPI_Send"
        return [
            Call(name, 1 + rank, (4 if rank == late else 1) * MS, 1 - rank, 10**6),
            Call("MPI_Barrier", 3),
        ]

    wait, waited = largest_wait(studied(program, 2))
    assert wait == Part("imbalance", (3, 2 - late), (3, 1 + late), kind, 2 - late)
    assert (waited.time, waited.late_ranks) == (30 * MS, {late})


def test_a_wait_is_charged_past_the_ranks_that_only_passed_it_on():
    def program(rank):
        receive = [Call("MPI_Recv", 1, peer=rank - 1)] * (rank > 0)
        send = [Call("MPI_Send", 2, 0 if rank else 5 * MS, rank + 1)] * (rank < 3)
        return [*receive, *send, Call("MPI_Barrier", 3, MS)]

    _, waited = largest_wait(studied(program, 4))
    assert (waited.ranks, waited.late_ranks) == ({1, 2, 3}, {0})


def test_blame_passes_on_across_the_start_of_a_region():
    """Rank 1 waits for rank 0, which ends each iteration by waiting for rank 2."""
    programs = [
        [Call("MPI_Send", 1, MS, peer=1), Call("MPI_Recv", 2, peer=2)],
        [Call("MPI_Recv", 3, MS, peer=0)],
        [Call("MPI_Send", 4, 30 * MS, peer=0)],
    ]
    rows, names, sizes = simulate(programs.__getitem__, 3, 6)
    study = Study()
    piece = rows_at(rows | {"row": np.arange(len(rows["op"]))}, rows["iteration"] >= 4)
    study.add(Graph(piece | linked(piece), names, sizes))
    assert {(part.site, part.burst) for part in study.parts if part.burst} == {(2, (4, 4)), (3, (4, 4))}


def test_the_uneven_burst_is_blamed_and_not_the_longer_one_after_it():
    study = studied(
        lambda rank: [Call("MPI_Pack", 1, (1 + 2 * rank) * MS), Call("MPI_Barrier", 2, 5 * MS)], 2
    )
    assert [(part.site, part.burst) for part in study.parts if part.burst] == [(2, (2, 1))]


@pytest.mark.parametrize(("slept", "kind"), [(False, "off_cpu"), (True, "blocked")])
def test_time_off_the_cpu_is_shown_as_that(slept, kind):
    study = studied(
        lambda rank: [Call("MPI_Barrier", 1, (2 + 2 * rank) * MS, off_cpu=2 * rank * MS, slept=slept)], 2
    )
    assert losses(study) == {kind: 0.5}
    assert study.saved[kind] / study.rank_time == pytest.approx(0.5, abs=0.001)


def test_blocking_that_all_ranks_share_causes_no_waiting():
    study = studied(lambda rank: [Call("MPI_Barrier", 1, (6 + 4 * rank) * MS, off_cpu=5 * MS, slept=True)], 2)
    assert losses(study) == {"blocked": 0.5, "imbalance": 0.2}


def test_blocking_off_the_critical_path_saves_nothing():
    study = studied(
        lambda rank: [Call("MPI_Barrier", 1, (4 + 6 * rank) * MS, off_cpu=3 * MS * (1 - rank), slept=True)], 2
    )
    assert (study.lost["blocked"], study.saved["blocked"]) == (30 * MS, pytest.approx(0, abs=MS / 10))


def test_waiting_for_a_message_on_its_way_to_others_is_transfer():
    def program(rank):
        receive, send = Call("MPI_Recv", 1, peer=(rank - 1) % 4), Call("MPI_Send", 2, peer=(rank + 1) % 4)
        return [receive, send] if rank else [send, receive]

    study = Study()
    study.add(graph_of(program, 4, 50, latency=MS))
    assert losses(study)["transfer"] == pytest.approx(1, abs=0.02)


def test_the_critical_path_changes_ranks():
    def program(rank):
        first = Call("MPI_Barrier", 1, (6, 2)[rank] * MS, cluster=1 + rank)
        return [first, Call("MPI_Barrier", 2, (1, 4)[rank] * MS, cluster=3 + rank)]

    study = studied(program, 2)
    assert study.path.clusters == {1: 60 * MS, 4: 40 * MS}
    assert study.path.bursts == {(2, 1): 60 * MS, (1, 2): 40 * MS}
    assert study.path.ranks.total() == study.time
    assert losses(study) == {"imbalance": 0.35}
    assert (study.work, study.ideal) == (130 * MS, 100 * MS)


def test_pieces_add_up():
    graph = graph_of(lambda rank: [Call("MPI_Allreduce", 1, (1 + rank) * MS)], 2, 10)
    once, twice = Study(), Study()
    for study in (once, twice, twice):
        study.add(graph)
    assert factors(twice) == pytest.approx(factors(once))
    assert twice.path.ranks.total() == 2 * once.path.ranks.total()
