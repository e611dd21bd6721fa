"""The replay against programs that are run again, changed, on a fake clock."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onlinetrace.model.records import Op
from onlinetrace.replay import changes
from onlinetrace.replay.changes import WhatIf
from onlinetrace.replay.engine import Replayer
from onlinetrace.replay.graph import Graph
from onlinetrace.replay.study import Study
from onlinetrace.structure.messages import partners
from tests.support.simulated import MS, Call, graph_of, simulate


def replayed(graph, **change):
    return Replayer(graph).run(changes.changed(graph, WhatIf(**change)))


def studied(graph):
    study = Study()
    study.add(graph)
    return study


def length(program, ranks, iterations, **network):
    return simulate(program, ranks, iterations, **network)[0]["end"].max()


def chain(rank, ranks=4, size=8):
    receive = [Call("MPI_Recv", 1, peer=rank - 1, bytes=size)] * (rank > 0)
    send = [Call("MPI_Send", 2, 2 * MS, rank + 1, size)] * (rank < ranks - 1)
    return [*receive, *send, Call("MPI_Barrier", 3, 0 if send else 2 * MS, bytes=0)]


@st.composite
def programs(draw):
    """Any sequence of messages and collectives, with any work before each end."""
    ranks = draw(st.integers(2, 5))
    calls = [[] for _ in range(ranks)]
    names = st.sampled_from(["MPI_Send", "MPI_Send", "MPI_Allreduce", "MPI_Bcast", "MPI_Reduce"])
    for site, name in enumerate([*draw(st.lists(names, max_size=25)), "MPI_Barrier"]):
        one, other, *_ = draw(st.permutations(range(ranks)))
        parts = [(rank, name, one) for rank in range(ranks)]
        size = 8
        if name == "MPI_Send":
            parts, size = [(one, name, other), (other, "MPI_Recv", one)], draw(st.sampled_from([8, 100_000]))
        for rank, call, peer in parts:
            work, cluster = draw(st.integers(0, 9)) * MS, draw(st.integers(1, 2))
            calls[rank].append(Call(call, site, work, peer, size, cluster))
    return calls


@settings(derandomize=True, deadline=None, max_examples=150)
@given(programs(), st.sampled_from([0.01, 0.5, 2, 100]))
def test_a_faster_cluster_is_replayed_as_it_would_run(calls, factor):
    rows, names, sizes = simulate(calls.__getitem__, len(calls))
    rows["iteration"][:] = -1
    graph = Graph(rows, names, sizes)
    assert np.array_equal(replayed(graph).exit, rows["end"])
    assert np.array_equal(Replayer(graph).as_measured(changes.measured(graph)).exit, rows["end"])

    def faster(rank):
        return [
            call._replace(work=round(call.work / factor)) if call.cluster == 1 else call
            for call in calls[rank]
        ]

    really = simulate(faster, len(calls))[0]["end"]
    assert replayed(graph, clusters={1: factor}).exit == pytest.approx(really, abs=1000 * len(really))


@pytest.mark.parametrize("size", [8, 1_000_000])
@pytest.mark.parametrize(
    "network", [{"latency": 3 * MS}, {"bandwidth": 1e8}, {"latency": 0, "bandwidth": 1e12}]
)
def test_another_network(size, network):
    def program(rank):
        exchange = [Call("MPI_Send", 1, MS, 1 - rank, size), Call("MPI_Recv", 2, 0, 1 - rank, size)]
        return [*exchange[:: 1 - 2 * rank], Call("MPI_Barrier", 3, rank * MS, bytes=0)]

    base = {"latency": 200_000, "bandwidth": 1e9}
    change = {name: value / 1e9 if name == "latency" else value for name, value in network.items()}
    time = replayed(graph_of(program, 2, 20, **base), **change).time
    assert time == pytest.approx(length(program, 2, 20, **base | network), rel=0.01)


def test_half_the_bandwidth_where_no_small_message_shows_the_latency():
    def program(rank):
        return [Call("MPI_Send", 1, MS, 1 - rank, 10**6), Call("MPI_Recv", 2, 0, 1 - rank, 10**6)][
            :: 1 - 2 * rank
        ]

    time = replayed(graph_of(program, 2, 20, bandwidth=1e8), bandwidth=5e7).time
    assert time == pytest.approx(length(program, 2, 20, bandwidth=5e7), rel=0.01)


def test_balancing_evens_out_each_piece_of_code():
    def program(rank):
        return [Call("MPI_Allreduce", 1, (1 + 2 * rank) * MS), Call("MPI_Allreduce", 2, (3 - 2 * rank) * MS)]

    assert replayed(graph_of(program, 2, 10), balanced=True).time == pytest.approx(40 * MS, rel=0.01)


def test_balancing_does_not_mend_a_chain():
    assert replayed(graph_of(chain, 4, 10), balanced=True).time == pytest.approx(80 * MS, rel=0.01)


def test_one_iteration_cut_while_ranks_are_apart_stands_for_the_steady_state():
    def program(rank):
        return [Call("MPI_Barrier", 1), Call("MPI_Pack", 2, (1 + 8 * rank) * MS, cluster=1 + rank)]

    rows, names, sizes = simulate(program, 2, 3)
    middle = {name: column[rows["iteration"] == 1] for name, column in rows.items()}
    assert replayed(Graph(middle, names, sizes), clusters={2: 3}).time == pytest.approx(3 * MS, rel=0.01)


def test_the_unchanged_replay_fails_without_the_dependencies():
    def program(rank):
        return [Call("MPI_Allreduce", 1, (1 + 4 * rank) * MS)]

    rows, names, sizes = simulate(program, 2, 10)
    true_time = length(program, 2, 10)
    assert studied(Graph(rows, names, sizes)).replayed == pytest.approx(true_time, rel=0.001)
    rows["op"][:] = Op.NONE
    assert studied(Graph(rows, names, sizes)).replayed > 1.3 * true_time


@pytest.mark.parametrize("skew", [-50_000, 50_000])
def test_skewed_clocks_lose_no_dependency(skew):
    rows, names, sizes = simulate(chain, 4, 10)
    for name in ("burst_start", "start", "end"):
        rows[name] += rows["rank"] * skew
    study = studied(Graph(rows, names, sizes))
    assert study.blind == 0
    assert study.ideal == pytest.approx(80 * MS, rel=0.01)


def test_waiting_for_a_rank_that_was_not_kept_is_not_explained():
    rows, names, sizes = simulate(chain, 4, 10)
    rows = {name: column[rows["rank"] >= 2] for name, column in rows.items()}
    rows["partner"] = partners(rows)
    study = studied(Graph(rows, names, sizes))
    assert study.blind / study.rank_time == pytest.approx(4 / 16, abs=0.01)


def test_failed_polls_are_waiting():
    def program(rank):
        return [Call("MPI_Recv", 1, MS, 0)] if rank else [Call("MPI_Send", 2, 5 * MS, 1)]

    rows, names, sizes = simulate(program, 2)
    rows = {name: column[[0, 1, 1, 1]] for name, column in rows.items()}
    rows["op"][1:3] = Op.POLL
    rows["end"][1:3] = rows["burst_start"][2:] = [3 * MS, 5 * MS]
    rows["start"][2:] = [3 * MS + 40_000, 5 * MS + 50]  # an interrupt has split the polls
    rows["partner"] = partners(rows)
    graph = Graph(rows, names, sizes)
    assert graph.wait.sum() == 4 * MS
    assert replayed(graph, compute=5).time == pytest.approx(MS, rel=0.01)
    rows["between"][1] = MS
    for polls, work in ((100_000, MS), (100, 2 * MS)):
        rows["count"][1] = polls
        assert Graph(rows, names, sizes).calls.burst[1] == work
