"""Which MPIs the recorder accepts, and that `doctor` foretells it."""

import json

import pytest

from tests.recorder.checks import PROGRAMS
from tests.support import jobs
from tests.support.mock_agent import record
from tests.support.mpis import MPIS

PROGRAM = """#include <mpi.h>
int main(void) { return MPI_Init(0, 0) || MPI_Barrier(MPI_COMM_WORLD) || MPI_Finalize(); }
"""


def library(path, source, *flags):
    """The flags that link it."""
    jobs.run([jobs.need("cc"), "-shared", "-fPIC", "-o", path, PROGRAMS / source, *flags])
    return ["-Wl,--no-as-needed", f"-L{path.parent}", f"-Wl,-rpath,{path.parent}", f"-l:{path.name}"]


def check(launcher, program, traced):
    agent = record(launcher, program)
    assert [rank.totals()["MPI_Barrier"] for rank in agent.ranks.values()] == [1] * traced
    said = jobs.run([jobs.CLI, "doctor", program], check=False, cwd=program.parent).stdout
    assert ("which can be traced" if traced else "is not known") in " ".join(said.split())


@pytest.mark.parametrize(
    ("name", "description", "flags", "traced"),
    [
        ("debian-openmpi", "FUJITSU MPI Library 4.0.0 (4.0.1fj4.0.0)", [], True),
        ("debian-openmpi", "Open MPI v4.1.4", ["-DTRANSLATES", "-l:libmpi.so.40"], False),
        ("debian-mpich", "=== ParaStation MPI 5.9.2-1 ===\nMPICH Version: 4.1.1", [], True),
        ("debian-mpich", "HPE HMPT 2.23  08/26/20 02:59:48-root", [], True),
        ("debian-mpich", "HPE MPT 2.23  08/26/20 02:54:49-root", [], False),
    ],
    ids=["fujitsu", "translated", "parastation", "hmpt", "mpt"],
)
def test_an_mpi_under_another_description(name, description, flags, traced, tmp_path):
    text = f"-DDESCRIPTION={json.dumps(description)}"
    first = library(tmp_path / "librenamed.so", "renamed_mpi.c", text, *flags)
    (tmp_path / "program.c").write_text(PROGRAM)
    program = MPIS[name].build(tmp_path / "program.c", tmp_path, *first)
    check(MPIS[name].launcher(1), program, traced)


def test_open_mpi_with_its_handles_in_a_library_below(tmp_path):
    handles = library(tmp_path / "libopen_mpi.so.0", "split_open_mpi.c", "-DHANDLES")
    mpi = library(tmp_path / "libmpi.so.80", "split_open_mpi.c", "-DLIBRARY", *handles)
    jobs.run(["cc", "-o", tmp_path / "program", PROGRAMS / "split_open_mpi.c", *mpi, *handles])
    check([], tmp_path / "program", traced=True)
