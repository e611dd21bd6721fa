"""Which of a rank's programs is traced, where some use OpenMP and no MPI."""

import os
import sys
from pathlib import Path

import pytest

import onlinetrace
from tests.support import jobs

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    jobs.build(PROGRAMS / "own.c", folder)
    jobs.run([jobs.need("cc"), "-g", "-fopenmp", "-o", folder / "threaded", PROGRAMS / "threaded.c"])
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


@pytest.fixture
def traced(programs, tmp_path):
    def run(*command):
        job = jobs.run([jobs.RUN, "--output", "run", *command], cwd=tmp_path, env=programs)
        report = onlinetrace.open(tmp_path / "run").report
        assert report["state"] == "finished"
        assert [path.name for path in tmp_path.glob("run*")] == ["run"]
        return job, report

    return run


def count(report, call):
    return report["calls"][call]["count"]


@pytest.mark.parametrize(
    ("script", "is_said"),
    [
        ("threaded 0; own 0; true", False),
        ("threaded 0; threaded 0; exec own 0", False),
        ("threaded 20; threaded 20; own 0; true", True),
        ("threaded 100000 & until [ -e run/trace ]; do sleep 0.1; done; own 0; kill $!", True),
    ],
)
def test_a_scripts_first_mpi_program_is_traced(traced, script, is_said):
    job, report = traced("sh", "-c", script)
    assert count(report, "MPI_Barrier") == 500
    assert "omp_parallel" not in report["calls"]
    assert ("is traced in place of threaded" in job.stderr) == is_said


def test_without_mpi_it_is_the_first_that_runs_a_region(traced):
    job, report = traced("sh", "-c", "threaded 0; threaded 20; threaded 30; true")
    assert count(report, "omp_parallel") == 20
    assert "a second program, which runs untraced" in job.stderr


def test_a_program_that_runs_no_region_is_traced_if_no_other_does(traced):
    _, report = traced("sh", "-c", "threaded 0; true")
    assert (report["calls"], report["job"]["exit_status"]) == ({}, 0)


def test_the_applications_files_in_a_replaced_run_stay(programs, tmp_path):
    script = "threaded 20; echo mine > run/log.txt; own 0; true"
    jobs.run([jobs.RUN, "--output", "run", "sh", "-c", script], cwd=tmp_path, env=programs)
    assert os.listdir(tmp_path / "run") == ["log.txt"]
    assert count(onlinetrace.open(tmp_path / "run-2").report, "MPI_Barrier") == 500


def test_a_program_that_starts_itself_again(traced):
    _, report = traced("sh", "-c", 'exec "$(command -v threaded)" 20 restarts')
    assert (count(report, "omp_parallel"), report["job"]["exit_status"]) == (20, 0)


def test_an_exit_status_that_is_not_0_is_reported(programs, tmp_path):
    job = jobs.run(
        [jobs.RUN, "--output", "run", "threaded", 20, "fails"], cwd=tmp_path, env=programs, check=False
    )
    report = onlinetrace.open(tmp_path / "run").report
    assert (job.returncode, report["state"], report["job"]["exit_status"]) == (3, "interrupted", 3)


def test_a_program_that_closes_our_connection_is_not_said_to_have_finished(programs, tmp_path):
    jobs.run([jobs.RUN, "--output", "run", "threaded", 20, "closes"], cwd=tmp_path, env=programs)
    assert onlinetrace.open(tmp_path / "run").report["state"] == "interrupted"


POOL = """
import ctypes, multiprocessing, sys
def work(regions):
    ctypes.CDLL(sys.argv[1]).main(2, (ctypes.c_char_p * 2)(b"", b"%d" % regions))
if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[2]).Pool(2) as pool:
        pool.map(work, [7] * 4)
    work(20)
"""


@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_a_pools_workers_leave_the_rank_to_their_parent(traced, method, tmp_path):
    (tmp_path / "pool.py").write_text(POOL)
    jobs.run(["cc", "-fopenmp", "-shared", "-fPIC", "-o", tmp_path / "threaded.so", PROGRAMS / "threaded.c"])
    _, report = traced(sys.executable, "pool.py", "./threaded.so", method)
    assert count(report, "omp_parallel") == 20


@pytest.mark.parametrize("regions", [0, 2])
def test_a_worker_thread_ends_the_program(traced, regions):
    job, report = traced("threaded", regions, "worker_exits")
    assert report["elapsed"] == pytest.approx(float(job.stdout), rel=0.1)
    assert count(report, "omp_parallel") == regions + 1
    assert report["efficiency"]["hybrid"] > 0.75, (
        "it is 1 if both threads have worked, and 0.5 if only one has"
    )
