"""Real jobs that hang, and some that only seem to."""

import contextlib
import json
import re

import psutil
import pytest

from tests.endings.hangs import C_FLAGS, IN_C, IN_PYTHON, PROGRAMS, culprit
from tests.launch.watch import processes_in, report, wait_for
from tests.support import jobs
from tests.support.mpis import MPIS

KNOWN = {known.way: known for known in (*IN_C, *IN_PYTHON)}
OPEN_MPI = "debian-openmpi"
QUICKLY = "{hang_after: 1s, on_hang: end}"


def built(user, mpi, *flags):
    return MPIS[mpi].build(PROGRAMS / "hangs.c", user.folder, *C_FLAGS, *flags)


def hang_of(user, mpi, *program):
    job = user.run(user.traced(mpi, *user.configured(QUICKLY), *program))
    written = user.report
    assert job.returncode and (written["state"], written["ending"]["cause"]) == ("interrupted", "hang")
    assert f"onlinetrace: {written['hang']['lines'][1]}" in job.stderr
    return written["hang"]


@pytest.mark.parametrize(("way", "flags"), [("open_fifo", "-O0"), ("lock_twice", "-O2"), ("converge", "-O1")])
def test_a_rank_that_is_stuck_outside_mpi_comes_first(user, mpi, way, flags):
    hang = hang_of(user, mpi, built(user, mpi, flags), way)
    stuck, waiting = hang["stacks"]
    assert (hang["cause"], stuck["ranks"], waiting["ranks"]) == ("stuck", "1", "0")
    assert [frame["function"] for frame in stuck["frames"] if frame["own"]] == [way, "main"]
    assert stuck["state"] == ("computing" if way == "converge" else "blocked")
    assert waiting["frames"][0]["function"] == "MPI_Allreduce"
    assert re.search(rf"rank 1 is \w+ in {way} at hangs.c:\d+", hang["lines"][0])


@pytest.mark.parametrize(
    ("way", "words"),
    [
        ("extra_barrier", "rank 1 called MPI_Barrier where rank 0 called MPI_Allreduce"),
        ("swap_roots", "rank 0 gave root 1 and rank 1 gave root 0"),
        ("leave_loop", "rank 1 ended without calling MPI_Allreduce"),
    ],
)
def test_collectives_that_do_not_match(user, mpi, way, words):
    with jobs.start(
        user.traced(mpi, *user.configured("hang_after: 1s"), built(user, mpi), way), cwd=user.folder
    ) as job:
        try:
            hang = wait_for(lambda: report(user.output).get("hang"))
        finally:  # Open MPI's launcher may never return if a rank dies in MPI_Finalize
            for process in (launcher := psutil.Process(job.pid)), *launcher.children(recursive=True):
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
    wait_for(lambda: not processes_in(user.folder))
    assert (hang["cause"], culprit(hang["stacks"][0])) == ("mismatch", way)
    assert words in hang["lines"][0]


@pytest.mark.parametrize("way", ["join_blocked", "await_future"])
def test_the_thread_that_the_main_one_waits_for_comes_first(user, way):
    program = (
        [built(user, OPEN_MPI)] if way == "join_blocked" else [MPIS[OPEN_MPI].python, PROGRAMS / "hangs.py"]
    )
    first, second, *_ = hang_of(user, OPEN_MPI, *program, way)["stacks"]
    assert (first["ranks"], first["thread"], culprit(first)) == ("1", "other", KNOWN[way].function)
    assert (second["ranks"], second["thread"]) == ("1", "main")


def test_a_loaders_worker_comes_first(user):
    torchrun = [jobs.BIN / "torchrun", "--standalone", "--nproc-per-node", 2, "--no-python"]
    program = [jobs.BIN / "python", PROGRAMS / "stuck_loader.py"]
    assert user.run(
        [*user.prefix, *torchrun, jobs.RUN, "--output", "run", "--on-hang", "end", *program]
    ).returncode
    first = user.report["hang"]["stacks"][0]
    assert (first["ranks"], first["thread"], culprit(first)) == ("0", "child", "Batches.__getitem__")


def test_by_default_a_hang_is_only_reported_and_its_stacks_can_be_asked_for(user):
    with jobs.start(user.traced(OPEN_MPI, built(user, OPEN_MPI), "read_pipe"), cwd=user.folder) as job:
        try:
            wait_for(lambda: report(user.output).get("hang"))
            stacks = json.loads(user.command("stacks", "run", "--json"))
            shown, brief = user.command("stacks", "run"), user.command("report", "run")
            assert job.poll() is None
        finally:
            job.terminate()
    assert [(stack["ranks"], culprit(stack)) for stack in stacks] == [("1", "read_pipe"), ("0", "main")]
    assert shown.index("read_pipe") < shown.index("MPI_Allreduce")
    assert brief.startswith("The job hangs\n") and re.search(r"as of \S+ s ago", " ".join(brief.split()))
    wait_for(lambda: report(user.output)["state"] == "interrupted")
    assert json.loads(user.command("stacks", "run", "--json")) == stacks
    assert not list(user.output.glob("stacks*"))


def test_a_long_checkpoint_is_no_hang(user):
    job = user.run(user.traced(OPEN_MPI, "--on-hang", "end", built(user, OPEN_MPI), "write_checkpoint"))
    assert (job.returncode, user.report["hang"]) == (0, None)
    assert not {"hang", "stall"} & {warning["code"] for warning in user.report["warnings"]}
