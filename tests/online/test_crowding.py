"""Threads that wait for each other's cores, on a fake clock, and what each launcher is then told."""

import os
from types import SimpleNamespace

import pytest

from onlinetrace.model.findings import Evidence, Loss
from onlinetrace.model.machine import Cores, Crowd
from onlinetrace.model.measured import JobFacts, Measured
from onlinetrace.online import pace
from onlinetrace.online.cores import crowding
from onlinetrace.report.wording.losses.render import put_in_words
from onlinetrace.sources.live.tasks import Scheduled

CHILD = 99  # in place of a rank, for a child process of rank 0


def crowd_of(monkeypatch, threads, given=4, seconds=10, costs=()):
    """Each thread has its rank, its CPUs, and a function from the time to its seconds running and waiting.

    `costs` are the CPU seconds that the first looks take.
    """
    clock, costs = SimpleNamespace(now=0, cpu=0), iter(costs)
    ranks = sorted({rank for rank, *_ in threads} - {CHILD})

    def scheduled(pid):
        clock.cpu += next(costs, 0) if pid == 0 else 0
        its_own = ((number, times) for number, (rank, _, times) in enumerate(threads) if rank == pid)
        return {number: Scheduled(*times(clock.now)) for number, times in its_own}

    def family(rank):
        cpu_time = sum(thread.ran for thread in scheduled(CHILD).values())
        return SimpleNamespace(pids=[] if rank else [CHILD], cpu_time=0 if rank else cpu_time)

    host = SimpleNamespace(
        name="node",
        on_tick=[],
        starting=set(),
        ranks={rank: SimpleNamespace(state="running") for rank in ranks},
        memories={rank: SimpleNamespace(pid=rank) for rank in ranks},
        part=lambda _: SimpleNamespace(families=lambda: {rank: family(rank) for rank in ranks}),
        seconds_of=lambda _: seconds,
    )
    monkeypatch.setattr(crowding, "scheduled_threads", scheduled)
    for module in crowding, pace:
        fake = SimpleNamespace(monotonic=lambda: 1 + clock.now, thread_time=lambda: clock.cpu)
        monkeypatch.setattr(module, "time", fake)
    monkeypatch.setattr(os, "sched_getaffinity", lambda thread: threads[thread][1])
    watcher = crowding.Crowding(host, lambda: given)
    for now in range(seconds + 1):
        clock.now = now
        host.on_tick[0]()
    return watcher.crowd()


def halved_until(end):
    return lambda now: (min(now, end) / 2, min(now, end) / 2)


def steady(running, waiting):
    return lambda now: (running * now, waiting * now)


HALF, WHOLE = steady(0.5, 0.5), steady(1, 0)


@pytest.mark.parametrize(
    ("threads", "given", "expected"),
    [
        ([(0, {0}, HALF), (0, {0}, HALF), (1, {1}, WHOLE)], 4, (1, "0", 2, 1, 3)),
        ([(rank, {0, 1, 2, 3}, HALF) for rank in range(4)], 2, (1, "0-3", 4, 2, 4)),
        ([(0, {0}, halved_until(4))] * 2, 4, (0.4, "0", 2, 1, 2)),
        ([(0, {0}, HALF), (1, {1}, WHOLE)], 4, None),
        ([(0, {0}, steady(0.7, 0.02)), (0, {0}, steady(0.3, 0.02))], 4, None),
        ([(0, {0}, steady(0.35, 0.35)), (0, {0}, steady(0.15, 0.15))], 4, None),
    ],
    ids=["bound", "quota", "at first", "a neighbour", "by turns", "by turns beside a neighbour"],
)
def test_only_the_jobs_own_threads_make_a_crowd(monkeypatch, threads, given, expected):
    crowd = crowd_of(monkeypatch, threads, given)
    names = "share", "ranks", "threads", "cpus", "host_threads"
    assert (crowd and tuple(crowd[name] for name in names)) == expected


@pytest.mark.parametrize("end", [4, 10])
@pytest.mark.parametrize("costs", [(), (1, 1)], ids=["watched throughout", "watched for a second"])
def test_a_crowd_of_children_ends_when_they_do(monkeypatch, end, costs):
    rank = 0, {0}, lambda now: (now - min(now, end) / 2, min(now, end) / 2)
    crowd = crowd_of(monkeypatch, [rank, (CHILD, {0}, halved_until(end))], costs=costs)
    assert (crowd["children"], crowd["until"]) == (1, pytest.approx(end / 10))


def test_one_costly_look_does_not_end_the_watch(monkeypatch):
    crowd = crowd_of(monkeypatch, [(0, {0}, halved_until(4))] * 2, costs=(0, 1))
    assert crowd["share"] == 0.4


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
