"""A job of one rank needs neither MPI nor OpenMP, and its child processes count."""

import os
import sys
import time
from pathlib import Path

import pytest

import onlinetrace
from tests.support import jobs

PROGRAMS = Path(__file__).parent / "programs"
MEGABYTE = 1_000_000


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    jobs.run([jobs.need("cc"), "-g", "-pthread", "-o", folder / "serial", PROGRAMS / "serial.c"])
    jobs.run(["cc", "-g", "-fopenmp", "-o", folder / "threaded", PROGRAMS / "threaded.c"])
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


@pytest.fixture
def traced(programs, tmp_path):
    (tmp_path / "input").write_bytes(bytes(MEGABYTE))

    def run(*command, launcher=(), status=0):
        line = [*launcher, jobs.RUN, "--output", "run", *command]
        job = jobs.run(line, cwd=tmp_path, env=programs, check=False, timeout=60)
        assert job.returncode == status
        assert [path.name for path in tmp_path.glob("run*")] == ["run"], job.stderr
        assert "ERROR" not in (tmp_path / "run" / "log").read_text()
        assert "the agent on" not in job.stderr
        return job, onlinetrace.open(tmp_path / "run").report

    return run


def bytes_read(report):
    return {Path(file["path"]).name: file["bytes_read"] for file in report["io"]["files"]}


def cpu_time(report):
    return report["cores"]["used"] * report["elapsed"]


def test_a_serial_program(traced, tmp_path):
    job, report = traced("serial", "read", "input", "hold", 50 * MEGABYTE, "work", 0.3, "time")
    assert (report["state"], report["job"]["exit_status"], report["warnings"]) == ("finished", 0, [])
    assert report["elapsed"] == pytest.approx(float(job.stdout), abs=0.1)
    assert bytes_read(report) == {"input": MEGABYTE}
    assert 50 * MEGABYTE < report["job"]["peak_memory"] < 70 * MEGABYTE
    assert 0.3 < cpu_time(report) < 0.6
    assert (report["cores"]["threads"], report["cores"]["children_cpu_time"]) == (1, 0)
    text = job.stderr + jobs.run([jobs.CLI, "report", tmp_path / "run"]).stdout
    assert not [word for word in ("fficiency", "settled", "process_exit", "--balanced") if word in text]


@pytest.mark.parametrize(
    "command",
    [
        "env A=1 nice serial read input work 0.2",
        "timeout 60 serial read input work 0.2",
        "serial work 0; ls; serial read input work 0.5; serial work 0; rm input",
        "for i in $(seq 100); do cmp input input; done; serial read input work 2.1; cmp input input",
    ],
)
def test_the_longest_program_of_a_script(traced, command):
    _, report = traced("sh", "-c", command)
    assert (report["state"], bytes_read(report)) == ("finished", {"input": MEGABYTE})
    assert report["elapsed"] > 0.2


def test_a_longer_program_replaces_one_that_was_reported(traced):
    until_it_is_replaced = "while [ -e run/log ]; do sleep 0.05; done"
    script = f"serial await run/report.json; serial read input await done & {until_it_is_replaced}; touch done; wait"
    job, report = traced("sh", "-c", script)
    assert bytes_read(report) == {"input": MEGABYTE}
    assert "serial is traced in place of serial" in job.stderr


def test_a_loop_of_brief_commands_leaves_nothing(programs, tmp_path):
    script = "for i in $(seq 200); do serial; done"
    job = jobs.run([jobs.RUN, "sh", "-c", script], cwd=tmp_path, env=programs)
    assert (os.listdir(tmp_path), job.stderr.count("\n")) == ([], 1)
    assert "only brief commands" in job.stderr


def test_a_program_that_is_left_running_does_not_hold_up_the_job(programs, tmp_path):
    script = "serial await done >/dev/null 2>&1 &"
    try:
        job = jobs.run(
            [jobs.RUN, "sh", "-c", f"{script} until grep -q memfd /proc/$!/maps; do :; done"],
            cwd=tmp_path,
            env=programs,
            timeout=60,
        )
        assert os.listdir(tmp_path) == []
    finally:
        (tmp_path / "done").touch()
    assert "serial runs on after the job's end" in job.stderr


def test_under_a_launcher(traced, programs, tmp_path):
    _, report = traced("serial", "threads", 0.2, launcher=jobs.mpirun(1))
    assert 0.4 < cpu_time(report) < 0.6
    job = jobs.run([*jobs.mpirun(2), jobs.RUN, "serial"], cwd=tmp_path, env=programs)
    assert "must have one rank" in job.stderr


def test_a_program_that_fails(traced):
    job, report = traced("serial", "work", 0.1, "time", "exit", 3, status=3)
    assert (report["state"], report["job"]["exit_status"]) == ("interrupted", 3)
    assert report["elapsed"] == pytest.approx(float(job.stdout), abs=0.1)
    assert job.stderr.count("The program exited with status 3") == 1


def live_and_last_report(programs, folder, *steps):
    """The first report of a program that does not end, and the one after it has been killed."""
    with jobs.start([jobs.RUN, "--output", "run", "serial", *steps], cwd=folder, env=programs) as job:
        try:
            deadline = time.monotonic() + 60
            while not (folder / "run" / "report.json").exists() and time.monotonic() < deadline:
                time.sleep(0.05)
            live = onlinetrace.open(folder / "run").report
        finally:
            job.kill()
        job.communicate()
    return live, onlinetrace.open(folder / "run").report


