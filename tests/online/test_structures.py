"""Loops that are very quick, have no period or come late, on a fake clock."""

import heapq

import numpy as np
from pytest import approx

import onlinetrace
from onlinetrace.model.records import Op
from tests.support.by_hand import LATENCY, Rank
from tests.support.simulation import MS, ring_exchange, spmd


def test_an_iteration_of_20_microseconds(simulate):
    def body(rank, script):
        for _ in range(100_000):
            ring_exchange(rank, 2, script, 18_000, length=900)

    job = simulate(spmd(2, body), budget="300kB").run()
    (region,) = job.regions()
    assert region["iterations"] > 100 and region["events"] == 2 * 2 * region["iterations"]
    assert not any(onlinetrace.open(job.path).messages(region["id"])["crosses_edge"].to_pylist())
    assert job.report()["calls"]["MPI_Send"]["count"] == 200_000


def test_a_master_with_workers_settles_and_few_messages_are_cut(simulate):
    master, *workers = ranks = [Rank() for _ in range(4)]
    random = np.random.default_rng(0)
    requests = [(0, number) for number in (1, 2, 3)]
    for _ in range(3000):
        asked, number = heapq.heappop(requests)
        worker = workers[number - 1]
        worker.call("MPI_Send", 30, 0, Op.SEND, 0)
        master.call("MPI_Recv", 10, asked + LATENCY, Op.RECV, number)
        master.call("MPI_Send", 20, 0, Op.SEND, number)
        worker.call("MPI_Recv", 40, master.now, Op.RECV, 0)
        worker.work(random.uniform(2, 8) * MS)
        heapq.heappush(requests, (worker.now, number))
    job = simulate(ranks).run()
    (region,) = job.regions()
    assert region["stable"] and region["ranks"] == 4
    messages = onlinetrace.open(job.path).messages(region["id"]).to_pandas()
    assert set(messages["sender"]) == {0, 1, 2, 3}
    # A cut by time leaves at most 6 crossing, and one by iterations is taken only within three times that.
    assert messages["crosses_edge"].sum() <= 18


def test_random_work_is_cut_by_time(simulate):
    def body(_, script):
        random = np.random.default_rng(1)
        for line in random.integers(3, size=2500).tolist():
            script.call("MPI_Barrier", 10 + line, int(random.uniform(0.3, 3.3) * MS))

    (region,) = simulate(spmd(2, body)).run().regions()
    assert (region["iterations"], region["period"]) == (None, None) and region["events"] > 100


def test_a_behaviour_in_the_last_fifth(simulate):
    def body(rank, script):
        for _ in range(8000):
            ring_exchange(rank, 2, script, 2 * MS)
        for _ in range(2000):
            script.call("MPI_Barrier", 20, 2 * MS)

    job = simulate(spmd(2, body)).run()
    stages, last = job.report()["stages"], job.regions()[-1]
    assert [stage["behaviour"] for stage in stages] == [1, 2] and stages[1]["start"] == approx(16, abs=0.5)
    assert last["behaviour"] == 2
    assert set(onlinetrace.open(job.path).events(last["id"])["call"].to_pylist()) == {"MPI_Barrier"}
