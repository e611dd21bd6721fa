"""onlinetrace-run up to the moment at which it becomes the program. No MPI is started."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from onlinetrace.sources.live.library import recorder_path
from tests.support.jobs import RUN, mpirun, need, run

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture
def launch(tmp_path):
    return lambda *words, **options: run([RUN, *words], check=False, cwd=tmp_path, **options)


def socket_of(launch, **variables):
    setting = launch("printenv", "ONLINETRACE_RECORDER", env=variables).stdout
    return setting.partition(";")[0].removeprefix("socket=")


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--bugdet", "1MB", "touch", "ran"], "Did you mean '--budget'?"),
        (["--budget", "1kB", "touch", "ran"], "--budget: 1 kB is too small for any trace"),
        (["--output", "", "touch", "ran"], "--output is empty"),
        (["--output", "/proc/nowhere/run", "touch", "ran"], "Cannot create a run folder in /proc"),
        (["--config", "absent.yaml", "touch", "ran"], "absent.yaml: No such file"),
        (["--signature", "absent", "touch", "ran"], "absent is not a folder"),
        (["./absent"], "Cannot find the program './absent'"),
        (["mpirun", "-n", "2", "touch", "ran"], "mpirun goes first"),
        (["--full"], "No program was named"),
    ],
)
def test_mistake_stops_the_job(launch, tmp_path, words, complaint):
    result = launch(*words)
    assert (result.returncode, result.stdout, os.listdir(tmp_path)) == (2, "", [])
    assert result.stderr.startswith("onlinetrace: ")
    assert complaint in result.stderr
    assert result.stderr.count("\n") == 1


def test_a_host_says_it_once(tmp_path):
    result = run([*mpirun(4), RUN, "--budget", "100", "touch", "ran"], check=False, cwd=tmp_path)
    assert (result.returncode, result.stderr.count("needs a unit"), os.listdir(tmp_path)) == (2, 1, [])


@pytest.mark.parametrize(
    "words",
    [
        ["--budget", "100", "--on-error", "continue"],
        ["--bugdet", "1MB", "--on-error=Continue", "--ful"],
        ["--config", "job.yaml", "--"],
    ],
)
def test_on_error_continue(launch, tmp_path, words):
    (tmp_path / "job.yaml").write_text("on_error: continue\nbugdet: 1MB\n")
    result = launch(*words, "sh", "-c", 'echo "[$ONLINETRACE_RECORDER]"; exit 7')
    assert (result.returncode, result.stdout) == (7, "[]\n")
    assert "runs untraced" in result.stderr


def test_disabled(launch):
    words = ["--budget", "nonsense", "--overhead", "1%", "--full", "--output=x"]
    words += ["sh", "-c", 'echo "[$ONLINETRACE_RECORDER]"']
    result = launch(*words, env={"ONLINETRACE_DISABLE": "1"})
    assert (result.returncode, result.stdout, result.stderr) == (0, "[]\n", "")


def test_help(launch):
    result = launch("--help")
    assert (result.returncode, result.stderr) == (0, "")
    assert "--budget SIZE" in result.stdout


def test_program_gets_its_arguments(launch, tmp_path):
    words = ["--help", "", "a b", "\udcff", *map(str, range(30_000))]
    script = f"import sys; assert sys.argv[1:5] == {words[:4]!r}; print(len(sys.argv)); sys.exit(5)"
    result = launch("--output", "new/run", sys.executable, "-c", script, *words)
    assert (result.returncode, result.stdout, os.listdir(tmp_path)) == (5, "30005\n", ["new"])
    assert "exited with status 5" in result.stderr


def test_program_inherits_only_the_preload(launch, tmp_path):
    (tmp_path / "yaml.py").write_text("raise SystemExit('the job has a module of this name')")
    job = {"PYTHONPATH": str(tmp_path), "PYTHONHOME": "/nowhere", "LD_PRELOAD": "libm.so.6"}
    look = ["sh", "-c", "env; ls /proc/$$/fd; grep -E '^(Sig(Ign|Blk)|Cpus_allowed)' /proc/self/status"]
    plain, traced = (
        set(r.stdout.splitlines()) for r in (run(look, env=job, cwd=tmp_path), launch(*look, env=job))
    )
    assert plain - traced == {"LD_PRELOAD=libm.so.6"}
    preload, setting, layer = sorted(traced - plain)
    assert layer == f"OPENCL_LAYERS={recorder_path()}"
    assert preload == f"LD_PRELOAD=libm.so.6:{recorder_path()}"
    assert setting.startswith("ONLINETRACE_RECORDER=")


@pytest.mark.parametrize(
    ("flag", "said"), [("-static", "statically linked"), ("-fsanitize=address", "exited with status 4")]
)
def test_programs_that_dislike_a_preload(launch, tmp_path, flag, said):
    run([need("cc"), flag, "-o", tmp_path / "app", PROGRAMS / "static.c"])
    result = launch("./app", env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert result.returncode == 4
    assert said in result.stderr


def with_own_libc(folder, older):
    """A program with copies of the loader and the C library. If `older`, they lack the recorder's newest version."""
    source, app = folder / "app.c", folder / "app"
    source.write_text('#include <stdlib.h>\nint main(void) { return getenv("LD_PRELOAD") ? 5 : 4; }')
    copies = [shutil.copy(path, folder) for path in re.findall(r"/\S+", run(["ldd", RUN]).stdout)]
    loader = next(path for path in copies if Path(path).name.startswith("ld"))
    run([need("cc"), "-o", app, source, f"-Wl,--dynamic-linker={loader},-rpath,{folder}"])
    newest = max(map(int, re.findall(rb"GLIBC_2\.([0-9]{2})\0", recorder_path().read_bytes())))
    for path in map(Path, [*copies, app] if older else []):
        path.write_bytes(path.read_bytes().replace(b"GLIBC_2.%d\0" % newest, b"GLIBC_0.%d\0" % newest))
    return app


