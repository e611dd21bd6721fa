"""A bad ending comes first, and names its rank."""

from pathlib import Path

import pytest

import onlinetrace
from tests.launch.watch import processes_in, wait_for
from tests.support import jobs
from tests.support.mpis import MPIS
from tests.support.running import line_with

SOURCE = Path(__file__).parent / "programs" / "ending.c"


@pytest.mark.parametrize("mpi", ["debian-openmpi", "debian-mpich"])
@pytest.mark.parametrize(
    ("how", "signal"),
    [("fault", "SIGSEGV"), ("abort", "SIGABRT"), ("kill", "SIGKILL"), ("MPI_Abort", None), ("exit", None)],
)
def test_the_first_sentence_names_the_rank(tmp_path, mpi, how, signal):
    program = MPIS[mpi].build(SOURCE, tmp_path)
    job = jobs.run(
        [*MPIS[mpi].launcher(3), jobs.RUN, "--output", "run", program, how], cwd=tmp_path, check=False
    )
    assert job.returncode
    wait_for(lambda: not processes_in(tmp_path))
    report = onlinetrace.open(tmp_path / "run").report
    sentence, first = report["verdict"]["sentence"], report["ending"]["ranks"][0]
    assert sentence.startswith("Rank 1 ") and not report["verdict"]["losses"]
    assert first["signal"] in (signal, None), "the launcher may have waited for it before we looked"
    assert "onlinetrace: Rank 1 " in job.stderr or mpi == "debian-mpich", "Hydra kills us at once"
    if how == "MPI_Abort":
        assert f"called MPI_Abort at {line_with(SOURCE, 'aborts')}" in sentence
    elif how == "kill":
        assert f"after MPI_Barrier at {line_with(SOURCE, 'last')}" in sentence
    else:
        assert f"in main at {line_with(SOURCE, how)}" in sentence
    causes = {
        "fault": "crash",
        "abort": "crash",
        "kill": "unknown",
        "MPI_Abort": "abort",
        "exit": "left_early",
    }
    assert report["ending"]["cause"] == causes[how]
    assert first["exit_status"] == (7 if how == "exit" else None)
    assert sentence in " ".join(
        map(str.strip, jobs.run([jobs.CLI, "report", tmp_path / "run"]).stdout.splitlines()[:3])
    )
