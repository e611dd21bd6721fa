"""The cores that a job was given, from a made-up /proc and /sys, and the threads that keep them busy."""

from functools import partial

import pytest

from onlinetrace.online.cores import leaf
from onlinetrace.online.cores.given import Given, given
from onlinetrace.online.cores.root import CoresFeature
from onlinetrace.sources.live import rank as live_rank
from tests.online.watching import SECOND, Watch
from tests.support import jobs
from tests.support.running import trace

LAUNCHER, SCRIPT, RANK = 20, 30, 40
VERSION_1 = {
    "proc/self/cgroup": "4:memory:/elsewhere\n3:cpuset:/job\n2:cpu,cpuacct:/job\n1:name=systemd:/\n0::/",
    "proc/self/mountinfo": "37 36 0:33 / /sys/fs/cgroup/cpu,cpuacct rw shared:9 - cgroup cgroup rw,cpu,cpuacct\n"
    "39 36 0:35 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
    "40 36 0:36 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory",
    "sys/fs/cgroup/cpuset/job/cpuset.effective_cpus": "0-15",
    "sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us": "-1",
    "sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us": "100000",
}
# A container without a namespace for control groups: its own group is what is mounted.
CONTAINER = {
    "proc/self/cgroup": "2:cpu:/docker/abc",
    "proc/self/mountinfo": "37 36 0:33 /docker/abc /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu",
    "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "50000",
    "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000",
}


def process(pid, parent, cpus, environment):
    return {
        f"proc/{pid}/status": f"Name:\tp\nPPid:\t{parent}\nCpus_allowed:\tff\nCpus_allowed_list:\t{cpus}",
        f"proc/{pid}/environ": f"HOME=/\0{environment}\0",
    }


@pytest.fixture
def machine(tmp_path):
    """It has 16 CPUs and control groups of version 2. A launcher on 12 CPUs has bound a rank's script to one."""

    def make(files):
        files = {
            "sys/devices/system/cpu/online": "0-15",
            "proc/self/cgroup": "0::/job/step/task",
            "proc/self/mountinfo": "22 1 8:1 / / rw - ext4 /dev/sda rw\n"
            "30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate",
            "sys/fs/cgroup/cpuset.cpus.effective": "0-15",
            "sys/fs/cgroup/job/step/cpu.max": "max 100000",
            **process(10, 1, "0-15", "SHELL=sh"),
            **process(LAUNCHER, 10, "0-11", "SHELL=sh"),
            **process(SCRIPT, LAUNCHER, "3", "OMPI_COMM_WORLD_RANK=0"),
            **process(RANK, SCRIPT, "3", "OMPI_COMM_WORLD_RANK=0"),
        } | files
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return tmp_path

    return make


CASES = {
    "the launcher's": ({}, {}, (12, False)),
    "a rank that is bound beyond it": (process(RANK, SCRIPT, "14", "PMI_RANK=0"), {}, (13, False)),
    "CPUs that are not online": (process(LAUNCHER, 10, "0-255", ""), {}, (16, False)),
    "a rank that has gone": ({f"proc/{RANK}/status": ""}, {}, (16, False)),
    "slurm": ({}, {"SLURM_CPUS_ON_NODE": "6"}, (6, True)),
    "slurm, with a whole host": ({}, {"SLURM_CPUS_ON_NODE": "16"}, (16, True)),
    "nonsense from slurm": ({}, {"SLURM_CPUS_ON_NODE": "many"}, (12, False)),
    "lsf": ({}, {"LSB_MCPU_HOSTS": "node0 8 node01 2 node1.site 5 "}, (8, True)),
    "lsf, of other hosts": ({}, {"LSB_MCPU_HOSTS": "node7 8"}, (12, False)),
    "a cpuset above our group": ({"sys/fs/cgroup/job/cpuset.cpus.effective": "0-1,8-9"}, {}, (4, True)),
    "a quota": ({"sys/fs/cgroup/job/step/cpu.max": "250000 100000"}, {}, (2.5, True)),
    "a quota beyond the machine": ({"sys/fs/cgroup/job/cpu.max": "6400000 100000"}, {}, (12, False)),
    "another group's quota": ({"sys/fs/cgroup/other/cpu.max": "100000 100000"}, {}, (12, False)),
    "the least of all": (
        {"sys/fs/cgroup/job/cpu.max": "300000 100000", "sys/fs/cgroup/job/step/cpuset.cpus.effective": "0-3"},
        {"SLURM_CPUS_ON_NODE": "6"},
        (3, True),
    ),
    "version 1, without limits": (VERSION_1, {}, (12, False)),
    "version 1, a cpuset": (
        VERSION_1 | {"sys/fs/cgroup/cpuset/job/cpuset.effective_cpus": "2-6"},
        {},
        (5, True),
    ),
    "version 1, a quota": (
        VERSION_1 | {"sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us": "150000"},
        {},
        (1.5, True),
    ),
    "a container": (CONTAINER, {}, (0.5, True)),
}