@pytest.mark.parametrize("script", [False, True])
def test_program_with_an_older_c_library_runs_untraced(launch, tmp_path, script):
    app = with_own_libc(tmp_path, older=True)
    assert "not found" in run([app], env={"LD_PRELOAD": str(recorder_path())}, check=False).stderr
    (tmp_path / "script").write_text(f"#!{app}\n")
    (tmp_path / "script").chmod(0o755)
    result = launch("./script" if script else "./app")
    assert (result.returncode, result.stderr.count("\n")) == (4, 1)
    assert re.search("runs untraced.*GLIBC_2.* not found", result.stderr)


def test_program_with_a_c_library_of_its_own_that_will_do_is_traced(launch, tmp_path):
    assert launch(with_own_libc(tmp_path, older=False)).returncode == 5


@pytest.mark.parametrize("agent", [None, "#!/bin/sh\nexit 1\n"])
def test_program_runs_when_the_agent_cannot(tmp_path, agent):
    shutil.copy(RUN, tmp_path)
    if agent:
        (tmp_path / "onlinetrace-agent").write_text(agent)
        (tmp_path / "onlinetrace-agent").chmod(0o755)
    result = run([tmp_path / "onlinetrace-run", "--budget", "1MB", "sh", "-c", "exit 6"], check=False)
    assert result.returncode == 6
    assert "rank 0 runs untraced" in result.stderr


LAUNCHERS = {
    "Open MPI": ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE"),
    "mpirun_rsh": ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MPISPAWN_MPIRUN_ID"),
    "Flux": ("FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_JOB_ID"),
    "PALS": ("PALS_RANKID", "PMI_SIZE", "PALS_APID"),
    "Slurm": ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_ID"),
}


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_ranks_of_one_job_share_a_socket(launch, launcher):
    """Each rank comes after the last has ended, and under the stale variables of a Slurm allocation."""
    rank, size, job = LAUNCHERS[launcher]
    stale = {"SLURM_JOB_ID": str(os.getpid()), "SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "3"}
    first, second, other = (
        socket_of(launch, **stale | {rank: r, size: "4", job: f"{os.getpid()}{j}"})
        for r, j in ("11", "21", "12")
    )
    assert first == second != other
    assert first


@pytest.mark.parametrize("instance", ["FLUX_JOB_ID_PATH", "FLUX_ENCLOSING_ID"])
def test_equal_ids_in_two_flux_instances_are_two_jobs(launch, instance):
    job = {"FLUX_JOB_ID": f"f{os.getpid()}", "FLUX_TASK_RANK": "1", "FLUX_JOB_SIZE": "4"}
    assert socket_of(launch, **job, **{instance: "fA"}) != socket_of(launch, **job, **{instance: "fB"})


@pytest.mark.parametrize(
    "variables",
    [
        "PALS_APID={} PALS_RANKID=1 PMI_SIZE=34 PALS_LOCAL_SIZE=17",
        "PALS_APID={} PALS_RANKID=1 PMI_SIZE=34 PMI_LOCAL_SIZE=17",
        "FLUX_JOB_ID={} FLUX_TASK_RANK=1 FLUX_JOB_SIZE=17 FLUX_JOB_NNODES=1",
        "MPISPAWN_MPIRUN_ID={} MV2_COMM_WORLD_RANK=1 MV2_COMM_WORLD_SIZE=34 MV2_COMM_WORLD_LOCAL_SIZE=17",
    ],
)
def test_launcher_tells_how_many_ranks_share_the_host(launch, tmp_path, variables):
    (tmp_path / "site.yaml").write_text("site: {memory_per_host: 201MB}")
    job = dict(setting.split("=") for setting in variables.format(os.getpid()).split())
    result = launch("--config", "site.yaml", "true", env=job)
    assert result.returncode == 2
    assert "too small for 17 ranks" in result.stderr


def test_a_guess_at_the_hosts_ranks_stops_no_job(launch, tmp_path):
    (tmp_path / "site.yaml").write_text("site: {memory_per_host: 201MB}")
    job = {"PMIX_NAMESPACE": str(os.getpid()), "PMIX_RANK": "1"}
    result = launch("--config", "site.yaml", "sh", "-c", "exit 6", env=job)
    assert result.returncode == 6
    assert "does not say how many ranks" in result.stderr


def test_hydra_jobs_differ_and_their_hosts_agree(tmp_path):
    hydra = [need("mpiexec.mpich"), "-launcher", "fork", "-hosts", "localhost,127.0.0.2", "-n", "2"]
    jobs = [run([*hydra, RUN, "printenv", "ONLINETRACE_RECORDER"], cwd=tmp_path).stdout.split() for _ in "ab"]
    for job in jobs:
        common = job[0].partition(";rank=")[0]
        assert sorted(setting.partition(";launched=")[0] for setting in job) == [
            f"{common};rank={rank}" for rank in range(2)
        ]
    assert jobs[0][0].partition(";")[0] != jobs[1][0].partition(";")[0]
