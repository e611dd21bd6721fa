"""Hangs and what only looks like one, on made-up ranks with a made-up clock. A tick is a nanosecond."""

import contextlib
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest

from onlinetrace.model.endings import AwaitedPeer
from onlinetrace.model.records import BURST, EDGE, EVENT, WORLD, Now, Op
from onlinetrace.online.hang.groups import Group
from onlinetrace.online.hang.root import HangFeature
from onlinetrace.ranges import parse_ranks
from onlinetrace.sources.live.ring import Ring
from tests.online.watching import SECOND, Watch
from tests.support.fake_rank import table

CALLS = ["MPI_Recv", "MPI_Barrier", "MPI_Test", "MPI_Reduce", "MPI_Waitany", "MPI_File_write_all", "MPI_Send"]
RECV, BARRIER, TEST, REDUCE, WAITANY, WRITE, SEND = range(1, 8)


@pytest.fixture
def job():
    with Watch(HangFeature, hosts=2, ranks_per_host=2, calls=CALLS, threads=1, hang_after=30) as watch:
        yield watch


def enter(job, rank, site, peer=-1, tag=-1, ordinal=-1, comm=WORLD, thread=0):
    job.ranks[rank].set_now(Now(site, job.now, peer, tag, comm, ordinal), thread)


def barrier(job, *ranks, ordinal=0, comm=WORLD):
    for rank in ranks:
        enter(job, rank, BARRIER, ordinal=ordinal, comm=comm)


def deadlock(job):
    enter(job, 0, RECV, peer=1, tag=7)
    enter(job, 1, RECV, peer=0, tag=7)


