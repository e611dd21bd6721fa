"""Makes one job of ranks whose launcher we do not know. Each has started an agent, as if it were alone.

MPI has told each its rank and the job's size. The first agent on a host takes the others' ranks over, and they exit.
No message goes through MPI, since a rank that runs without us would never answer it.
"""

import contextlib
import hashlib
import os
import socket
import time

from msgspec.structs import replace

from onlinetrace.agent.process import Heartbeat
from onlinetrace.agent.rank_socket import HELLO, RankMessage, RankSocket, peer_of
from onlinetrace.job import Job

# Seconds for the host's other agents, which all hear from their ranks as MPI_Init returns. One that comes later
# serves its rank itself, as if on another host.
PATIENCE = 3.0
_TAKEN = b"T"


def gather(
    job: Job, hello: RankMessage, launched_pid: int, rank_socket: RankSocket, heartbeat: Heartbeat
) -> tuple[Job, list[RankMessage]] | None:
    """The job and the hellos of the host's other ranks; or None if another agent has taken this rank.

    Without the launcher's id, a job is known by what it runs and where, and on one host also by its ranks' parent.
    """
    key = _key(job.size, job.command, job.cwd, job.config.output, job.scheduler_id)
    host_key = _key(key, socket.gethostname(), _parent(launched_pid))
    name = f"\0onlinetrace-{os.geteuid()}-{host_key}-gathering"
    others: list[RankMessage] = []
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        try:
            listener.bind(name)
        except OSError:
            if _hand_over(name, hello):
                return None
        else:
            listener.listen(socket.SOMAXCONN)
            deadline = time.monotonic() + PATIENCE
            while len(others) + 1 < job.size and (left := deadline - time.monotonic()) > 0:
                heartbeat.beat()
                listener.settimeout(min(left, 1))
                with contextlib.suppress(OSError, ValueError):
                    others.append(_take_over(listener, rank_socket))
    is_whole = len(others) + 1 == job.size
    return replace(job, key=host_key if is_whole else key, one_host=is_whole), others


def _key(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def _parent(pid: int) -> int | None:
    import psutil  # most jobs never come here

    with contextlib.suppress(psutil.Error):
        return psutil.Process(pid).ppid()
    return None


def _hand_over(name: str, hello: RankMessage) -> bool:
    """The first agent may have bound the name, and not be listening yet."""
    deadline = time.monotonic() + 1
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as first, contextlib.suppress(OSError):
        first.settimeout(2 * PATIENCE)
        while first.connect_ex(name) and time.monotonic() < deadline:
            time.sleep(0.01)
        if peer_of(first).uid == os.geteuid():
            socket.send_fds(first, [HELLO], [hello.link.socket.fileno(), hello.memory])
            return first.recv(1) == _TAKEN
    return False


def _take_over(listener: socket.socket, rank_socket: RankSocket) -> RankMessage:
    with listener.accept()[0] as other:
        if peer_of(other).uid != os.geteuid():
            raise PermissionError("it is another user's")
        other.settimeout(1)
        _, (connection, memory), _, _ = socket.recv_fds(other, 1, 2)
        other.send(_TAKEN)
    return RankMessage(rank_socket.follow(socket.socket(fileno=connection)), HELLO, memory=memory)
