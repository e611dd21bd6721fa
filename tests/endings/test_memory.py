"""Real jobs in a control group of their own, whose figures are the truth."""

import os
import re
from pathlib import Path

import pytest

from onlinetrace.sources.live.control_groups import control_groups
from tests.endings.hangs import PROGRAMS
from tests.launch.watch import wait_for
from tests.support import jobs
from tests.support.mpis import MPIS
from tests.support.running import line_with

LIMIT, RATE = 1_400_000_000, 200e6
OPEN_MPI = "debian-openmpi"


class Group:
    """It lies within the test's own."""

    def __init__(self, folder):
        self.folder = folder
        self.enter = ["sh", "-c", f'echo $$ > {folder}/cgroup.procs && exec "$@"', "sh"]

    @property
    def peak(self):
        return int((self.folder / "memory.max_usage_in_bytes").read_text())

    @property
    def kills(self):
        return int(re.search(r"oom_kill (\d+)", (self.folder / "memory.oom_control").read_text())[1])


@pytest.fixture
def group():
    ours = (
        folder
        for folder in control_groups({"memory"}, Path("/"))
        if (folder / "memory.limit_in_bytes").exists()
    )
    if os.geteuid() or not (parent := next(ours, None)):
        jobs.lacking("root, with control groups of version 1")
    folder = parent / f"onlinetrace-test-{os.getpid()}"
    folder.mkdir()
    (folder / "memory.limit_in_bytes").write_text(str(LIMIT))
    (folder / "memory.swappiness").write_text("0")
    yield Group(folder)
    wait_for(lambda: not (folder / "cgroup.procs").read_text())
    folder.rmdir()


def command(user, mpi, *words):
    return user.traced(mpi, MPIS[mpi].build(PROGRAMS / "memory.c", user.folder), *words)


def codes(report):
    return {warning["code"] for warning in report["warnings"]}


def test_a_leak_is_warned_of_and_its_kill_is_named(user, mpi, group):
    job = user.run([*group.enter, *command(user, mpi, "leak", 1500)])
    written, memory = user.report, user.report["memory"]
    assert job.returncode and (written["ending"]["cause"], written["ending"]["ranks"][0]["rank"]) == (
        "out_of_memory",
        1,
    )
    assert "warning: The memory of rank 1 grows steadily" in job.stderr and "memory_growth" in codes(written)
    assert (memory["rank"], memory["function"], memory["limit"]) == (
        1,
        "remember",
        pytest.approx(LIMIT, abs=4096),
    )
    assert f"memory.c:{memory['line']}" == line_with(PROGRAMS / "memory.c", "touches")
    assert RATE / 3 < memory["growth"] < 1.1 * RATE
    assert "ran out of memory" in user.command("report", "run").splitlines()[1]


def test_a_kill_that_takes_our_processes_first_is_named(user, group):
    job = user.run([*group.enter, *command(user, OPEN_MPI, "gobble", 1500)])
    assert user.report["ending"]["cause"] == "out_of_memory"
    assert "onlinetrace: Rank 1 ran out of memory" in job.stderr and "signal 9. Its ranks" not in job.stderr


def test_a_job_that_fits_only_without_us_finishes(user, group):
    job = user.run([*group.enter, *command(user, OPEN_MPI, "fill", 660)])
    assert (job.returncode, group.kills) == (0, 0)
    assert user.report["ending"] is None and "left_for_memory" in codes(user.report)


@pytest.mark.parametrize("way", ["fill", "share"])
def test_figures_are_the_groups_and_filling_is_no_leak(user, group, way):
    assert user.run([*group.enter, *command(user, OPEN_MPI, way, 450)]).returncode == 0
    memory = user.report["memory"]
    assert memory["host_peak"] == pytest.approx(group.peak, rel=0.05)
    assert 900e6 < memory["peak"] < 960e6
    assert memory["growth"] is None and "memory_growth" not in codes(user.report)


def test_shared_pages_count_once_without_a_group(user):
    assert user.run(command(user, OPEN_MPI, "share", 300)).returncode == 0
    assert 600e6 < user.report["memory"]["host_peak"] < 850e6


def test_a_crash_under_ulimit_is_for_lack_of_memory(user, mpi):
    job = user.run(["prlimit", "--as=1200000000", *command(user, mpi, "leak", 1500)])
    ending = user.report["ending"]
    assert job.returncode and ending["cause"] == "out_of_memory"
    assert (
        "Rank 1 ran out of memory" in ending["sentence"] and "in remember at memory.c" in ending["sentence"]
    )
