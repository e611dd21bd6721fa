"""Real jobs with one ordinary fault each. Every program's first lines give the true answer."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pytest import approx

import onlinetrace
from tests.support import jobs
from tests.support.mpis import MPIS
from tests.support.running import line_with

pytestmark = pytest.mark.alone

PROGRAMS = Path(__file__).with_name("programs")
TWO_THREADS = {"OMP_NUM_THREADS": "2"}
LAMMPS = "lmp", "-in", jobs.WORKLOADS / "lammps-steady.in", "-log", "none", "-var", "steps"


class Advised:
    def __init__(self, folder, launcher, *command, env=None):
        job = jobs.run([*launcher, jobs.RUN, "--output", "run", *command], cwd=folder, env=env or {})
        self.printed, self.closing = job.stdout, job.stderr
        self.report = onlinetrace.open(folder / "run").report
        self.losses = {loss["kind"]: loss for loss in self.report["verdict"]["losses"]}
        self.text = jobs.run([jobs.CLI, "report", "run"], cwd=folder).stdout
        assert len(self.text.splitlines()) <= 40 and max(map(len, self.text.splitlines())) <= 100
        for loss in self.losses.values():
            assert loss["action"] and loss["gain_range"][0] <= loss["gain"] <= loss["gain_range"][1]

    def first(self, kind):
        """It heads the report and the closing lines."""
        loss = self.report["verdict"]["losses"][0]
        assert loss["kind"] == kind, self.text
        assert loss["action"] in " ".join(self.text.split()) and loss["action"] in self.closing
        return loss

    @property
    def truth(self):
        return int(re.search(r"TRUTH .*?(\d+)%", self.printed)[1]) / 100


def advised(folder, name, *flags, launcher=None, env=None):
    program = jobs.build(PROGRAMS / f"{name}.c", folder, "-O2", *flags)
    return Advised(folder, launcher or jobs.mpirun(2), program, env=env)


@pytest.mark.parametrize(
    ("mpi", "binding", "action"),
    [
        ("debian-openmpi", "--bind-to", "Launch with: mpirun --bind-to none"),
        ("debian-mpich", "-bind-to", "Launch with: mpiexec -bind-to none"),
    ],
)
def test_threads_on_one_core_need_another_binding(tmp_path, mpi, binding, action):
    program = MPIS[mpi].build(PROGRAMS / "threads_on_one_core.c", tmp_path, "-O2", "-fopenmp")
    job = Advised(tmp_path, [*MPIS[mpi].launcher(1), binding, "core"], program, env=TWO_THREADS)
    loss = job.first("oversubscribed")
    assert (loss["action"], loss["gain"]) == (action, approx(0.5, abs=0.1))
    assert "Its 2 threads shared one core" in job.text and "disturbed" not in job.text


def test_more_threads_than_cores_need_fewer(tmp_path):
    two_cores = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))]
    jobs.run(["sh", jobs.WORKLOADS / "gromacs-water.sh", 20], cwd=tmp_path)
    mdrun = jobs.need("gmx_mpi"), "mdrun", "-s", "water.tpr", "-notunepme", "-pin", "off"
    job = Advised(tmp_path, [*two_cores, *jobs.mpirun(2), "--bind-to", "none"], *mdrun, env=TWO_THREADS)
    loss = job.first("oversubscribed")
    assert loss["action"] == "Set OMP_NUM_THREADS=1" and loss["gain"] > 0.6


def test_ranks_on_one_core_spin_for_most_of_the_run(tmp_path):
    one_core = [*jobs.mpirun(2), "--bind-to", "none", "taskset", "-c", min(os.sched_getaffinity(0))]
    job = Advised(tmp_path, one_core, jobs.need("lmp"), *LAMMPS[1:], 80)
    loss = job.first("oversubscribed")
    assert "--bind-to core" in loss["action"] and loss["gain"] > 0.7
    assert job.report["breakdown"]["onlinetrace"] < 0.25


def test_a_reserved_core_that_is_empty_is_a_loss(tmp_path):
    reserved = {"SLURM_JOB_ID": "1", "SLURM_CPUS_ON_NODE": "2", "OMP_NUM_THREADS": "1"}
    job = Advised(tmp_path, jobs.mpirun(1), jobs.need("lmp"), *LAMMPS[1:], 300, env=reserved)
    if job.report["cores"]["cpus_per_core"] > 1:
        assert "idle_cores" not in job.losses  # the two are one core
    else:
        assert job.first("idle_cores")["share"] == 0.5 and "mpirun -n 2" in job.text
    # LAMMPS embeds Python, and its library is still its own.
    assert job.report["functions"][0]["own"] and "PairLJCut" in job.report["functions"][0]["name"]


@pytest.mark.parametrize(("flags", "built"), [(["-O0"], "unoptimised.c"), (["-O0", "-g0"], "unoptimised")])
def test_an_unoptimised_file_is_to_be_rebuilt(tmp_path, flags, built):
    loss = advised(tmp_path, "unoptimised", *flags).first("build")
    assert (
        loss["action"] == f"Rebuild {built} with -O2" and loss["gain_range"][0] < 0.5 < loss["gain_range"][1]
    )
    assert "about" in loss["text"]


def test_a_sanitizer_is_to_be_left_out(tmp_path):
    job = advised(
        tmp_path,
        "unoptimised",
        "-O1",
        "-DSTEPS=1200",
        "-fsanitize=address",
        env={"ASAN_OPTIONS": "detect_leaks=0"},
    )
    assert job.first("build")["action"] == "Rebuild without -fsanitize=address"


def test_the_reference_blas_is_to_be_replaced(tmp_path):
    reference = next(Path("/usr/lib").glob("*/blas/libblas.so.3"), None) or jobs.lacking("the reference BLAS")
    shutil.copy(reference, tmp_path)
    job = advised(tmp_path, "dgemm", tmp_path / reference.name, env={"LD_LIBRARY_PATH": str(tmp_path)})
    loss = job.first("library")
    assert loss["function"] == "dgemm_" and "OpenBLAS" in loss["action"] and loss["gain"] > 0.6


def test_formatting_text_is_output(tmp_path):
    job = advised(tmp_path, "formatted_output")
    loss = job.first("io")
    assert (loss["function"], loss["gain"]) == ("write_field", approx(job.truth, abs=0.08))
    assert "every 20 steps" in loss["summary"] and "binary" in loss["action"]


def test_tiny_messages_are_counted(tmp_path):
    loss = advised(tmp_path, "tiny_messages").first("transfer")
    assert (loss["count"], loss["bytes"]) == (approx(2 * 250 * 20_000, rel=0.001), 8)
    assert loss["action"].startswith("Pack them")


def test_a_neighbour_that_takes_a_core_inside_calls_is_no_slow_transfer(tmp_path):
    program = jobs.build(PROGRAMS / "tiny_messages.c", tmp_path, "-O2", "-DWORK=1")
    on_first_core = "taskset", "-c", str(min(os.sched_getaffinity(0)))
    with subprocess.Popen([*on_first_core, sys.executable, "-c", "while True: pass"]) as neighbour:
        try:
            job = Advised(tmp_path, [*jobs.mpirun(2), "--bind-to", "core"], program)
        finally:
            neighbour.kill()
    # The scheduler gives half of that core to the neighbour and to us, and the other rank waits for it.
    breakdown = job.report["breakdown"]
    assert breakdown["off_cpu"] + breakdown["onlinetrace"] == approx(0.5, abs=0.15)


def test_the_gain_of_idle_threads_is_that_of_the_region_that_is_named(tmp_path):
    unbound = [*jobs.mpirun(1), "--bind-to", "none"]
    loss = advised(tmp_path, "gain_of_all_idle", "-fopenmp", launcher=unbound, env=TWO_THREADS).losses[
        "threads"
    ]
    assert loss["place"] == line_with(PROGRAMS / "gain_of_all_idle.c", "the worst")
    assert (loss["gain"], loss["share"]) == (approx(8 / 134, abs=0.025), approx(33 / 134, abs=0.06))


def test_a_core_that_is_shared_during_set_up_is_no_imbalance(tmp_path):
    job = advised(tmp_path, "setup_off_cpu")
    assert job.losses["off_cpu"]["gain"] == approx(job.truth, abs=0.08)
    assert "Divide the work" not in job.text and job.report["breakdown"]["blocked"] < 0.05


def test_recurring_work_is_counted_in_steps_and_named(tmp_path):
    job = advised(tmp_path, "stages_in_a_step")
    assert [(work["function"], work["every"], work["count"]) for work in job.report["recurring"]] == [
        ("diagnose", 20, 15)
    ]
    assert "Every 20 steps, diagnose takes" in job.text
    assert "no_counters" not in [warning["code"] for warning in job.report["warnings"]]