def hang_after(job, seconds, each_window=lambda: None, **view):
    for _ in range(seconds // 5):
        each_window()
        findings = job.window(5, **view)
    return findings.report.hang


def summary(hang):
    return [(group.ranks, group.call or group.state, group.waiting_for) for group in hang.groups]


def test_a_deadlock_is_told_once_with_calls_lines_and_peers(job):
    deadlock(job)
    barrier(job, 2, 3)
    assert hang_after(job, 25) is None
    findings = job.window(5)
    assert findings.announce == [
        "The job hangs, after 30 s without progress: "
        "a deadlock, in which rank 0 waits for rank 1, which waits for rank 0.",
        "Ranks 0-1: waiting in MPI_Recv at app.c:1, rank 0 for rank 1, rank 1 for rank 0 (tag 7).",
        "Ranks 2-3: waiting in MPI_Barrier at app.c:2, for ranks 0-1.",
    ]
    assert findings.report.hang.groups[0].peers[1] == AwaitedPeer(rank=1, peer=0, tag=7)
    assert findings.report.hang.lines == findings.announce
    later = job.window(10)
    assert later.announce == [] and "40 s" in later.warnings["hang"]


def test_ranks_that_wait_for_a_long_burst_do_not_hang(job):
    barrier(job, 0, 1)
    enter(job, 2, RECV, peer=3, tag=0)
    assert hang_after(job, 600) is None


def test_ranks_that_are_always_found_in_the_same_call_do_not_hang(job):
    def step():
        for rank in range(4):
            job.ranks[rank].play(
                table(EVENT, start=job.now - 2, end=job.now - 1, site=BARRIER, op=Op.COLLECTIVE)
            )
        barrier(job, 0, 1, 2, 3)

    assert hang_after(job, 100, step) is None


def test_a_deadlock_of_some_is_found_while_others_compute(job):
    deadlock(job)
    enter(job, 2, RECV, peer=3, tag=0)
    hang = hang_after(job, 30)
    assert not hang.whole_job and summary(hang) == [("0-1", "MPI_Recv", "0-1")]


@pytest.mark.parametrize(("site", "peer"), [(RECV, -1), (WAITANY, 0)], ids=["any source", "any request"])
def test_a_cycle_that_a_computing_rank_could_break_is_no_hang(job, site, peer):
    enter(job, 0, RECV, peer=1, tag=7)
    enter(job, 1, site, peer=peer, tag=7)
    assert hang_after(job, 100) is None


def test_ranks_that_wait_for_a_host_that_is_not_heard_do_not_hang(job):
    barrier(job, 0, 1)
    assert hang_after(job, 100, hosts=[0]) is None


def test_a_collective_waits_only_for_those_yet_to_enter_it(job):
    enter(job, 0, REDUCE, peer=0, ordinal=5)
    for rank in 1, 2:
        job.ranks[rank].play(
            table(EVENT, start=1, end=2, site=REDUCE, op=Op.COLLECTIVE, comm=WORLD, ordinal=5)
        )
        job.end(rank, "finalized")
    job.end(3, "finalized")
    assert summary(hang_after(job, 40)) == [("0", "MPI_Reduce", "3"), ("1-3", "finalized", None)]


def test_a_collective_of_some_waits_for_its_own_members(job):
    for place, rank in enumerate([1, 3]):
        job.ranks[rank].add_communicator(77, 2, place)
    barrier(job, 1, comm=77)
    barrier(job, 0, 2, 3)
    assert summary(hang_after(job, 30)) == [("1", "MPI_Barrier", "3"), ("0,2-3", "MPI_Barrier", "1")]


def test_slow_input_and_output_is_named_as_a_possible_cause(job):
    for rank in range(4):
        enter(job, rank, WRITE)
    assert "I/O is very slow" in hang_after(job, 30).lines[0]


POLLING = {
    "spinning": (10**8, 20, None, True),
    "short work between polls": (10**6, 4900, None, False),
    "a microsecond of work between polls": (4 * 10**6, 1000, None, False),
    "hardly any work between polls": (2 * 10**7, 150, None, False),
    "a little work between slow polls": (10**5, 300, None, False),
    "sleeping between polls": (500, 10**7, 9000, True),
    "long work between polls": (500, 10**7, 10**7, False),
    "brief sleeps, few of them metered": (50_000, 10**5, np.resize([9000] + 99 * [-1], 50_000), True),
    "brief work, little of it metered": (50_000, 10**5, np.resize([10**5] + 99 * [-1], 50_000), False),
    "losing its core": (500, 10**7, -1, True),
}


@pytest.mark.parametrize(("polls", "gap", "cpu", "hangs"), POLLING.values(), ids=POLLING)
def test_polling_hangs_unless_there_is_work_between_the_polls(job, polls, gap, cpu, hangs):
    poller = job.ranks[0]
    poller.header["call_seconds"] = 50e-9
    barrier(job, 1, 2, 3)
    if cpu is None:
        enter(job, 0, TEST, peer=1, tag=3)

    def poll():
        poller.add_totals(table(EDGE, previous=TEST, site=TEST, count=polls, burst_ticks=polls * gap))
        if cpu is not None:  # a long gap ends the fold
            at = job.now + gap * np.arange(1, polls + 1)
            poller.add_events(
                table(EVENT, start=at, end=at, site=TEST, op=Op.POLL, peer=1, tag=3, comm=WORLD)
            )
            poller.add_bursts(table(BURST, start=at - gap, end=at, cpu=cpu, slept=cpu < gap))

    hang = hang_after(job, 45, poll)
    assert bool(hang) == hangs
    if hang:
        assert "unless ranks work between their polls" in hang.lines[0]
        assert hang.lines[1] == "Rank 0: polling in MPI_Test at app.c:3, for rank 1 (tag 3)."


def test_a_rank_with_a_thread_that_gets_on_does_not_hang():
    with Watch(HangFeature, hosts=1, ranks_per_host=2, calls=CALLS, threads=2, hang_after=30) as job:
        deadlock(job)
        for rank in 0, 1:
            enter(job, rank, RECV, thread=1)

        def step():
            job.ranks[1].play(table(EVENT, start=job.now, end=job.now, site=RECV, op=Op.RECV), thread=1)

        assert hang_after(job, 100, step) is None
        assert hang_after(job, 35).whole_job


@contextlib.contextmanager
def rank_1_runs(program, **settings):
    """Its first line of output says that it has begun."""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            with Watch(HangFeature, 1, 2, CALLS, pids={1: process.pid}, **settings) as job:
                yield job, process
        finally:
            process.kill()


def await_status(process, status):
    while psutil.Process(process.pid).status() != status:
        pass


def routine(job, step=0.01):
    for rank in job.ranks.values():
        rank.add_totals(
            table(EDGE, previous=BARRIER, site=BARRIER, count=100, burst_ticks=100 * step * SECOND)
        )
        rank.add_events(
            table(EVENT, start=job.now, end=job.now, site=BARRIER, op=Op.COLLECTIVE, comm=WORLD, ordinal=99)
        )


def seconds_to_hang(job, most=1000):
    return next((second for second in range(1, most) if job.window(1).report.hang), None)


def test_a_stopped_rank_is_named_as_the_cause():
    with rank_1_runs("import signal; print(flush=True); signal.pause()", hang_after=30) as (job, process):
        barrier(job, 0)
        process.send_signal(signal.SIGSTOP)
        await_status(process, psutil.STATUS_STOPPED)
        assert summary(hang_after(job, 35)) == [("0", "MPI_Barrier", "1"), ("1", "stopped", None)]
        job.end(1, "died")
        assert summary(hang_after(job, 10)) == [("0", "MPI_Barrier", "1"), ("1", "stopped", None)]


@pytest.mark.parametrize(
    ("waits", "step", "settings", "least", "most"),
    [
        ("signal.pause()", 0.01, {}, 5, 8),
        ("signal.pause()", 20, {}, 80, 105),
        ("signal.pause()", None, {}, 30, 42),
        ("signal.pause()", 0.01, {"hang_after": 100}, 100, 125),
        ("signal.pause()", 20, {"hang_after": 8}, 8, 11),
        ("time.sleep(50)", 0.01, {}, 50, 70),
        ("time.sleep(5000)", 0.01, {}, 5, 8),
    ],
    ids=["fast", "slow", "set-up", "given", "given and short", "a sleep that will end", "one that will not"],
)
def test_the_wait_follows_the_jobs_pace(waits, step, settings, least, most):
    with rank_1_runs(f"import signal, time; print(flush=True); {waits}", **settings) as (job, process):
        await_status(process, psutil.STATUS_SLEEPING)
        if step:
            routine(job, step)
        barrier(job, 0, ordinal=100)
        assert least <= seconds_to_hang(job) <= most
        hang = job.window(1).report.hang
        assert (hang.cause, hang.stacks[0].ranks, hang.stacks[0].state) == ("stuck", "1", "blocked")


@pytest.mark.parametrize("is_routine", [True, False])
def test_work_is_a_hang_only_where_others_never_had_to_wait_and_ends_no_job_soon(is_routine):
    with rank_1_runs("print(flush=True)\nwhile True: pass", on_hang="end") as (job, process):
        routine(job)
        enter(job, 0, BARRIER if is_routine else REDUCE, ordinal=100)
        for _ in range(3):  # each look must find that it has had its share of a core
            used = psutil.Process(process.pid).cpu_times().user
            while psutil.Process(process.pid).cpu_times().user < used + 0.3:
                pass
            hang = job.window(4).report.hang
        assert (bool(hang) and not hang.is_certain) == is_routine and not job.run.must_end_job


def test_a_proven_deadlock_needs_no_pace_but_an_exchange_may_only_be_large():
    with Watch(HangFeature, 1, 2, CALLS) as job:
        deadlock(job)
        assert seconds_to_hang(job) <= 8
    with Watch(HangFeature, 1, 2, CALLS) as job:
        enter(job, 0, SEND, peer=1, tag=7)
        enter(job, 1, RECV, peer=0, tag=7)
        assert seconds_to_hang(job) >= 30


def test_the_few_that_differ_in_a_collective_come_first(job):
    barrier(job, 0, 1, 3, ordinal=4)
    enter(job, 2, REDUCE, peer=0, ordinal=4)
    hang = hang_after(job, 30)
    assert (hang.cause, hang.stacks[0].ranks) == ("mismatch", "2")
    assert "rank 2 called MPI_Reduce where ranks 0-1,3 called MPI_Barrier" in hang.lines[0]


@pytest.mark.parametrize("fate", ["died", "aborted"])
def test_a_job_killed_in_a_hang_keeps_it_in_its_report(job, fate):
    deadlock(job)
    barrier(job, 2, 3)
    before = hang_after(job, 40)
    for rank in range(4):
        job.end(rank, fate)
    assert hang_after(job, 5) == before


def test_a_hang_that_ends_is_taken_back(job):
    barrier(job, 0, 1, 2, 3)
    assert "every member" in hang_after(job, 40).lines[1]
    for rank in job.ranks.values():
        rank.set_now(None)
    findings = job.window(5)
    assert findings.report.hang is None and list(findings.warnings) == ["stall"]


def test_what_goes_up_stays_small_however_many_ranks_hang():
    with Watch(HangFeature, hosts=6, ranks_per_host=50, calls=CALLS) as job:
        for rank in job.ranks:
            enter(job, rank, RECV, peer=(rank + 1) % 300, tag=0)
        job.window(5)
        job.now += 30 * SECOND
        merged = job.ask("hang.look", None, 1).value
        assert len(merged["groups"]) == 1 and len(Group(*merged["groups"][0][1]).pairs) == 256
        assert summary(hang_after(job, 5)) == [("0-299", "MPI_Recv", "0-299")]


def test_scattered_ranks_are_valid_lists_in_the_data_and_short_in_words():
    with Watch(HangFeature, hosts=2, ranks_per_host=20, calls=CALLS) as job:
        barrier(job, *range(0, 40, 2))
        for rank in range(1, 40, 2):
            enter(job, rank, RECV, peer=rank - 1, tag=5)
        receivers = hang_after(job, 30).groups[0]
    assert parse_ranks(receivers.ranks) == list(range(1, 40, 2))
    assert parse_ranks(receivers.waiting_for) == list(range(0, 40, 2))
    assert receivers.text == (
        "Ranks 1,3,5,7,9,11 and 14 more: waiting in MPI_Recv at app.c:1, for ranks 0,2,4,6,8,10 and 14 more (tag 5)."
    )


def test_the_last_record_is_one_although_its_writer_goes_on():
    class BusyRing(Ring):
        written = 2

        @property
        def head(self):
            self.written += 1
            return self.written

    assert BusyRing(table(EVENT, site=np.arange(16)), np.zeros(())).last()["site"].tolist() == [2]
