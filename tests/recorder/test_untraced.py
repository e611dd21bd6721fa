"""Programs that cannot be traced, or only in part, run unharmed and are told so once."""

import pytest

from tests.recorder.checks import PROGRAMS
from tests.support import jobs
from tests.support.mock_agent import MockAgent, record
from tests.support.mpis import MPIS


def test_an_unknown_mpi(tmp_path):
    source, library, program = PROGRAMS / "strange_mpi.c", tmp_path / "libmpi.so.12", tmp_path / "program"
    jobs.run([jobs.need("cc"), "-DLIBRARY", "-shared", "-fPIC", "-o", library, source])
    jobs.run(["cc", "-o", program, source, library])
    agent = record([], program)
    assert agent.result.stdout == "21\n"
    [[said]] = agent.conversations
    assert said.startswith("UThe application runs untraced")
    assert said.endswith("(Strange MPI 1.0, wrapping MPICH).")


def test_a_program_without_mpi():
    agent = record([], "sh", "-c", "echo hello; exit 3", check=False)
    assert (agent.result.returncode, agent.result.stdout, agent.result.stderr) == (3, "hello\n", "")
    assert agent.conversations == []


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    return jobs.build(PROGRAMS / "unseen.c", tmp_path_factory.mktemp("unseen"), "-fopenmp")


def test_an_agent_that_has_gone(unseen):
    with MockAgent().serving() as agent:
        pass
    assert jobs.run([*jobs.mpirun(1), *agent.prefix, unseen]).stderr == ""


def test_a_limit_on_file_sizes(unseen):
    agent = record([*jobs.mpirun(1), jobs.need("prlimit"), "--fsize=50000000"], unseen, memory=500_000_000)
    [[said]] = agent.conversations
    assert "shared memory (File too large)" in said


@pytest.mark.parametrize(("threads", "notes"), [("2", ["openmp", "gpu"]), ("1", ["gpu"])])
def test_openmp_and_gpus_are_noted(unseen, threads, notes):
    assert (
        list(record(jobs.mpirun(1), unseen, env={"OMP_NUM_THREADS": threads}).ranks[0].memory.notes())
        == notes
    )


def test_sessions(tmp_path):
    mpi = MPIS["mpich-5"]
    program = mpi.build(PROGRAMS / "sessions.c", tmp_path)
    only, beside = record(mpi.launcher(2), program), record(mpi.launcher(2), program, "init")
    assert only.result.stdout.split() == beside.result.stdout.split() == ["2", "2"]
    assert ["sessions" in said for [said] in only.conversations] == [True, True]
    assert beside.ranks[0].totals("bytes")["MPI_Allreduce"] == 4
    assert list(beside.ranks[0].memory.notes()) == ["foreign_communicator"]
