"""Programs with bad habits give the same output, files and exit status, traced or not.

Each is also traced where the kernel refuses perf events.

All 200 of them: UNRULY_SEEDS=0:200 make test TESTS=tests/recorder/test_unruly.py
"""

import os
import random
import re
from functools import cache
from pathlib import Path

import pytest

import onlinetrace
from tests.code.sources import PROGRAMS as CODE_PROGRAMS
from tests.recorder.checks import PROGRAMS
from tests.support import jobs
from tests.support.mock_agent import UNDER_SANITIZER, record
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
STACKS = ["reloads_plugins", "uses_own_stack", "uses_context"]
DURING = [*ALWAYS, *REUSES, *STACKS * 2, "interrupts", "limits_file_size", "no_descriptors", "no_memory"]
THREADS = ["threads", "threads", "threads_that_reuse", "threads_that_fork", "threads_that_write"]
THREADS += ["uses_small_stack", "cancels_a_caller"] * 2
AFTER = [*ALWAYS, "close_all", "execs", "interrupts", "clears_environment"]
BAD_ENDS = ["exits", "exits_at_once", "is_killed"]
# What a sanitizer's own runtime does not survive, or remarks on with the process's id.
SANITIZERS = {
    None: set(),
    "undefined": set(),
    "address": {"no_memory", "uses_small_stack", "uses_context", "uses_own_stack"},
}


@pytest.fixture(scope="module")
def unruly(tmp_path_factory):
    @cache
    def build(name, sanitizer=None):
        folder, mpi = tmp_path_factory.mktemp("unruly"), MPIS[name]
        for plugin, doubles in ("large.so", 200_000), ("small.so", 100):
            flags = ["-shared", "-fPIC", f"-DDOUBLES={doubles}"]
            mpi.build(PROGRAMS / "plugin.c", folder, *flags).rename(folder / plugin)
        # AddressSanitizer stands in for dlopen, which then misses the program's RUNPATH.
        tags = "--disable-new-dtags" if sanitizer == "address" or UNDER_SANITIZER else "--enable-new-dtags"
        flags = ["-pthread", "-w", f"-Wl,{tags},-rpath,{folder}", "-ldl"]
        return mpi.build(
            PROGRAMS / "unruly.c", folder, *flags, *[f"-fsanitize={sanitizer}"] * bool(sanitizer)
        )

    return build


@pytest.fixture(scope="module")
def no_perf(tmp_path_factory):
    return jobs.build(CODE_PROGRAMS / "no_perf.c", tmp_path_factory.mktemp("no_perf"))


def draw(seed):
    """An MPI, a sanitizer, a number of ranks, and the habits before, in and after MPI."""
    chance = random.Random(seed)
    name, ranks = chance.choice([("debian-mpich", 1), ("debian-mpich", 2), ("debian-openmpi", 1)])
    init = chance.choice(["init_single", "init_serialized", "init_multiple"])
    during = [init, "work"]
    for habit in chance.choices(DURING + THREADS * (init != "init_single"), k=8):
        during += [habit, "work"]
    # When one rank ends badly, the launcher stops the others wherever they are.
    ends = chance.choices(BAD_ENDS, k=ranks == 1 and chance.random() < 0.4)
    parts = chance.sample(BEFORE, 2), [*during, "finalize"], chance.sample(AFTER, 3) + ends
    sanitizer = chance.choices(list(SANITIZERS), weights=[4, 1, 2])[0]
    return (
        name,
        sanitizer,
        ranks,
        *([habit for habit in part if habit not in SANITIZERS[sanitizer]] for part in parts),
    )


def outcome(command, folder):
    """The exit status, the lines of both streams without ours, and the files."""
    folder.mkdir()
    job = jobs.run(
        command, cwd=folder, check=False, timeout=100, env={"ASAN_OPTIONS": "detect_leaks=0"}
    )  # MPI leaks
    # A launcher's notice of a bad end names the process and the job.
    streams = [re.sub(r"PID \d+|\[\[\d+,", "", text).splitlines() for text in (job.stdout, job.stderr)]
    lines = [sorted(line for line in stream if not line.startswith("onlinetrace:")) for stream in streams]
    files = {path.relative_to(folder): path.is_file() and path.read_text() for path in folder.rglob("*")}
    return job.returncode, lines, files


@pytest.mark.plain_build
@pytest.mark.parametrize("seed", SEEDS)
def test_a_mix_of_habits(seed, unruly, no_perf, tmp_path):
    name, sanitizer, ranks, before, during, after = draw(seed)
    launcher, program = MPIS[name].launcher(ranks), [unruly(name, sanitizer), *before, *during, *after]
    (tmp_path / "config.yaml").write_text(f"counters: {COUNTERS}\nsampling: 2000\n")
    tracer = [jobs.RUN, "--config", tmp_path / "config.yaml", "--output", tmp_path / "run"]
    _, (printed, _), _ = alone = outcome([*launcher, *program], tmp_path / "alone")
    assert "rank 0: 0 closed, 0 read, -1 written" in printed
    assert outcome([*launcher, *tracer, *program], tmp_path / "traced") == alone, program
    refused = [no_perf, *tracer[:-1], tmp_path / "refused run"]
    assert outcome([*launcher, *refused, *program], tmp_path / "refused") == alone, program
    if "limits_file_size" not in before:
        report = onlinetrace.open(tmp_path / "run").report
        assert report["calls"]["MPI_Allreduce"]["count"] >= ranks
        assert "no_counters" not in {warning["code"] for warning in report["warnings"]}


@pytest.mark.plain_build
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


def test_each_plugin_has_sites_of_its_own_however_often_it_is_loaded(unruly):
    rank = act(unruly, "init_single", "reloads_plugins", "reloads_plugins", "finalize").ranks[0]
    sites = [rank.memory.sites()[site] for site in rank.events("MPI_Send")["site"]]
    assert [Path(site.stack[0].module).name for site in sites] == (["large.so"] * 3 + ["small.so"] * 3) * 4
    assert {Path(site.stack[1].module) for site in sites} == {unruly("debian-mpich")}
    assert sites[:12] == sites[12:]


@pytest.mark.parametrize("habit", ["uses_own_stack", "uses_context"])
def test_a_call_on_a_stack_of_the_programs_own_is_known_by_its_return_address(unruly, habit):
    rank = act(unruly, "init_single", habit, "finalize").ranks[0]
    assert rank.totals()["MPI_Send"] == 3
    assert {len(site.stack) for site in rank.memory.sites() if site.call == "MPI_Send"} == {1}


def test_a_stack_that_has_been_split_and_has_grown_is_still_unwound(unruly):
    sites = act(unruly, "init_single", "pins_a_buffer", "finalize").ranks[0].memory.sites()
    [site] = [site for site in sites if site.call == "MPI_Send"]
    assert Path(site.stack[1].module) == unruly("debian-mpich")


@pytest.mark.plain_build
def test_a_first_call_fits_into_4_kb_of_stack(unruly):
    agent = act(unruly, "init_serialized", "uses_small_stack", "finalize")
    assert "small stack gives 1" in agent.result.stdout
    assert agent.ranks[0].totals()["MPI_Send"] == 4


def test_a_thread_is_cancelled_only_where_its_program_tests_for_that(unruly):
    agent = act(unruly, "init_multiple", "cancels_a_caller", "work", "finalize")
    assert "cancelled 1 after 6 steps" in agent.result.stdout
