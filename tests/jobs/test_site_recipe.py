"""The recipe of docs/site.md under a real Slurm: it traces MPI steps, and harms no job."""

import getpass
import shutil
from types import SimpleNamespace

import pytest

import onlinetrace
from tests.launch.slurm import cluster
from tests.launch.watch import processes_in, wait_for
from tests.support import jobs
from tests.support.running import ask

CONFIGS = jobs.ROOT / "configs"
SOURCE = jobs.ROOT / "tests" / "launch" / "programs" / "own.c"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    home = tmp_path_factory.mktemp("site")
    prolog = (CONFIGS / "slurm" / "task-prolog.sh").read_text()
    prolog = prolog.replace("/opt/onlinetrace", f"{home}/prefix").replace(
        "/var/lib/onlinetrace", f"{home}/runs"
    )
    (home / "task-prolog.sh").write_text(prolog)
    (home / "task-prolog.sh").chmod(0o755)
    flags = ["-shared", "-fPIC", "-O2", "-Wall", "-Wextra", "-Werror"]
    jobs.run(["cc", *flags, "-o", home / "always-on.so", CONFIGS / "slurm" / "always-on.c"])
    for mpi in "openmpi", "mpich":
        jobs.run([jobs.need(f"mpicc.{mpi}"), "-o", home / mpi, SOURCE])
    with cluster(home, f"TaskProlog={home}/task-prolog.sh\n") as slurm:
        yield home, slurm


@pytest.fixture
def site(installed):
    """Set up afresh, since tests break it."""
    home, slurm = installed
    prefix, runs = home / "prefix", home / "runs" / getpass.getuser()
    for folder in prefix, runs.parent:
        shutil.rmtree(folder, ignore_errors=True)
    (prefix / "bin").mkdir(parents=True)
    runs.mkdir(parents=True)
    (prefix / "bin" / "onlinetrace-run").symlink_to(jobs.RUN)
    shutil.copy(home / "always-on.so", prefix)
    shutil.copy(CONFIGS / "always-on.yaml", prefix)

    def srun(*words, **options):
        return slurm.run("srun", "--quiet", "-n", "2", *words, check=False, **options)

    return SimpleNamespace(home=home, slurm=slurm, prefix=prefix, runs=runs, srun=srun)


def test_each_mpi_step_of_an_unchanged_script_is_traced(site, tmp_path):
    steps = [
        f"srun --mpi=pmix {site.home}/openmpi 3; echo $?",
        "srun echo plain",
        f"PATH=$PATH:{site.home} srun --mpi=pmi2 sh -c 'mpich 0'",
        f"mpiexec.openmpi -n 2 --bind-to none --mca oob_tcp_if_include lo {site.home}/openmpi 0",
        f"mpiexec.mpich -n 2 {site.home}/mpich 0",
    ]
    (tmp_path / "job.sh").write_text("\n".join(["#!/bin/sh", *steps, ""]))
    options = ["--wait", "--parsable", "-n", "2", "--account=climate", "--output=out", "--error=err"]
    number = site.slurm.run("sbatch", *options, "job.sh", cwd=tmp_path).stdout.strip()
    assert (tmp_path / "out").read_text().split() == ["started", "3", "plain", "plain", *["started"] * 3]
    rows = ask("jobs", site.runs.parent)["jobs"]
    assert sorted(row["program"] for row in rows) == ["mpich", "mpich", "openmpi", "openmpi"]
    assert {
        (row["state"], row["ranks"], row["user"], row["account"], row["scheduler_id"]) for row in rows
    } == {("finished", 2, getpass.getuser(), "climate", number)}
    assert max(jobs.bytes_under(row["folder"]) for row in rows) < 100_000


def test_a_cancelled_job_leaves_as_little(site, tmp_path):
    with site.slurm.start(
        "srun", "-n", "2", "--mpi=pmix", site.home / "openmpi", "0", "forever", cwd=tmp_path
    ):
        try:
            folder = wait_for(lambda: next(site.runs.glob("*/report.json.gz"), None)).parent
        finally:
            site.slurm.run("scancel", "--partition=all")
    wait_for(lambda: not processes_in(tmp_path))
    assert [row["state"] for row in ask("jobs", site.runs)["jobs"]] == ["interrupted"]
    assert jobs.bytes_under(folder) < 100_000


def test_other_programs_run_as_ever(site, tmp_path):
    (tmp_path / "a.c").write_text("int main(void) { return 7; }")
    for name, flag in ("static", "-static"), ("sanitized", "-fsanitize=address"):
        jobs.run(["cc", flag, "-o", tmp_path / name, tmp_path / "a.c"])
    script = f'{tmp_path}/static; a=$?; {tmp_path}/sanitized; echo "$a $? $1"'
    result = site.srun("sh", "-c", script, "sh", "two  words", env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert (result.returncode, result.stdout, result.stderr) == (0, "7 7 two  words\n" * 2, "")
    assert list(site.runs.iterdir()) == []


def test_users_keep_their_own_choices(site, tmp_path):
    program = [site.home / "mpich", "0"]
    assert site.srun("--mpi=pmi2", *program, env={"ONLINETRACE_DISABLE": "1"}).stdout == "started\n"
    assert site.srun("--mpi=pmi2", jobs.RUN, "--output", tmp_path / "own", *program).stdout == "started\n"
    assert onlinetrace.open(tmp_path / "own").report["state"] == "finished"
    assert list(site.runs.iterdir()) == []
    preloads = site.srun("printenv", "LD_PRELOAD", env={"LD_PRELOAD": "libm.so.6"}).stdout.split()
    assert preloads == [f"libm.so.6:{site.prefix}/always-on.so"] * 2


def test_it_can_be_tried_on_one_step(site):
    """Both prologs then run, and the library is still preloaded once."""
    result = site.srun(f"--task-prolog={site.home}/task-prolog.sh", "printenv", "LD_PRELOAD")
    assert result.stdout.split() == [f"{site.prefix}/always-on.so"] * 2


def without_python(site):
    (site.prefix / "bin" / "onlinetrace-run").unlink()
    shutil.copy(jobs.RUN, site.prefix / "bin")
    (site.prefix / "bin" / "onlinetrace-agent").write_text("#!/absent/python\n")
    (site.prefix / "bin" / "onlinetrace-agent").chmod(0o755)


def without_a_folder(site):
    site.runs.rmdir()
    site.runs.touch()


BREAKAGES = {
    "no installation": lambda site: shutil.rmtree(site.prefix),
    "no launcher": lambda site: shutil.rmtree(site.prefix / "bin"),
    "no Python": without_python,
    "an empty library": lambda site: (site.prefix / "always-on.so").write_text(""),
    "wrong settings": lambda site: (site.prefix / "always-on.yaml").write_text("budget: [\n"),
    "no folder": without_a_folder,
}


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_a_broken_set_up_leaves_the_job_untraced(site, breakage):
    BREAKAGES[breakage](site)
    result = site.srun("--mpi=pmi2", site.home / "mpich", "3")
    assert (result.returncode, result.stdout) == (3, "started\n"), result.stderr
    assert list(site.runs.parent.rglob("report*")) == []
