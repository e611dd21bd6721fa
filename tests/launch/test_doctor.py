import sys
from pathlib import Path

import pytest

from tests.support.jobs import CLI, need, run

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture
def doctor(tmp_path):
    return lambda *words: run([CLI, "doctor", *words], check=False, cwd=tmp_path)


def test_ready(doctor, own, tmp_path):
    (tmp_path / "job.yaml").write_text("counters: [task-clock]\nsite: {memory_per_rank: 4MB}")
    result = doctor("--config", "job.yaml", "--ranks", 8, "--", own, "--its-own-flag")
    assert result.returncode == 0
    for said in ("which can be traced", "own has debug information", "8 ranks at 4 MB", "--its-own-flag"):
        assert said in result.stdout
    assert ["ok", "counters", "task-clock"] in [line.split() for line in result.stdout.splitlines()]


def test_stripped_library_and_python(doctor):
    assert "liblammps.so.0 has no debug information" in doctor(need("lmp")).stdout
    assert "which can be traced" in doctor(sys.executable, "app.py").stdout


def test_launcher_of_another_mpi(doctor, tmp_path):
    warned = []
    for mpi in ("openmpi", "mpich"):
        run([need(f"mpicc.{mpi}"), "-o", tmp_path / mpi, PROGRAMS / "own.c"])
        warned.append("another MPI's" in doctor(f"./{mpi}").stdout)
    assert sorted(warned) == [False, True]


def test_all_problems_are_listed(doctor, tmp_path):
    run([need("cc"), "-static", "-o", tmp_path / "app", PROGRAMS / "static.c"])
    (tmp_path / "job.yaml").write_text("bugdet: 1MB\ninterval: 5")
    result = doctor("--config", "job.yaml", "./app")
    assert result.returncode == 2
    for said in ("nearest valid key is 'budget'", "needs a unit", "statically linked", "Found 3 problems"):
        assert said in result.stdout
