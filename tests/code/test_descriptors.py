"""Bytes go to the file that got them, however its descriptor or its name came about."""

from pathlib import Path

import pytest

import onlinetrace
from tests.code.sources import PROGRAMS
from tests.support import jobs
from tests.support.mpis import MPIS
from tests.support.running import trace


@pytest.mark.parametrize("words", [[], ["no-handles"]], ids=["handles", "no handles"])
def test_each_file_has_its_own_bytes_and_a_pipe_has_none(tmp_path, words):
    program = jobs.build(PROGRAMS / "descriptors.c", tmp_path, "-w", "-pthread")
    files = trace(tmp_path, program, *words, ranks=1).report["io"]["files"]
    moved = [
        (Path(file["path"]).name.split("-")[0], file["bytes_read"], file["bytes_written"]) for file in files
    ]
    assert sorted(moved) == [
        ("(other files)", 0, 40),
        ("after", 0, 5),
        ("busy", 0, 5000),
        ("copied", 0, 50000),
        ("duplicated", 0, 11),
        ("long", 0, 20),
        ("long", 0, 30),
        ("parent", 0, 900),
        ("raw", 0, 7),
        ("replacement", 0, 3000),
        ("sent", 0, 4000),
        ("small", 0, 11),
        ("source", 54300, 50000),
        ("spliced", 0, 300),
        ("temporary", 0, 1001),
    ]


@pytest.mark.parametrize("name", ["debian-openmpi", "debian-mpich", "mpich-5"])
def test_mpi_io_names_the_files_that_the_disk_has(tmp_path, name):
    """Each of these MPIs reads a colon in its own way."""
    program, data = MPIS[name].build(PROGRAMS / "mpi_names.c", tmp_path), tmp_path / "data"
    data.mkdir()
    names = ["ufs:relative", f"ufs:{data}/absolute", "at-12:30", f"{data}/a:b", "./plain"]
    jobs.run([*MPIS[name].launcher(1), jobs.RUN, "--output", tmp_path / "run", program, *names], cwd=data)
    files = onlinetrace.open(tmp_path / "run").report["io"]["files"]
    truth = {str(path): path.stat().st_size for path in data.iterdir()}
    assert {file["path"]: file["bytes_written"] for file in files} == truth and len(truth) >= 3
