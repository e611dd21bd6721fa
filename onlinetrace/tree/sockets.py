"""ZeroMQ sockets with its unsafe defaults replaced, and the addresses that they listen at."""

import hashlib
import ipaddress
import math
import os
import socket
import struct
from collections.abc import Iterable, Iterator

import zmq

from onlinetrace.tree.protocol import MAX_BYTES
from onlinetrace.tree.rendezvous import Ticket

Socket = zmq.Socket[bytes]
Context = zmq.Context[Socket]

# ZeroMQ's own thread sends and answers heartbeats. So a busy peer keeps its link, while one that
# is stopped or cut off loses it within the sum of these.
HEARTBEAT_MS = 2000
HEARTBEAT_TIMEOUT_MS = 3000
FLUSH_MS = 250
_LONGEST_POLL = 3600.0


def local_endpoint(name: str) -> str:
    """An abstract Unix socket, which leaves no file behind."""
    digest = hashlib.sha256(f"{os.geteuid()} {name}".encode(errors="surrogateescape")).hexdigest()
    return f"ipc://@onlinetrace-tree-{digest[:32]}"


def new_socket(context: Context, kind: int, heartbeats: bool) -> Socket:
    made = context.socket(kind)
    made.linger = 0
    made.sndhwm = made.rcvhwm = 256
    # ZeroMQ cuts the link past its limit without saying why. Up to there, we drop and count.
    made.maxmsgsize = 4 * MAX_BYTES
    if heartbeats:
        made.heartbeat_ivl = HEARTBEAT_MS
        made.heartbeat_timeout = HEARTBEAT_TIMEOUT_MS
    return made


def secure(link: Socket, ticket: Ticket, server: bool) -> None:
    """Turn on CURVE. Both ends use the job's one key pair."""
    link.curve_publickey = ticket.public_key.encode()
    link.curve_secretkey = ticket.secret_key.encode()
    if server:
        link.curve_server = True
    else:
        link.curve_serverkey = ticket.public_key.encode()


def is_own_user(peer_address: str) -> bool:
    """ZeroMQ ends the address of a Unix peer with ``:uid:gid:pid``, as the kernel gives them."""
    return peer_address.split(":")[-3:-2] == [str(os.geteuid())]


def addresses(interface: str | None) -> list[str]:
    """Where other hosts may reach this one, as written in an endpoint. IPv6 is used if there is no IPv4."""
    import psutil  # jobs on one host never need it

    states = psutil.net_if_stats()
    found = [
        ipaddress.ip_address(entry.address)
        for name, entries in psutil.net_if_addrs().items()
        if name == interface or (interface is None and name in states and states[name].isup)
        for entry in entries
        if entry.family in (socket.AF_INET, socket.AF_INET6) and "%" not in entry.address
    ]
    found = [address for address in found if not address.is_loopback] or found
    return [str(a) for a in found if a.version == 4] or [f"[{a}]" for a in found]


def poll(sources: Iterable[Socket | int], timeout: float) -> set[Socket | int]:
    """Those of the sockets and descriptors that can be read or have hung up."""
    milliseconds = math.ceil(1000 * min(max(timeout, 0.0), _LONGEST_POLL))
    return {source for source, _ in zmq.zmq_poll([(s, zmq.POLLIN) for s in sources], milliseconds)}


def waiting(source: Socket) -> Iterator[list[zmq.Frame]]:
    """The messages that have arrived."""
    while not source.closed and source.get(zmq.EVENTS) & zmq.POLLIN.value:  # type: ignore[operator]
        frames = [source.recv(copy=False)]
        while frames[-1].more:
            frames.append(source.recv(copy=False))
        yield frames


def events(monitor: Socket) -> Iterator[tuple[int, int]]:
    """What a socket's monitor has seen: the kind of event, and for a lost link its descriptor."""
    for frames in waiting(monitor):
        yield struct.unpack("=HI", frames[0].bytes)


def close(link: Socket, monitor: Socket, flush: bool) -> None:
    # ZeroMQ's thread would block for ever on an event that has no reader.
    link.disable_monitor()
    monitor.close(0)
    link.close(FLUSH_MS if flush else 0)
