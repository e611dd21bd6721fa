import sys
from pathlib import Path

import pytest

from tests.recorder import checks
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


def test_counters_that_open_but_never_count(tmp_path):
    """The recorder leaves out a counter that the kernel keeps off the hardware, so `doctor` must too."""
    shim = checks.PROGRAMS / "crowded_counters.c"
    run([need("cc"), "-DROOM=1", "-shared", "-fPIC", "-o", tmp_path / "idle.so", shim])
    (tmp_path / "job.yaml").write_text("counters: [task-clock, page-faults]")
    result = run(
        [CLI, "doctor", "--config", "job.yaml"], cwd=tmp_path, env={"LD_PRELOAD": tmp_path / "idle.so"}
    )
    assert "Cannot read page-faults here" in result.stdout


def test_a_limit_that_would_stop_the_tracing(tmp_path):
    result = run([need("prlimit"), "--nofile=100", CLI, "doctor", "--ranks", 64], check=False, cwd=tmp_path)
    assert result.returncode == 2
    assert "256 open files (ulimit -n)" in " ".join(result.stdout.split())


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
