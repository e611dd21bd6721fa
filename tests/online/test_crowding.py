"""Threads that wait for each other's cores, on a fake clock, and what each launcher is then told."""

import os
import time
from types import SimpleNamespace

import pytest

from onlinetrace.model.findings import Evidence, Loss
from onlinetrace.model.machine import Cores, Crowd
from onlinetrace.model.measured import JobFacts, Measured
from onlinetrace.online.cores import crowding
from onlinetrace.report.wording.losses.render import put_in_words


def crowd_of(monkeypatch, threads, given=4, seconds=10):
    """Each thread has its rank, its CPUs, and a function from the time to its seconds running and waiting."""
    clock, ranks = SimpleNamespace(now=1.0), sorted({rank for rank, *_ in threads})
    families = SimpleNamespace(families=lambda: {rank: SimpleNamespace(pids=[]) for rank in ranks})
    host = SimpleNamespace(
        name="node",
        on_tick=[],
        starting=set(),
        ranks={rank: SimpleNamespace(state="running") for rank in ranks},
        memories={rank: SimpleNamespace(pid=rank) for rank in ranks},
        part=lambda _: families,
    )

    def scheduled(pid):
        return {
            number: times(clock.now - 1) for number, (rank, _, times) in enumerate(threads) if rank == pid
        }

    monkeypatch.setattr(crowding, "scheduled_threads", scheduled)
    monkeypatch.setattr(
        crowding, "time", SimpleNamespace(monotonic=lambda: clock.now, thread_time=time.thread_time)
    )
    monkeypatch.setattr(crowding, "_TIME_PER_COST", 0)
    monkeypatch.setattr(os, "sched_getaffinity", lambda thread: threads[thread][1])
    watcher = crowding.Crowding(host, lambda: given)
    for _ in range(seconds + 1):
        host.on_tick[0]()
        clock.now += 1
    crowd = watcher.crowd()
    return crowd and tuple(crowd[name] for name in ("share", "ranks", "threads", "cpus", "host_threads"))


def steady(running, waiting):
    return lambda now: (running * now, waiting * now)


HALF, WHOLE = steady(0.5, 0.5), steady(1, 0)


@pytest.mark.parametrize(
    ("threads", "given", "expected"),
    [
        ([(0, {0}, HALF), (0, {0}, HALF), (1, {1}, WHOLE)], 4, (1, "0", 2, 1, 3)),
        ([(rank, {0, 1, 2, 3}, HALF) for rank in range(4)], 2, (1, "0-3", 4, 2, 4)),
        ([(0, {0}, lambda now: (min(now, 4) / 2, min(now, 4) / 2))] * 2, 4, (0.4, "0", 2, 1, 2)),
        ([(0, {0}, HALF), (1, {1}, WHOLE)], 4, None),
        ([(0, {0}, steady(0.7, 0.02)), (0, {0}, steady(0.3, 0.02))], 4, None),
        ([(0, {0}, steady(0.35, 0.35)), (0, {0}, steady(0.15, 0.15))], 4, None),
    ],
    ids=["bound", "quota", "at first", "a neighbour", "by turns", "by turns beside a neighbour"],
)
def test_only_the_jobs_own_threads_make_a_crowd(monkeypatch, threads, given, expected):
    assert crowd_of(monkeypatch, threads, given) == expected


@pytest.mark.parametrize(
    ("launcher", "case", "threads", "cpus", "action"),
    [
        ("srun", "binding", 16, 16, "Launch with: srun --cpus-per-task=4"),
        ("intel_mpi", "binding", 16, 16, "Launch with: I_MPI_PIN_DOMAIN=omp mpiexec"),
        ("srun", "binding", 4, 16, "Remove any taskset or numactl, and launch with: srun --cpu-bind=cores"),
        (None, "binding", 4, 16, "Remove any taskset or numactl, and give each rank a core of its own."),
        ("open_mpi", "fewer_threads", 64, 16, "Set OMP_NUM_THREADS=4"),
        ("hydra", "fewer_ranks", 4, 2, "Launch with: mpiexec -n 4"),
        ("hydra", "more_cores", 4, 2, "Ask for 4 cores on each host."),
    ],
)
def test_the_action_is_what_to_type(launcher, case, threads, cpus, action):
    """Two hosts have four ranks each."""
    cores = Cores(
        2 * cpus, None, 2 * threads, True, crowd=Crowd(1, 1, "node", "0-3", threads, 0, 1, 4, threads, cpus)
    )
    job = JobFacts(["app"], launcher=launcher)
    measured = Measured(state="finished", ranks=8, hosts=2, elapsed=1, updated="", job=job, cores=cores)
    loss = Loss("oversubscribed", 0.5, 0.5, evidence=Evidence("oversubscribed", case))
    put_in_words(loss, measured)
    assert loss.action == action
