"""A one-node Slurm with control groups, in a network namespace of its own."""

import contextlib
import os
import subprocess

from tests.launch.watch import wait_for
from tests.support.jobs import lacking, need, run, start

SETTINGS = """
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/cgroup
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
FirstJobId={first_job}
KillWait=30
ReturnToService=2
NodeName=localhost CPUs=8 RealMemory=8000
PartitionName=all Nodes=localhost Default=YES
"""
MEMORY = "TaskPlugin=task/cgroup\nSelectTypeParameters=CR_CPU_Memory\nDefMemPerNode=4000\n"
NETWORK = "ip link set lo up && ip address add 127.0.0.2/8 dev lo && echo up && read end"


class Slurm:
    def __init__(self, folder, namespace):
        self._prefix = [
            need("nsenter"),
            f"--net=/proc/{namespace}/ns/net",
            "env",
            f"SLURM_CONF={folder}/slurm.conf",
        ]

    def start(self, *command, **options):
        return start([*self._prefix, *command], **options)

    def run(self, *command, **options):
        return run([*self._prefix, *command], **options)


@contextlib.contextmanager
def cluster(folder, more_settings="", limits_memory=False):
    if os.geteuid() != 0:
        lacking("root, for Slurm")
    # Control groups are named after the job, and are shared with any other Slurm on this machine.
    (folder / "slurm.conf").write_text(
        SETTINGS.format(folder=folder, first_job=os.getpid() % 600_000 * 100 + 1)
        + more_settings
        + MEMORY * limits_memory
    )
    version = 2 if os.path.exists("/sys/fs/cgroup/cgroup.controllers") else 1
    (folder / "cgroup.conf").write_text(
        f"CgroupPlugin=cgroup/v{version}\n"
        + "ConstrainRAMSpace=yes\nConstrainSwapSpace=yes\n" * limits_memory
    )
    run([need("mungekey"), "--create", "--keyfile", folder / "munge.key"])
    files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed", "log")]
    with contextlib.ExitStack() as stack:
        holder = stack.enter_context(
            start([need("unshare"), "-n", "sh", "-c", NETWORK], stdin=subprocess.PIPE)
        )
        assert holder.stdout.readline() == "up\n"
        slurm = Slurm(folder, holder.pid)

        def daemon(name, *words):
            log = stack.enter_context((folder / f"{name}.out").open("w"))
            process = stack.enter_context(slurm.start(need(name), *words, stdout=log, stderr=log, cwd=folder))
            stack.callback(process.terminate)

        daemon("munged", "-F", "--force", f"--socket={folder}/munge.socket", *files)
        wait_for((folder / "munge.socket").exists)
        daemon("slurmctld", "-D")
        daemon("slurmd", "-D", "-N", "localhost")
        wait_for(lambda: slurm.run("sinfo", "-h", "-o", "%t", check=False).stdout.strip() == "idle")
        stack.callback(wait_for, lambda: not slurm.run("squeue", "-h").stdout)
        stack.callback(slurm.run, "scancel", "--partition=all")
        yield slurm
