"""Whole jobs: what stays the application's own, and what is left behind."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import onlinetrace
from onlinetrace import config_file
from tests.launch.watch import processes_in, report, wait_for
from tests.support.jobs import RUN, mpirun, need, run, start, traced

SOURCE = Path(__file__).parent / "programs" / "own.c"


def barriers(folder):
    return report(folder)["calls"]["MPI_Barrier"]["count"]


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_streams_and_status_are_its_own_and_nothing_is_left(tmp_path, mpi):
    run([need(f"mpicc.{mpi}"), "-o", tmp_path / "own", SOURCE])
    rank = "sh -c 'echo $ONLINETRACE_RECORDER >socket; exec ./own 0'"
    script = f"{need(f'mpiexec.{mpi}')} -n 2 {RUN} --output run {rank}"
    # In a private /dev/shm, whatever is left is this job's.
    script = f"mount -t tmpfs none /dev/shm && echo typed | {script} && ls -A /dev/shm"
    result = run([need("unshare"), "--mount", "--map-root-user", "sh", "-c", script], cwd=tmp_path)
    # mpiexec's exit must be enough, so nothing here waits. Only the supervisor may still be on its way out.
    assert set(processes_in(tmp_path)) <= {"supervisor"}
    assert (report(tmp_path / "run")["state"], barriers(tmp_path / "run")) == ("finished", 1000)
    assert (tmp_path / "run" / "report.html").exists()
    assert onlinetrace.open(tmp_path / "run").events().num_rows > 0
    assert result.stdout == "typed\nstarted\n"
    assert all(line.startswith("onlinetrace:") for line in result.stderr.splitlines())
    assert "onlinetrace report" in result.stderr
    assert sorted(os.listdir(tmp_path)) == ["own", "run", "socket"]
    key = (tmp_path / "socket").read_text().partition(";")[0].rpartition("-")[2]
    assert len(key) == 16
    assert key not in Path("/proc/net/unix").read_text()
    wait_for(lambda: not processes_in(tmp_path), 5)


@pytest.mark.parametrize(
    ("ending", "state"), [("return", "finished"), ("abort", "interrupted"), ("crash", "interrupted")]
)
def test_exit_status_is_its_own(own, tmp_path, ending, state):
    plain = run([*mpirun(2), own, 3, ending], check=False, cwd=tmp_path)
    result = run(traced(2, "run", own, 3, ending), check=False, cwd=tmp_path)
    assert result.returncode == plain.returncode != 0
    wait_for(lambda: not processes_in(tmp_path))
    assert report(tmp_path / "run")["state"] == state


def test_no_launcher_means_one_rank(own, tmp_path):
    assert run([RUN, own, 9], check=False, cwd=tmp_path).returncode == 9
    (folder,) = tmp_path.glob("onlinetrace-own-*")
    assert (report(folder)["ranks"], barriers(folder)) == (1, 500)


def test_launcher_of_another_mpi_is_named(tmp_path):
    run([need("mpicc.mpich"), "-o", tmp_path / "own", SOURCE])
    result = run([need("mpiexec.openmpi"), "-n", 2, RUN, "./own", 0], cwd=tmp_path)
    assert result.stdout == "started\n" * 2
    assert "each thinks that it is alone" in result.stderr
    assert os.listdir(tmp_path) == ["own"]


@pytest.fixture
def unknown_launcher(tmp_path):
    run([need("mpicc.mpich"), "-o", tmp_path / "own", SOURCE])
    return [need("mpiexec.mpich"), "-n", 2, "env", "-u", "MPI_LOCALNRANKS"]


@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@"; true', "sh"]], ids=["one parent", "own parents"])
def test_under_an_unknown_launcher_mpi_tells_the_ranks(unknown_launcher, wrapper, tmp_path):
    """Ranks with parents of their own are served as if on two hosts."""
    run([*unknown_launcher, *wrapper, RUN, "--output", "run", "./own", 0], cwd=tmp_path)
    assert (report(tmp_path / "run")["ranks"], barriers(tmp_path / "run")) == (2, 1000)
    assert (report(tmp_path / "run")["state"], sorted(os.listdir(tmp_path))) == ("finished", ["own", "run"])


def test_two_equal_jobs_under_an_unknown_launcher_stay_apart(unknown_launcher, tmp_path):
    command = [*unknown_launcher, RUN, "--output", "run", "./own", 0]
    for job in [start(command, cwd=tmp_path) for _ in range(2)]:
        assert job.communicate()[0] == "started\n"
    assert [barriers(tmp_path / name) for name in ("run", "run-2")] == [1000, 1000]


def test_an_unknown_launcher_cannot_keep_a_hosts_memory_limit(unknown_launcher, tmp_path):
    (tmp_path / "site.yaml").write_text("site: {memory_per_host: 2GB}")
    result = run([*unknown_launcher, RUN, "--config", "site.yaml", "./own", 0], cwd=tmp_path)
    assert (result.stdout, result.stderr.count("\n")) == ("started\n", 1)
    assert "site.memory_per_host cannot be kept" in result.stderr


def test_rank_comes_again_after_a_program_without_mpi(own, tmp_path):
    """Rank 1 is let in first, and so keeps the agent waiting."""
    first = f"until [ -e admitted ]; do sleep 0.05; done; {RUN} true; exec {RUN} --output run {own} 0"
    second = [RUN, "--output", "run", "sh", "-c", f"touch admitted; exec {own} 0"]
    launcher, _, _, *sharing = mpirun(2)
    run([launcher, *sharing, "-n", 1, "sh", "-c", first, ":", "-n", 1, *second], cwd=tmp_path)
    assert (barriers(tmp_path / "run"), report(tmp_path / "run")["job"]["command"]) == (1000, [str(own), "0"])


def test_onlinetrace_run_inside_itself_is_traced_once(own, tmp_path):
    result = run(traced(2, "run", "sh", "-c", f"{RUN} --output inner {own} 0; true"), cwd=tmp_path)
    assert (barriers(tmp_path / "run"), os.listdir(tmp_path)) == (1000, ["run"])
    assert "under onlinetrace-run already" in result.stderr


@pytest.mark.parametrize("output", [[], ["--output", "r\udce9sultat"]], ids=["default", "named"])
def test_names_that_are_not_utf_8(own, tmp_path, output):
    (folder := tmp_path / "caf\udce9\n").mkdir()
    shutil.copy(own, folder / "\udcff")
    environment = {"SLURM_JOB_ID": "7\udcfe", "LD_LIBRARY_PATH": "/\udcfe", "LC_ALL": "C"}
    result = run([RUN, *output, "./\udcff", 0, "\udce9"], cwd=folder, env=environment)
    assert "ailed" not in result.stderr
    (written,) = (path.parent for path in folder.glob("*/report.html"))
    assert barriers(written) == 500
    assert report(written)["job"]["command"] == ["./\ufffd", "0", "\ufffd"]
    assert config_file.load(written / "config.yaml", {}, tmp_path).output == written
    assert onlinetrace.open(written).events().num_rows > 0


def test_our_processes_keep_to_the_sites_cores_and_outlast_signals(own, tmp_path):
    core = max(os.sched_getaffinity(0))
    (tmp_path / "site.yaml").write_text(f"site: {{cores: {core}}}")
    with start(traced(1, "run", "--config", "site.yaml", own, 0, "forever"), cwd=tmp_path) as job:
        try:
            wait_for(lambda: report(tmp_path / "run"))
            ours = [processes_in(tmp_path)[role] for role in ("supervisor", "agent", "front-end")]
            assert [process.cpu_affinity() for process in ours] == [[core]] * 3
            assert all(process.num_threads() <= 4 for process in ours)  # with ZeroMQ's two and Arrow's
            for process in ours:
                process.send_signal(signal.SIGUSR1)  # as a scheduler does, to ask for a checkpoint
            before = report(tmp_path / "run")["elapsed"]
            wait_for(lambda: report(tmp_path / "run")["elapsed"] > before + 0.5)
            assert all(role in processes_in(tmp_path) for role in ("supervisor", "agent", "front-end"))
        finally:
            job.terminate()
            job.communicate()
    wait_for(lambda: not processes_in(tmp_path))


def test_stopped_agent_is_cleared_away(tmp_path):
    with start([RUN, "sh", "-c", "echo started; read line"], cwd=tmp_path, stdin=subprocess.PIPE) as job:
        job.stdout.readline()
        wait_for(lambda: "agent" in processes_in(tmp_path))
        processes_in(tmp_path)["agent"].suspend()
        _, errors = job.communicate("\n", timeout=60)
    assert job.returncode == 0
    assert "was ended by signal 9" in errors
    wait_for(lambda: not processes_in(tmp_path), 5)
