"""Under a real srun. Its control groups kill our processes as soon as the last rank has gone."""

import os
import time
from pathlib import Path

import pytest

import onlinetrace
from tests.endings.hangs import PROGRAMS as ENDINGS
from tests.launch.slurm import cluster
from tests.launch.watch import processes_in, report, wait_for
from tests.support.jobs import RUN, need, run

SOURCE = Path(__file__).parent / "programs" / "own.c"


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("slurm"), limits_memory=True) as slurm:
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
    assert kept.report["ending"]["cause"] == {"CANCELLED": "cancelled", "TIMEOUT": "time_limit"}[ending]
    assert kept.report["verdict"]["sentence"].startswith(kept.report["ending"]["sentence"] + " ")
    assert "onlinetrace: next: onlinetrace report" in (tmp_path / f"slurm-{job}.out").read_text()
    assert job in kept.report["job"].values()
    assert set(kept.events()["rank"].to_pylist()) == {0, 1}


def test_a_job_that_is_killed_for_lack_of_memory(slurm, tmp_path):
    run([need("mpicc.openmpi"), "-g", "-O1", "-o", tmp_path / "memory", ENDINGS / "memory.c"])
    srun = ["srun", "--mpi=pmix", "-n", "2", "--mem=1200M", "--kill-on-bad-exit"]
    result = slurm.run(*srun, RUN, "--output", "run", "./memory", "leak", "1500", cwd=tmp_path, check=False)
    wait_for(lambda: not processes_in(tmp_path))
    written = onlinetrace.open(tmp_path / "run").report
    assert result.returncode and written["memory"]["limit"] == 1200 << 20
    assert (written["ending"]["cause"], written["ending"]["ranks"][0]["rank"]) == ("out_of_memory", 1)


def test_a_signature_warns_early_of_a_job_that_will_not_fit(slurm, tmp_path):
    run([need("mpicc.openmpi"), "-g", "-O1", "-o", tmp_path / "lopsided", ENDINGS / "lopsided.c"])
    slurm.run("srun", "--mpi=pmix", "-n", "2", RUN, "--output", "base", "./lopsided", "500", cwd=tmp_path)
    job = [
        "srun",
        "--mpi=pmix",
        "-n",
        "2",
        RUN,
        "--output",
        "run",
        "--signature",
        "base",
        "./lopsided",
        "500",
    ]
    # Slurm's limits are whole minutes. Newer versions give the end in this variable, and the job needs 4 s.
    said = slurm.run("env", f"SLURM_JOB_END_TIME={int(time.time()) + 3}", *job, cwd=tmp_path).stderr
    assert "warning: The job will not fit its time limit" in said
    assert "will not fit" not in slurm.run(job[0], "--time=1", *job[1:], cwd=tmp_path).stderr
