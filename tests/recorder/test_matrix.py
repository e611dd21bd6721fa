"""One recorder, every MPI and language: exact counts, bytes and source lines."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from onlinetrace.model.records import Flag, Op
from tests.recorder.checks import (
    PROGRAMS,
    assert_links,
    assert_time_adds_up,
    commented_truth,
    messages,
    totals_by_line,
    written_truth,
)
from tests.support import jobs
from tests.support.mock_agent import record
from tests.support.mpis import MPIS, PYTHONS

BINDINGS = {"mpif.h": "-DHEADER", "mpi": "-DMODULE", "mpi_f08": "-DF08"}
FORTRAN = [(name, binding) for name, mpi in MPIS.items() if ".F90" in mpi.compilers for binding in BINDINGS]
FORTRAN.remove(("intel", "mpi_f08"))  # Intel ships that module only for its own compiler
PYTHON = [(name, mpi.python) for name, mpi in MPIS.items() if mpi.python]


def before_finalize(rank):
    """mpi4py finalises after Python has ended, and gfortran gives that call the program's first line."""
    assert rank.totals()["MPI_Finalize"] == 1
    return {key: total for key, total in totals_by_line(rank).items() if key[0] != "MPI_Finalize"}


def collectives(rank):
    events = rank.events()
    shared = [id_ for id_, (size, _) in rank.memory.communicators().items() if size == 2]
    events = events[
        np.isin(events["op"], [Op.COLLECTIVE, Op.COLLECTIVE_START]) & np.isin(events["comm"], shared)
    ]
    return list(zip(rank.calls(events), events[["comm", "ordinal", "peer"]].tolist(), strict=True))


@pytest.mark.parametrize("language", [".c", ".cc"])
@pytest.mark.parametrize("name", MPIS)
def test_c(name, language, tmp_path):
    mpi = MPIS[name]
    program = mpi.build(PROGRAMS / "every_call.c", tmp_path, "-w", language=language)
    ranks = record(mpi.launcher(2), program, cwd=tmp_path).ranks
    for number, rank in sorted(ranks.items()):
        assert rank.said == ["H", "F"]
        assert totals_by_line(rank) == written_truth(tmp_path / f"truth.{number}")
        assert rank.memory.notes() == []
        assert_links(rank.events())
        assert_time_adds_up(rank)
        events = rank.events()
        assert set(events["peer"][np.isin(events["op"], [Op.SEND, Op.RECV, Op.RMA])]) == {1 - number}
        sent = events["bytes"][events["op"] == Op.SEND].sum() + 40  # and the one-sided calls'
        assert [column.tolist() for column in rank.memory.peer_bytes()] == [[1 - number], [sent]]
        assert (rank.events("MPI_Neighbor_alltoall")["flags"] == Flag.NEIGHBOURS).all()
        assert rank.events("MPI_File_read_at")["bytes"].tolist() == [12, 0, 0]
        assert rank.events("MPI_File_read_all")["bytes"].tolist() == [20]
        peeks = np.char.startswith(rank.calls(events), "MPI_Request_get_status")
        assert (events["op"][peeks] != Op.POLL).sum() == 1
    sent, received = messages(ranks, Op.SEND), messages(ranks, Op.RECV)
    assert len(sent) == sum((rank.events()["op"] == Op.SEND).sum() for rank in ranks.values())
    # Tag 11 is MPI_Isendrecv's, whose receive has no status to take a size from. Tag 21 is truncated.
    assert received == {key: 0 if key[3] == 11 else size for key, size in sent.items() if key[3] != 21}
    assert collectives(ranks[0]) == collectives(ranks[1])
    assert {site.id for site in ranks[0].memory.sites()[:20]} == {
        site.id for site in ranks[1].memory.sites()[:20]
    }


@pytest.mark.parametrize(("name", "binding"), FORTRAN)
def test_fortran(name, binding, tmp_path):
    mpi, source = MPIS[name], PROGRAMS / "ring.F90"
    program = mpi.build(source, tmp_path, BINDINGS[binding], "-ffree-line-length-none")
    ranks = record(mpi.launcher(2), program).ranks
    assert [before_finalize(rank) for rank in ranks.values()] == [commented_truth(source)] * 2
    assert messages(ranks, Op.RECV) == messages(ranks, Op.SEND) != {}


def check_python(mpi, python):
    source = PROGRAMS / "ring.py"
    ranks = record(mpi.launcher(2), python, source).ranks
    lines = source.read_text().splitlines()
    for rank in (ranks[0], ranks[1]):
        assert before_finalize(rank) == commented_truth(source)
        sites = [site for site in rank.memory.sites() if site.call == "MPI_Allreduce"]
        assert {frame.module for site in sites for frame in site.stack} == {str(source)}
        assert [lines[site.stack[1].offset - 1].split("# ")[1] for site in sites] == [
            "first caller",
            "second caller",
        ]
        assert np.unique(rank.events("MPI_Allreduce")["site"], return_counts=True)[1].tolist() == [50, 50]
    assert messages(ranks, Op.RECV) == messages(ranks, Op.SEND) != {}


@pytest.mark.parametrize(("name", "python"), PYTHON, ids=[name for name, _ in PYTHON])
def test_mpi4py(name, python):
    jobs.need(MPIS[name].mpiexec)
    check_python(MPIS[name], python)


def test_mpi4py_on_debians_mpich(tmp_path):
    """Debian gives the library another name than the one that mpi4py's wheel asks for."""
    jobs.need("mpiexec.mpich")
    (tmp_path / "libmpi.so.12").symlink_to(next(Path("/usr/lib").glob("*/libmpich.so.12")))
    env = {"LD_LIBRARY_PATH": tmp_path, "MPI4PY_MPIABI": "mpich"}
    check_python(replace(MPIS["debian-mpich"], env=env), jobs.BIN / "python")


@pytest.mark.parametrize("version", ["3.11", "3.12", "3.13"])
def test_python_version(version):
    python = PYTHONS / version / "bin" / "python"
    if not python.exists():
        pytest.skip(f"CPython {version} is not on this machine")
    jobs.need(MPIS["debian-openmpi"].mpiexec)
    check_python(MPIS["debian-openmpi"], python)


@pytest.mark.parametrize("level", [[], ["multiple"]], ids=["single", "multiple"])
@pytest.mark.parametrize("name", ["debian-openmpi", "mpich-5", "standard-abi"])
def test_receives_get_their_true_ordinals(name, level, tmp_path):
    program = MPIS[name].build(PROGRAMS / "shuffle.c", tmp_path, "-w")
    ranks = record(MPIS[name].launcher(2), program, *level, cwd=tmp_path).ranks
    for number in range(2):
        events, truth = ranks[number].events(), np.loadtxt(tmp_path / f"truth.{number}", int)
        received = events[events["op"] == Op.RECV]
        assert len(received) > 1000
        assert (events["op"] == Op.DONE).sum() > 10, "no receive was cancelled"
        assert received[["peer", "tag", "ordinal"]].tolist() == list(map(tuple, truth.tolist()))
        assert_links(events)
    assert messages(ranks, Op.RECV) == messages(ranks, Op.SEND)
