"""Programs with bad habits give the same output, files and exit status, traced or not.

All 200 of them: UNRULY_SEEDS=0:200 make test TESTS=tests/recorder/test_unruly.py
"""

import os
import random
import re
from functools import cache

import pytest

import onlinetrace
from tests.recorder.checks import PROGRAMS
from tests.support import jobs
from tests.support.mock_agent import record
from tests.support.mpis import MPIS

SEEDS = range(*map(int, os.environ.get("UNRULY_SEEDS", "0:10").split(":")))
COUNTERS = ["task-clock", "page-faults"]

ALWAYS = ["forks", "forks_and_execs", "signals", "moves", "writes", "sets_variable", "limits_descriptors"]
IO = [
    "uses_stdio",
    "fails_at_io",
    "keeps_modes",
    "writes_in_handler",
    "cancels_a_reader",
    "redirects_in_vfork",
]
ALWAYS += IO
BEFORE = [*ALWAYS, "close_all", "execs", "limits_file_size"]
REUSES = ["close_spare", "close_some", "reuse_for_file", "reuse_for_socket", "reuse_for_counter"]
DURING = [*ALWAYS, *REUSES, "interrupts", "limits_file_size", "no_descriptors", "no_memory"]
THREADS = ["threads", "threads", "threads_that_reuse", "threads_that_fork", "threads_that_write"]
AFTER = [*ALWAYS, "close_all", "execs", "interrupts", "clears_environment"]
BAD_ENDS = ["exits", "exits_at_once", "is_killed"]


@pytest.fixture(scope="module")
def unruly(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unruly")
    return cache(lambda name: MPIS[name].build(PROGRAMS / "unruly.c", folder, "-pthread", "-w"))


def draw(seed):
    """An MPI, a number of ranks, and the habits before, in and after MPI."""
    chance = random.Random(seed)
    name, ranks = chance.choice([("debian-mpich", 1), ("debian-mpich", 2), ("debian-openmpi", 1)])
    init = chance.choice(["init_single", "init_serialized", "init_multiple"])
    during = [init, "work"]
    for habit in chance.choices(DURING + THREADS * (init != "init_single"), k=8):
        during += [habit, "work"]
    # When one rank ends badly, the launcher stops the others wherever they are.
    ends = chance.choices(BAD_ENDS, k=ranks == 1 and chance.random() < 0.4)
    return name, ranks, chance.sample(BEFORE, 2), [*during, "finalize"], chance.sample(AFTER, 3) + ends


def outcome(command, folder):
    """The exit status, the lines of both streams without ours, and the files."""
    folder.mkdir()
    job = jobs.run(command, cwd=folder, check=False, timeout=100)
    # A launcher's notice of a bad end names the process and the job.
    streams = [re.sub(r"PID \d+|\[\[\d+,", "", text).splitlines() for text in (job.stdout, job.stderr)]
    lines = [sorted(line for line in stream if not line.startswith("onlinetrace:")) for stream in streams]
    files = {path.relative_to(folder): path.is_file() and path.read_text() for path in folder.rglob("*")}
    return job.returncode, lines, files


@pytest.mark.parametrize("seed", SEEDS)
def test_a_mix_of_habits(seed, unruly, tmp_path):
    name, ranks, before, during, after = draw(seed)
    launcher, program = MPIS[name].launcher(ranks), [unruly(name), *before, *during, *after]
    (tmp_path / "config.yaml").write_text(f"counters: {COUNTERS}\n")
    tracer = [jobs.RUN, "--config", tmp_path / "config.yaml", "--output", tmp_path / "run"]
    _, (printed, _), _ = alone = outcome([*launcher, *program], tmp_path / "alone")
    assert "rank 0: 0 closed, 0 read, -1 written" in printed
    assert outcome([*launcher, *tracer, *program], tmp_path / "traced") == alone, program
    if "limits_file_size" not in before:
        report = onlinetrace.open(tmp_path / "run").report
        assert report["calls"]["MPI_Allreduce"]["count"] >= ranks
        assert "no_counters" not in {warning["code"] for warning in report["warnings"]}


def test_every_habit_of_io(unruly, tmp_path):
    launcher = MPIS["debian-mpich"].launcher(1)
    program = [unruly("debian-mpich"), "init_multiple", *IO, "threads_that_write", "work", "finalize"]
    alone = outcome([*launcher, *program], tmp_path / "alone")
    assert (
        outcome([*launcher, jobs.RUN, "--output", tmp_path / "run", *program], tmp_path / "traced") == alone
    )
    assert alone[0] == 0 and "rank 0: cancelled 1" in alone[1][0]
    assert onlinetrace.open(tmp_path / "run").report["io"]["bytes_written"] >= 900 * 4


def act(unruly, *habits):
    name = "debian-mpich"
    return record(MPIS[name].launcher(1), unruly(name), *habits, counters=COUNTERS)


@pytest.mark.parametrize("habit", [*REUSES, "threads_that_reuse"])
def test_a_descriptor_that_the_program_took_is_left_alone(unruly, habit):
    agent = act(unruly, "init_serialized", "work", habit, "work", "finalize")
    assert "0 closed, 0 read, -1 written" in agent.result.stdout
    memory, bursts = agent.ranks[0].memory, agent.ranks[0].bursts()
    assert (memory.counters, list(memory.notes())) == (tuple(COUNTERS), ["counters_closed"])
    counted = bursts["counters"][:, 0] >= 0
    assert counted[:6].any()
    assert not counted[-5:].any()


def test_the_program_gets_the_numbers_that_it_would_get_alone(unruly):
    habits = ["init_single", "work", "lowest_number", "finalize"]
    alone = jobs.run([*MPIS["debian-mpich"].launcher(1), unruly("debian-mpich"), *habits])
    assert act(unruly, *habits).result.stdout == alone.stdout
