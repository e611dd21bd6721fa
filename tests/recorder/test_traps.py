"""What programs do that has tripped up MPI tools. These run on the machine's default MPI."""

import time
from collections import Counter

import numpy as np
import pytest

from onlinetrace.model.records import MAX_THREADS, UNKNOWN_ORDINAL, WORLD, Flag, Op
from onlinetrace.sources.live import clock
from tests.recorder.checks import PROGRAMS, assert_links, assert_time_adds_up, messages, source_lines
from tests.support import jobs
from tests.support.mock_agent import MockAgent, record


@pytest.fixture(scope="module")
def traps(tmp_path_factory):
    return jobs.build(PROGRAMS / "traps.c", tmp_path_factory.mktemp("traps"), "-pthread", "-w", "-g1")


@pytest.fixture(scope="module")
def alone(traps):
    """Runs a case on one rank, and returns what it recorded."""
    return lambda case, **settings: record(jobs.mpirun(1), traps, case, **settings).ranks[0]


def ordinals(rank, op, thread=0):
    events = rank.events(thread=thread)
    return events["ordinal"][events["op"] == op].tolist()


def ticks_per_second(since):
    ticks, nanoseconds = np.subtract(clock.read(), since)
    return ticks / nanoseconds * 1e9


def test_polls_fold_and_keep_the_computing_between_them(traps):
    before = clock.read()
    agent = record(jobs.mpirun(1), traps, "polls", "20000", min_burst=20_000)
    rank = agent.ranks[0]
    events, bursts = rank.events(), rank.bursts()
    polls = events[events["op"] == Op.POLL]
    assert rank.totals()["MPI_Test"] + rank.totals()["MPI_Iprobe"] == polls["count"].sum() + 1 >= 100_011
    long_gaps = int(agent.result.stdout) + 10
    assert len(polls) <= long_gaps + 2, "only a long gap or another call ends a fold"
    assert 0 < polls["between"].sum() < (polls["end"] - polls["start"]).sum()
    assert polls[["peer", "tag"]][0].tolist() == (0, 5)
    computing = bursts[rank.calls(bursts) == "MPI_Iprobe"]
    assert len(computing) == 10
    assert (computing["end"] - computing["start"] > 0.0019 * ticks_per_second(before)).all()
    assert (events["start"][bursts["event"]] == bursts["end"]).all()
    assert_time_adds_up(rank)


def test_long_bursts_have_cpu_time_sleeps_and_counters(alone):
    rank = alone("bursts", counters=["task-clock", "page-faults", "r7fffffffffffffff0"])
    if not rank.memory.counters:
        jobs.lacking("perf_event_open")
    assert rank.memory.counters == ("task-clock", "page-faults")
    assert list(rank.memory.notes()) == ["some_counters"]
    bursts = rank.bursts()
    first, *working = bursts[rank.calls(bursts) == "MPI_Bcast"]
    working, sleeping = np.array(working), bursts[rank.calls(bursts) == "MPI_Barrier"][-18:]
    assert first["cpu"] >= 5e6, "a burst that comes only once is metered too"
    assert 5e6 <= np.median(working["cpu"]) < 8e6
    assert np.median(working["slept"]) == 0
    assert np.median(working["counters"][:, 0]) >= 5e6
    assert np.median(working["counters"][:, 1]) == 100
    assert 0 <= np.median(sleeping["cpu"]) < 1e6
    assert np.median(sleeping["slept"]) == 1
    assert 0 < rank.memory.recorder_seconds() < 0.1


def test_without_counters_a_note_says_so(alone):
    rank = alone("keeps_errno", counters=["no-such-counter"])
    assert (rank.memory.counters, list(rank.memory.notes())) == ((), ["no_counters"])


def test_pcontrol_leaves_a_stretch_out_but_ordinals_go_on(alone):
    rank = alone("pause_and_resume")
    assert rank.totals() == {
        "MPI_Pcontrol": 3,
        "MPI_Irecv": 20,
        "MPI_Send": 20,
        "MPI_Wait": 20,
        "MPI_Finalize": 1,
    }
    assert ordinals(rank, Op.SEND) == ordinals(rank, Op.RECV) == [*range(10), *range(20, 30)]
    assert rank.memory.peer_bytes()[1].tolist() == [80]
    _, pause, resume = rank.events("MPI_Pcontrol")
    assert resume["flags"] == Flag.RESUMED
    bursts = rank.bursts()
    assert not ((bursts["start"] <= pause["end"]) & (bursts["end"] >= resume["start"])).any()
    assert list(rank.memory.notes()) == ["paused"]


