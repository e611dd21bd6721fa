"""Whatever runs out, the job goes on: traced if we can work, else at once and with one line that says why."""

import os
import shutil
import subprocess

import pytest

import onlinetrace
from tests.launch.watch import report
from tests.support.jobs import RUN, lacking, mpirun, need, run

# Without the recorder's setting, nothing of ours can hold the program up.
PROBE = ["sh", "-c", 'echo "[$ONLINETRACE_RECORDER]"; exit 6']
UNUSED_USER = "54321"


def check_untraced(result, why, ranks=1):
    assert (result.returncode, result.stdout) == (6, "[]\n" * ranks), result.stderr
    (line,) = (line for line in result.stderr.splitlines() if "onlinetrace" in line)
    assert "runs untraced" in line
    assert why in line


def after(script):
    """The start of a command line that runs after `script`, whose mounts only it can see."""
    return [need("unshare"), "--mount", "--map-root-user", "sh", "-c", f'{script} && exec "$@"', "sh"]


@pytest.mark.parametrize(
    ("limit", "why"),
    [
        ("--as=400000000", "ulimit -v"),
        ("--data=100000000", "ulimit -d"),
        ("--nofile=16", "ulimit -n"),
        ("--cpu=2", "ulimit -t"),
        ("--fsize=0", "File too large"),
    ],
)
def test_hard_limit(tmp_path, limit, why):
    check_untraced(run([need("prlimit"), limit, RUN, *PROBE], check=False, cwd=tmp_path), why)


def test_a_host_says_it_once(tmp_path):
    command = [*mpirun(3), need("prlimit"), "--cpu=2", RUN, "sh", "-c", 'echo "[$ONLINETRACE_RECORDER]"']
    result = run(command, cwd=tmp_path)
    assert (result.stdout, result.stderr.count("\n")) == ("[]\n" * 3, 1)


def test_threads_of_the_users_other_processes_count(tmp_path):
    if os.geteuid() != 0:
        lacking("a second user")
    user = [need("setpriv"), "--reuid", UNUSED_USER, "--regid", UNUSED_USER, "--clear-groups"]
    room = 20 + os.cpu_count()
    with open(shutil.copy(RUN, tmp_path), "rb") as program:  # that user may not enter our folders
        command = [*user, need("prlimit"), f"--nproc={room}", f"/proc/self/fd/{program.fileno()}", *PROBE]
        options = {"check": False, "cwd": "/", "pass_fds": [program.fileno()]}
        check_untraced(run(command, **options), "onlinetrace-agent")  # the limit alone is no obstacle
        crowd = [*user, "sh", "-c", "exec 3<&0; for _ in $(seq 9); do cat <&3 & done; echo; wait"]
        with subprocess.Popen(crowd, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd="/") as others:
            others.stdout.readline()
            check_untraced(run(command, **options), "ulimit -u")


@pytest.mark.parametrize(
    ("groups", "files", "why"),
    [
        ("0::/job/step", {"job/memory.max": 500_000_000, "job/step/memory.max": "max"}, "has 500"),
        ("4:memory:/job\n0::/", {"memory/job/memory.limit_in_bytes": 300_000_000}, "has 300"),
        ("0::/job", {"job/pids.max": 1000, "job/pids.current": 993}, "has 7"),
        ("8:pids:/job\n4:memory:/", {"pids/pids.max": 10, "pids/pids.current": 2}, "has 8"),
        ("0::/job", {"job/memory.max": 2**32, "job/pids.max": "max", "other/memory.max": 1}, None),
    ],
)
def test_control_group(tmp_path, groups, files, why):
    (tmp_path / "cgroup").write_text(groups + "\n")
    for name, value in files.items():
        (tmp_path / "groups" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "groups" / name).write_text(f"{value}\n")
    pretend = after("mount --bind groups /sys/fs/cgroup && mount --bind cgroup /proc/$$/cgroup")
    result = run([*pretend, RUN, *PROBE], check=False, cwd=tmp_path)
    if why:
        check_untraced(result, f"control group, and {why}")
    else:
        assert result.stdout.startswith("[socket=")


@pytest.mark.parametrize("output", [[], ["--output", "run"]])
@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("mount -t tmpfs -o ro none disk && cd disk", "Read-only file system"),
        ("mount -t tmpfs -o size=4k none disk && cd disk && echo >filling", "No space left"),
        ("cd disk && rmdir ../disk", "working folder does not exist"),
    ],
)
def test_folder_that_cannot_be_written(tmp_path, script, why, output):
    (tmp_path / "disk").mkdir()
    check_untraced(run([*after(script), RUN, *output, *PROBE], check=False, cwd=tmp_path), why)


def test_working_folder_that_is_not_ours_to_write():
    check_untraced(run([RUN, *PROBE], check=False, cwd="/proc"), "Name another place with --output")


def test_standard_error_that_cannot_be_written(tmp_path):
    limited = [need("prlimit"), "--cpu=2", "--fsize=0", RUN, *PROBE]
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as broken, (tmp_path / "errors").open("w") as full:
        assert [run(limited, check=False, stderr=stream).returncode for stream in (broken, full)] == [6, 6]


def test_file_size_limit_that_the_ranks_memory_exceeds(own, tmp_path):
    command = [*mpirun(1), need("prlimit"), "--fsize=5000000", RUN, own, 0]
    result = run(command, cwd=tmp_path)
    assert (result.stdout, result.stderr.count("\n"), os.listdir(tmp_path)) == ("started\n", 1, [])
    assert "runs untraced" in result.stderr


def test_limits_that_leave_room_are_traced(own, tmp_path):
    """Hard limits just above what we ask for, soft ones far below, a huge stack, and no /dev/shm."""
    limits = ["--as=720000000", "--data=100000000:400000000", "--nofile=48:70", "--stack=2000000000"]
    lift = [need("prlimit"), "--stack=8000000", own, 0]  # or the application's threads would not fit
    command = [*mpirun(1), need("prlimit"), *limits, "--cpu=60", RUN, "--output", "run", *lift]
    result = run([*after("mount -t tmpfs -o ro none /dev/shm"), *command], cwd=tmp_path)
    assert "ailed" not in result.stderr
    assert report(tmp_path / "run")["state"] == "finished"
    assert (tmp_path / "run" / "report.html").exists()
    assert onlinetrace.open(tmp_path / "run").events().num_rows > 0
