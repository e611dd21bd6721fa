"""Programs that cannot be traced, or only in part, run unharmed and are told so once."""

import pytest

from tests.recorder.checks import PROGRAMS
from tests.support import jobs
from tests.support.mock_agent import MockAgent, record
from tests.support.mpis import MPIS, PYTHONS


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


def test_a_gpu_is_noted(unseen):
    assert list(record(jobs.mpirun(1), unseen).ranks[0].memory.notes()) == ["gpu"]


def test_sessions(tmp_path):
    mpi = MPIS["mpich-5"]
    program = mpi.build(PROGRAMS / "sessions.c", tmp_path)
    only, beside = record(mpi.launcher(2), program), record(mpi.launcher(2), program, "init")
    assert only.result.stdout.split() == beside.result.stdout.split() == ["2", "2"]
    assert ["sessions" in said for [said] in only.conversations] == [True, True]
    assert beside.ranks[0].totals("bytes")["MPI_Allreduce"] == 4
    assert list(beside.ranks[0].memory.notes()) == ["foreign_communicator"]


@pytest.fixture(scope="module")
def session_threads(tmp_path_factory):
    mpi = MPIS["debian-mpich"]
    program = mpi.build(PROGRAMS / "session_threads.c", tmp_path_factory.mktemp("session"), "-pthread", "-w")
    return lambda opener: record(mpi.launcher(1), program, opener)


@pytest.mark.parametrize("opener", ["before", "after"])
def test_threads_of_a_session_are_traced(session_threads, opener):
    agent = session_threads(opener)
    rank = agent.ranks[0]
    assert (agent.result.stdout, rank.said) == ("done\n", ["H", "F"])
    assert [rank.totals()[call] for call in ("MPI_Irecv", "MPI_Isend", "MPI_Waitall")] == [80_000] * 3
    assert rank.totals("bytes")["MPI_Bcast"] == 1 + 10


def test_a_session_that_is_opened_behind_another_threads_back(session_threads):
    agent = session_threads("worker")
    rank = agent.ranks[0]
    assert (agent.result.stdout, rank.said) == ("done\n", ["H", "F"])
    assert (rank.totals(), list(rank.memory.notes())) == ({"MPI_Bcast": 1}, ["late_session"])


@pytest.fixture(scope="module")
def opener(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("opener"), PROGRAMS / "opener.c"
    plugin = MPIS["debian-mpich"].build(source, folder, "-DPLUGIN", "-shared", "-fPIC")
    jobs.run([jobs.need("cc"), "-o", folder / "opener", source])
    return [folder / "opener", plugin]


@pytest.mark.parametrize("way", ["global", "plugin"])
def test_an_mpi_that_is_opened_at_run_time(opener, way):
    agent = record(MPIS["debian-mpich"].launcher(1), *opener, way)
    assert agent.ranks[0].totals() == {"MPI_Barrier": 10, "MPI_Finalize": 1}


@pytest.mark.parametrize("way", ["handle", pytest.param("deep", marks=pytest.mark.plain_build)])
def test_an_mpi_that_is_called_past_the_recorder(opener, way):
    [[said]] = record(MPIS["debian-mpich"].launcher(1), *opener, way).conversations
    assert said.startswith("UThe application runs untraced")
    assert all(word in said for word in ("dlsym", "RTLD_DEEPBIND", "RTLD_GLOBAL", "RTLD_DEFAULT"))


def test_an_mpi_that_is_opened_and_never_started(opener):
    assert record([], *opener, "unused").conversations == []


@pytest.mark.parametrize(("room", "note"), [(0, "no_counters"), (1, "some_counters")])
def test_counters_that_open_and_never_count(unseen, room, note, tmp_path):
    shim = tmp_path / "shim.so"
    jobs.run(["cc", f"-DROOM={room}", "-shared", "-fPIC", "-o", shim, PROGRAMS / "crowded_counters.c"])
    asked = ("task-clock", "page-faults")
    memory = record(jobs.mpirun(1), unseen, counters=asked, preload=f"{{}}:{shim}").ranks[0].memory
    assert memory.counters == asked[:room]
    assert note in memory.notes()


def python_sites(version):
    python = PYTHONS / version / "bin" / "python"
    if not python.exists():
        jobs.lacking(f"CPython {version} in build/pythons")
    script = "from mpi4py.MPI import COMM_WORLD as world\nworld.Barrier()\nworld.Barrier()"
    memory = record(MPIS["debian-openmpi"].launcher(1), python, "-c", script).ranks[0].memory
    return [site for site in memory.sites() if site.call == "MPI_Barrier"], list(memory.notes())


def test_the_oldest_python_with_lines():
    sites, notes = python_sites("3.9")
    assert ([(site.python, site.stack[0].offset) for site in sites], notes) == ([(True, 2), (True, 3)], [])


def test_an_older_python():
    sites, notes = python_sites("3.8")
    assert ([site.python for site in sites], notes) == ([False], ["no_python_lines"])
