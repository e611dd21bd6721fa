"""Several hosts on one machine: each has its own network, name and clock, and nothing leads outside.

    with Hosts(4, tmp_path) as hosts:
        run([*hosts.mpirun(), RUN, "--output", out, app])

The namespaces have no names. Each is held by a process that ends with ours, so none can be left behind.
"""

import contextlib
import os
import subprocess
from pathlib import Path

import psutil

from tests.support.jobs import lacking, need

INTERFACE, SPARE = "eth0", "spare0"
_SWITCH_ADDRESS = "10.77.255.254"
_REMOTE_SHELL = """#!/bin/sh
while [ "${{1#-}}" != "$1" ]; do shift; done
host=$1; shift
case $host in
{cases}
esac
"""


def _processes(hosts, word):
    networks, found = {host.network for host in hosts}, []
    for pid in set(psutil.pids()) - {host.pid for host in hosts}:
        with contextlib.suppress(OSError, psutil.Error):
            if os.readlink(f"/proc/{pid}/ns/net") in networks:
                process = psutil.Process(pid)
                found += [process] * (word in " ".join(process.cmdline()))
    return found


class Host:
    """`skew` is how many seconds its monotonic clocks are ahead of the machine's."""

    def __init__(self, name, address, skew=0):
        self.name, self.address, self.skew = name, address, skew
        # The spaces that `enter` joins are held for as long as `cat` has its pipe.
        holding = f"hostname {name} && ip link set lo up && echo && exec cat"
        unshare = [need("unshare"), "--net", "--uts", "--time", f"--monotonic={skew}", "sh", "-c", holding]
        self._holder = subprocess.Popen(unshare, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if not self._holder.stdout.readline():
            self._holder.communicate()
            lacking("the right to make network and time namespaces")
        self.pid = self._holder.pid
        spaces = Path(f"/proc/{self.pid}/ns")
        self.network = os.readlink(spaces / "net")
        #: The start of a command line that runs on this host.
        self.enter = [
            need("nsenter"),
            f"--net={spaces}/net",
            f"--uts={spaces}/uts",
            f"--time={spaces}/time_for_children",
        ]

    def ip(self, *commands):
        subprocess.run([*self.enter, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)

    def processes(self, word=""):
        """The living processes on this host that have `word` in their command line."""
        return _processes([self], word)

    def close(self):
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                process.kill()
        self._holder.communicate()


class Hosts:
    """`count` hosts on a bridge, with clocks `skew` seconds apart and links of `rate` (as in "100mbit").

    Launchers run on `switch`, which holds the bridge. With `decoy`, a host's first interface leads nowhere.
    With `spare`, the hosts also share a network that MPI does not use, which `plug` can cut.
    """

    def __init__(self, count, folder, skew=3, rate=None, decoy=False, spare=False):
        need("ip")
        self.hosts = []
        self.switch = Host("switch", _SWITCH_ADDRESS)
        try:
            self.switch.ip(
                f"link add {INTERFACE} type bridge",
                f"addr add {_SWITCH_ADDRESS}/16 dev {INTERFACE}",
                f"link set {INTERFACE} up",
                f"link add {SPARE} up type bridge",
            )
            for number in range(count):
                self._add(number, skew, decoy, spare)
            if rate:
                self.limit(rate)
            self._remote_shell = Path(folder) / f"remote-shell-{self.switch.pid}"
            cases = (f'{host.address}) exec {" ".join(host.enter)} sh -c "$*" ;;' for host in self.hosts)
            self._remote_shell.write_text(_REMOTE_SHELL.format(cases="\n".join(cases)))
            self._remote_shell.chmod(0o755)
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def __getitem__(self, number):
        return self.hosts[number]

    def mpirun(self, ranks_per_host=1):
        """The start of a command line for Open MPI. Ranks fill the hosts in order."""
        settings = {
            "plm_rsh_agent": self._remote_shell,
            "plm_rsh_no_tree_spawn": 1,
            "routed": "direct",
            "pml": "ob1",
            "btl": "tcp,self",
            "btl_tcp_if_include": INTERFACE,
            "oob_tcp_if_include": INTERFACE,
            "mpi_yield_when_idle": 1,
            "rtc": "^hwloc",  # its daemons would map one file of the machine's topology at one address
        }
        return [
            *self.switch.enter,
            need("mpirun.openmpi"),
            *(word for name, value in settings.items() for word in ("--mca", name, str(value))),
            *("--bind-to", "none", "-n", str(ranks_per_host * len(self.hosts))),
            *("-H", ",".join(f"{host.address}:{ranks_per_host}" for host in self.hosts)),
        ]

    def mpiexec_mpich(self, ranks_per_host=1):
        """The same for MPICH. Its messages use shared memory: over TCP, 4.0 often hangs in MPI_Finalize."""
        return [
            *self.switch.enter,
            need("mpiexec.mpich"),
            *("-launcher", "ssh", "-launcher-exec", str(self._remote_shell), "-localhost", _SWITCH_ADDRESS),
            *("-genv", "UCX_TLS", "posix,self"),
            *("-hosts", ",".join(f"{host.address}:{ranks_per_host}" for host in self.hosts)),
            *("-n", str(ranks_per_host * len(self.hosts))),
        ]

    def limit(self, rate, burst="16kb", latency="200ms"):
        """Bound what each host can send, with a token bucket."""
        shaping = ["tbf", "rate", rate, "burst", burst, "latency", latency]
        for host in self.hosts:
            command = [need("tc"), "qdisc", "replace", "dev", INTERFACE, "root", *shaping]
            subprocess.run([*host.enter, *command], check=True)

    def plug(self, number, plugged):
        """Pull a host's cable out of the spare network, so that its packets vanish, or put it back."""
        self.switch.ip(f"link set {SPARE}-{number} {f'master {SPARE}' if plugged else 'nomaster'}")

    def processes(self, word=""):
        return _processes(self.hosts, word)

    def close(self):
        for host in [self.switch, *self.hosts]:
            host.close()

    def _add(self, number, skew, decoy, spare):
        suffix = f"{number // 250}.{number % 250 + 1}"
        # Rank 0's host is neither the earliest nor the latest.
        host = Host(f"node{number}", f"10.77.{suffix}", skew * (number ^ 1))
        self.hosts.append(host)
        if decoy:
            host.ip(
                "link add decoy type bridge", f"addr add 10.78.{suffix}/32 dev decoy", "link set decoy up"
            )
        for interface, address in [(INTERFACE, host.address)] + [(SPARE, f"10.79.{suffix}")] * spare:
            self.switch.ip(
                f"link add {interface}-{number} type veth peer name {interface} netns {host.pid}",
                f"link set {interface}-{number} master {interface} up",
            )
            host.ip(f"addr add {address}/16 dev {interface}", f"link set {interface} up")