def test_sends_that_share_a_handle_keep_their_links(traps):
    rank = record(jobs.mpirun(2), traps, "shared_handles").ranks[0]
    assert rank.events("MPI_Wait")["tag"].tolist() == [3, 2, 1, 0]
    assert rank.events("MPI_Waitall")["flags"].tolist() == [0, Flag.EXTRA, Flag.EXTRA, Flag.EXTRA]
    assert_links(rank.events())


def test_a_freed_receive_counts_and_a_freed_wildcard_ends_the_pairing(alone):
    rank = alone("freed_requests")
    assert ordinals(rank, Op.SEND) == [0, 1, 2, 3]
    assert ordinals(rank, Op.RECV) == [1, UNKNOWN_ORDINAL]


def test_errors_reach_the_program(traps):
    ranks = record(jobs.mpirun(2), traps, "errors").ranks
    assert ranks[0].totals("bytes")["MPI_Send"] == 0
    assert ranks[0].totals()["MPI_Wait"] == 4
    assert ordinals(ranks[0], Op.RECV) == [0, 1, 3]


def test_fork_system_chdir_and_a_wrapper_script(traps):
    agent = record(jobs.mpirun(1), "sh", "-c", f"./{traps.name} children; true", cwd=traps.parent)
    assert (agent.conversations, agent.result.stderr) == ([["H", "F"]], "")
    assert agent.ranks[0].totals() == {"MPI_Barrier": 2, "MPI_Finalize": 1}
    assert {site.stack[0].module for site in agent.ranks[0].memory.sites()} == {str(traps)}


def test_a_spawned_world_runs_untraced(traps):
    with MockAgent().serving() as agent:
        sharing = {"OMPI_MCA_rmaps_base_oversubscribe": "1"}
        jobs.run(
            [*jobs.mpirun(1), *agent.prefix, traps, "spawns", *agent.prefix[1:]], env=sharing, timeout=60
        )
    assert agent.conversations == [["H", "F"]]
    assert agent.ranks[0].events("MPI_Sendrecv")["peer"].tolist() == [-1, -1]
    assert "foreign_communicator" in agent.ranks[0].memory.notes()


def test_threads_have_their_own_events_and_slots_are_reused(alone):
    rank = alone("threads")
    assert [thread.events.head for thread in rank.memory.threads()] == [1, 900, 900, 900, 900]
    assert rank.totals()["MPI_Send"] == 1200
    expected = {(WORLD, 0, 0, tag, ordinal): 4 for tag in range(4) for ordinal in range(300)}
    assert messages({0: rank}, Op.SEND) == messages({0: rank}, Op.RECV) == expected
    for thread in range(1, 5):
        assert_links(rank.events(thread=thread))


def test_threads_beyond_the_pool_still_count_their_messages(alone):
    rank = alone("crowd")
    assert len(rank.memory.threads()) == MAX_THREADS
    assert list(rank.memory.notes()) == ["threads_full"]
    assert ordinals(rank, Op.SEND) == ordinals(rank, Op.RECV) == [100] * 40
    assert rank.memory.resident_bytes() < 14_000_000


def test_threads_that_race_on_a_channel_are_never_paired_wrongly(traps):
    ranks = record(jobs.mpirun(2), traps, "rivals", env={"OMPI_MCA_hwloc_base_binding_policy": "none"}).ranks
    sent, received = messages(ranks, Op.SEND), messages(ranks, Op.RECV)
    both = sent.keys() & received.keys()
    assert (WORLD, 0, 1, 1, 200) in both
    assert [key for key in both if sent[key] != received[key]] == []


def test_channels_beyond_the_table_are_unpaired(alone):
    rank = alone("many_tags")
    sends = rank.events("MPI_Send")
    assert list(rank.memory.notes()) == ["channels_full"]
    assert sends["ordinal"][[0, -2, -1]].tolist() == [0, UNKNOWN_ORDINAL, 1]
    assert (sends["peer"] == 0).all()


def test_requests_beyond_the_table_are_unpaired(alone):
    rank = alone("many_requests")
    assert list(rank.memory.notes()) == ["requests_full"]
    waited = rank.events("MPI_Waitall")
    assert len(waited) == 20_000
    assert ((waited["ordinal"] == np.arange(20_000)) | (waited["ordinal"] == UNKNOWN_ORDINAL)).all()


def test_freed_communicators_give_their_channels_back(alone):
    rank = alone("many_communicators")
    assert list(rank.memory.notes()) == ["communicators_full"]
    assert set(ordinals(rank, Op.SEND)) == set(ordinals(rank, Op.RECV)) == {0}
    assert len(set(rank.events("MPI_Send")["comm"])) > 8990