@pytest.mark.parametrize(("files", "environment", "truth"), CASES.values(), ids=CASES)
def test_the_cpus_that_a_host_gives(machine, files, environment, truth):
    assert given("node0.site", [RANK], environment, machine(files)) == Given(*truth)


@pytest.fixture
def job(machine, monkeypatch):
    """Two hosts with two ranks each. The ranks began at time 0, and it is 1 s."""
    monkeypatch.setattr(leaf, "given", partial(given, root=machine({})))
    for name in "SLURM_CPUS_ON_NODE", "LSB_MCPU_HOSTS":
        monkeypatch.delenv(name, raising=False)
    with Watch(CoresFeature, hosts=2, ranks_per_host=2, pids=dict.fromkeys(range(4), RANK)) as watch:
        yield watch


@pytest.mark.parametrize(("hosts", "truth"), [("node0 4 node1 6", (10, True)), ("node0 4", (16, False))])
def test_cores_are_summed_over_hosts_and_reserved_only_if_all_are(job, monkeypatch, hosts, truth):
    monkeypatch.setenv("LSB_MCPU_HOSTS", hosts)
    cores = job.window(1).report.cores
    assert (cores.given, cores.reserved, cores.threads) == (*truth, 4)


def test_busy_threads_are_the_teams_and_the_others_that_work(job, monkeypatch):
    threads = {RANK: ("main", 10), 41: ("team", 10), 42: ("pool", 3), 43: ("pool", 2), 44: ("helper", 0.5)}
    monkeypatch.setattr(live_rank, "thread_times", lambda pid: threads)
    job.ranks[0].header["team_size"] = 8
    job.ranks[1].header["other_cpu"] = SECOND // 2
    job.ranks[2].header["team_size"], job.ranks[2].header["team_threads"][0] = 2, 41
    job.ranks[2].header["other_cpu"] = 5.5 * SECOND
    assert job.window(9).report.cores.threads == 8 + 1 + (2 + 2) + 1
    threads.clear()
    job.ranks[3].header["other_cpu"] = 3 * 20 * SECOND  # by three threads, which have ended
    assert job.window(10).report.cores.threads == 8 + 1 + (2 + 2) + (1 + 3)


def test_threads_are_seldom_listed_and_only_if_some_are_busy(job, monkeypatch):
    listings = []
    monkeypatch.setattr(live_rank, "thread_times", lambda pid: listings.append(pid) or {})
    job.ranks[0].header["other_cpu"] = 50 * SECOND
    for _ in range(100):
        job.window(1)
    assert len(listings) == 7


def test_used_cores_are_the_cpu_time_between_each_ranks_start_and_end(job, monkeypatch):
    monkeypatch.setattr(leaf, "cpu_seconds", lambda pid: 6)
    for rank in job.ranks.values():
        rank.header["init_cpu"] = SECOND
    job.ranks[0].header["end_cpu"] = 3 * SECOND
    job.end(0, "finalized")
    assert job.window(9).report.cores.used == pytest.approx((2 + 3 * 5) / 10)
    monkeypatch.setattr(leaf, "cpu_seconds", lambda pid: 0)  # the processes have gone
    for rank in 1, 2, 3:
        job.ranks[rank].header["end_cpu"] = 11 * SECOND
        job.end(rank, "finalized")
    assert job.window(10).report.cores.used == pytest.approx((2 + 3 * 10) / 20)


def test_used_cores_are_not_known_once_a_rank_has_died(job, monkeypatch):
    monkeypatch.setattr(leaf, "cpu_seconds", lambda pid: 6)
    for rank in job.ranks.values():
        rank.header["init_cpu"] = SECOND
    job.end(3, "died")
    cores = job.window(9).report.cores
    assert (cores.used, cores.given) == (None, 24)


@pytest.mark.alone
def test_a_real_job_has_its_schedulers_cores_its_threads_and_their_cpu_time(tmp_path):
    program = jobs.build(jobs.ROOT / "tests/online/busy_threads.c", tmp_path, "-fopenmp", "-pthread")
    traced = trace(tmp_path, program, env={"SLURM_CPUS_ON_NODE": "1"})
    cores, cpu_time = traced.report["cores"], sum(map(float, traced.printed.split()))
    assert (cores["given"], cores["reserved"], cores["threads"]) == (1, True, 2 * 3)
    assert cores["used"] * traced.report["elapsed"] == pytest.approx(cpu_time, rel=0.05)