def test_a_program_is_reported_while_it_runs_and_when_it_is_killed(programs, tmp_path):
    (tmp_path / "input").write_bytes(bytes(MEGABYTE))
    live, last = live_and_last_report(programs, tmp_path, "read", "input", "await", "nothing")
    assert (live["state"], last["state"]) == ("running", "interrupted")
    for report in live, last:
        assert bytes_read(report) == {"input": MEGABYTE}
        assert report["cores"]["used"] < 0.2
        assert report["breakdown"]["compute"] < 0.2, "it sleeps"


def test_a_program_that_waits_for_its_threads_computes_while_it_runs(programs, tmp_path):
    live, _ = live_and_last_report(programs, tmp_path, "threads", 1000)
    assert live["breakdown"]["compute"] > 0.8
    assert "other_threads" not in {warning["code"] for warning in live["warnings"]}


LATE_MPI = """
import os, time
kept_open = open("input", "rb", 0)
kept_open.read(1000)
for number in range(600):
    open(f"early{'x' * (number % 30)}{'y' * (number // 30)}", "w").close()
while not os.path.exists("run/report.json"):
    time.sleep(0.05)
began = time.monotonic()
from mpi4py import MPI
MPI.COMM_WORLD.Barrier()
kept_open.read(500)
print(time.monotonic() - began)
"""


def test_a_script_that_starts_mpi_is_measured_from_there(traced):
    job, report = traced(sys.executable, "-c", LATE_MPI)
    assert report["calls"]["MPI_Barrier"]["count"] == 1
    assert report["elapsed"] < float(job.stdout) + 1
    assert bytes_read(report)["input"] == 500
    assert not [name for name in bytes_read(report) if name.startswith("early")]
    assert "in place of" not in job.stderr


def test_a_script_that_starts_mpi_under_an_unknown_launcher(traced, tmp_path):
    (tmp_path / "libmpi.so.12").symlink_to(next(Path("/usr/lib").glob("*/libmpich.so.12")))
    hidden = ["env", "-u", "MPI_LOCALNRANKS", f"LD_LIBRARY_PATH={tmp_path}", "MPI4PY_MPIABI=mpich"]
    script = "from mpi4py import MPI; MPI.COMM_WORLD.sendrecv(1, 1 - MPI.COMM_WORLD.rank)"
    launcher = [jobs.need("mpiexec.mpich"), "-n", "2", *hidden]
    _, report = traced(sys.executable, "-c", script, launcher=launcher)
    assert (report["state"], report["ranks"], report["missing_ranks"]) == ("finished", 2, 0)


@pytest.mark.parametrize(
    "start",
    [
        "import threading; thread = threading.Thread(target=work); thread.start(); thread.join()",
        "import multiprocessing; child = multiprocessing.Process(target=work); child.start(); child.join()",
    ],
)
def test_mpi_may_start_in_another_thread_or_a_forked_child(traced, start):
    work = "def work():\n from mpi4py import MPI\n MPI.COMM_WORLD.Barrier()\n sum(range(20_000_000))\n MPI.Finalize()\n"
    _, report = traced(sys.executable, "-c", work + start)
    assert (report["state"], report["calls"]["MPI_Barrier"]["count"]) == ("finished", 1)
    assert report["functions"][0]["name"] == "work"


@pytest.mark.parametrize("regions", [0, 20])
def test_a_driver_gives_way_only_to_a_child_that_makes_calls(traced, regions):
    script = f"import os; os.system('threaded {regions}; serial work 0.1'); open('input', 'rb').read()"
    _, report = traced(sys.executable, "-c", script)
    if regions:
        assert report["calls"]["omp_parallel"]["count"] == regions
    else:
        assert bytes_read(report)["input"] == MEGABYTE
        assert report["cores"]["children_cpu_time"] >= 0.1


def test_children_count_in_the_cores_and_their_shared_memory_once(traced):
    _, report = traced("serial", "hold", 100 * MEGABYTE, "children", 1)
    cores = report["cores"]
    assert cores["children_cpu_time"] == pytest.approx(2, abs=0.1)
    assert 2 < cpu_time(report) < 2.5
    assert cores["threads"] == 3
    assert cores["breakdown"]["compute"] * cores["given"] * report["elapsed"] > 1.9
    assert 100 * MEGABYTE < report["job"]["peak_memory"] < 130 * MEGABYTE
    assert "blocked" not in [loss["kind"] for loss in report["verdict"]["losses"]]


LIVING_CHILDREN = """
import os, subprocess, time
children = [subprocess.Popen("serial hold 100000000 work 0.3 time exit 0".split(), stdout=subprocess.PIPE)]
children[0].stdout.read()
children += [subprocess.Popen("serial hold 100000000 await done".split()) for _ in range(2)]
while not os.path.exists("run/report.json"):
    time.sleep(0.05)
open("done", "w").close()
"""


def test_children_that_are_never_waited_for(traced):
    _, report = traced(sys.executable, "-c", LIVING_CHILDREN)
    assert 0.3 < report["cores"]["children_cpu_time"] < 1.5
    assert 200 * MEGABYTE < report["job"]["peak_memory"] < 250 * MEGABYTE