def test_sites_beyond_the_table_are_still_counted(alone):
    rank = alone("many_sites")
    assert "sites_full" in rank.memory.notes()
    assert rank.totals()["MPI_Barrier"] == 10_000
    assert_time_adds_up(rank)


def test_a_small_ring_keeps_the_newest_events_and_exact_totals(alone):
    rank = alone("many_tags", memory=0)
    ring = rank.memory.threads()[0].events
    first, events = ring.read(0)
    assert (ring.head, first + len(events), len(events)) == (60_004, 60_004, ring.capacity - 1)
    assert rank.totals()["MPI_Send"] == 20_001


def test_a_helpers_callers_are_told_apart_whatever_its_frame(alone):
    rank = alone("helpers")
    sites = [rank.memory.sites()[site] for site in rank.events()["site"][:-1]]
    lines = source_lines([site.stack[1][:2] for site in sites])
    source = (PROGRAMS / "traps.c").read_text().splitlines()
    callers = Counter((site.call, source[lines[site.stack[1][:2]] - 1].split()[-2]) for site in sites)
    calls = ["MPI_Barrier", "MPI_Bcast", "MPI_Scan"]
    assert callers == {
        (call, caller): count for call in calls for caller, count in [("often", 6), ("seldom", 4)]
    }


def test_the_agent_sees_what_a_blocked_thread_waits_for(traps, tmp_path):
    def await_now(memory, call, ordinal):
        deadline = time.monotonic() + 60
        while not (
            (now := memory.threads()[0].now())
            and (memory.sites()[now.site].call, now.ordinal) == (call, ordinal)
        ):
            assert time.monotonic() < deadline
            time.sleep(0.001)
        return now

    with (
        MockAgent().serving() as agent,
        jobs.start([*jobs.mpirun(2), *agent.prefix, traps, "blocks"], cwd=tmp_path) as job,
    ):
        try:
            with agent.changed:
                assert agent.changed.wait_for(lambda: 0 in agent.ranks, 60)
            for ordinal, call in [(1, "MPI_Wait"), (2, "MPI_Test")]:
                now = await_now(agent.ranks[0].memory, call, ordinal)
                assert (now.peer, now.tag, now.comm) == (1, 7, WORLD)
                assert agent.ranks[0].memory.init_ticks < now.since < clock.read()[0]
                (tmp_path / f"gate{ordinal}").touch()
            assert job.wait(60) == 0
        finally:
            job.terminate()
    assert agent.ranks[0].memory.threads()[0].now() is None


@pytest.mark.parametrize(
    ("case", "said", "last"), [("aborts", ["H", "A"], "MPI_Abort"), ("dies", ["H"], "MPI_Barrier")]
)
def test_the_records_outlive_a_rank_that_ends_badly(traps, case, said, last):
    agent = record(jobs.mpirun(1), traps, case, check=False)
    assert agent.result.returncode != 0
    assert (agent.ranks[0].said, agent.ranks[0].totals()) == (said, {last: 1})


def test_a_handler_that_jumps_out_of_a_call_is_noted(alone):
    rank = alone("jumps_out")
    assert (rank.said, list(rank.memory.notes())) == (["H", "F"], ["unfinished_call"])


def test_calls_from_a_callback_are_part_of_the_call_around_them(alone):
    rank = alone("frees_in_callback")
    assert rank.totals()["MPI_Comm_free"] == 3
    assert len(set(rank.events("MPI_Send")["comm"])) == 3
    assert ordinals(rank, Op.SEND) == [0, 0, 0]


def test_nothing_is_written_to_a_descriptor_that_the_program_took_over(alone):
    assert alone("steals_descriptor").said == ["H"]


def test_functions_that_the_mpi_lacks_stay_out_of_sight(traps):
    untraced = jobs.run([*jobs.mpirun(1), traps, "probes_symbols"]).stdout
    assert record(jobs.mpirun(1), traps, "probes_symbols").result.stdout == untraced


@pytest.mark.parametrize("order", ["{}:TOOL", "TOOL:{}"])
def test_another_preloaded_tool_sees_every_call_too(traps, order, tmp_path):
    tool = jobs.build(PROGRAMS / "other_tool.c", tmp_path, "-shared", "-fPIC")
    agent = record(jobs.mpirun(1), traps, "helpers", preload=order.replace("TOOL", str(tool)))
    assert agent.result.stdout == "the other tool saw 10 barriers\n"
    assert agent.ranks[0].totals()["MPI_Barrier"] == 10
    assert ("MPI_Exscan" in agent.ranks[0].totals()) == order.startswith("TOOL"), (
        "a tool below us is part of MPI"
    )
