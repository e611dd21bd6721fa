"""Under a real srun. Its control groups kill our processes as soon as the last rank has gone."""

import os
from pathlib import Path

import pytest

import onlinetrace
from tests.launch.slurm import cluster
from tests.launch.watch import processes_in, report, wait_for
from tests.support.jobs import RUN, need, run

SOURCE = Path(__file__).parent / "programs" / "own.c"


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("slurm")) as slurm:
        yield slurm


@pytest.fixture
def srun(tmp_path):
    """Builds ./own, and returns the command that traces it."""

    def srun(mpi, *words):
        run([need(f"mpicc.{mpi}"), "-o", tmp_path / "own", SOURCE])
        plugin = {"openmpi": "pmix", "mpich": "pmi2"}[mpi]
        return ["srun", f"--mpi={plugin}", "-n", "2", RUN, "--output", "run", "./own", *words]

    return srun


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_finished_job(slurm, srun, tmp_path, mpi):
    result = slurm.run(*srun(mpi, "3"), cwd=tmp_path, check=False)
    assert (result.returncode, result.stdout) == (3, "started\n"), result.stderr
    assert "onlinetrace report" in result.stderr
    written = report(tmp_path / "run")
    assert (written["state"], written["ranks"], written["calls"]["MPI_Barrier"]["count"]) == (
        "finished",
        2,
        1000,
    )
    assert sorted(os.listdir(tmp_path)) == ["own", "run"]


def test_abort_leaves_the_last_moments(slurm, srun, tmp_path):
    assert slurm.run(*srun("mpich", "3", "abort"), cwd=tmp_path, check=False).returncode != 0
    wait_for(lambda: not processes_in(tmp_path))
    kept = onlinetrace.open(tmp_path / "run")
    assert kept.report["state"] == "interrupted"
    assert kept.events().num_rows > 0


@pytest.mark.parametrize("ending", ["CANCELLED", "TIMEOUT"])
def test_batch_job_that_is_ended(slurm, srun, tmp_path, ending):
    (tmp_path / "job.sh").write_text("#!/bin/sh\n" + " ".join(srun("openmpi", "0", "forever")) + "\n")
    job = slurm.run("sbatch", "--parsable", "-n", "2", "--time=5", "job.sh", cwd=tmp_path).stdout.strip()
    wait_for(lambda: report(tmp_path / "run").get("regions"))
    if ending == "CANCELLED":
        slurm.run("scancel", job)
    else:  # Slurm looks at time limits every 30 s
        slurm.run("scontrol", "update", f"JobId={job}", "EndTime=now+1")
    wait_for(lambda: not processes_in(tmp_path))
    wait_for(lambda: f"JobState={ending}" in slurm.run("scontrol", "show", "job", job).stdout)
    kept = onlinetrace.open(tmp_path / "run")
    assert kept.report["state"] == "interrupted"
    assert job in kept.report["job"].values()
    assert set(kept.events()["rank"].to_pylist()) == {0, 1}
