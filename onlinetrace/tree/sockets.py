"""ZeroMQ sockets with its unsafe defaults replaced, and the addresses that they listen at."""

import contextlib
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


def new_ticket(fan_out: int, interface: str | None) -> Ticket:
    """With a new key pair, and no endpoints yet."""
    public, secret = zmq.curve_keypair()
    return Ticket([], public.decode(), secret.decode(), fan_out, interface)


def connect_remotely(link: Socket, endpoint: str, ticket: Ticket) -> None:
    """Over TCP, encrypted with CURVE. Both ends use the job's one key pair."""
    link.ipv6 = "[" in endpoint
    link.curve_publickey = link.curve_serverkey = ticket.public_key.encode()
    link.curve_secretkey = ticket.secret_key.encode()
    link.connect(endpoint)


def is_own_user(peer_address: str) -> bool:
    """ZeroMQ ends the address of a Unix peer with ``:uid:gid:pid``, as the kernel gives them."""
    return peer_address.split(":")[-3:-2] == [str(os.geteuid())]


def addresses(interface: str | None) -> list[str]:
    """Where other hosts may reach this one, as written in an endpoint. IPv4 comes first.

    An address with a label, such as ib0:0, goes by that name and by its device's.
    """
    import psutil  # jobs on one host never need it

    down = {device for device, state in psutil.net_if_stats().items() if not state.isup}
    usable = [
        ipaddress.ip_address(entry.address)
        for name, entries in psutil.net_if_addrs().items()
        for device in [name.partition(":")[0]]
        if (interface in (name, device) if interface else device not in down)
        for entry in entries
        if entry.family in (socket.AF_INET, socket.AF_INET6) and "%" not in entry.address
    ]
    usable = [address for address in usable if not address.is_loopback] or usable
    return [str(a) for a in usable if a.version == 4] + [f"[{a}]" for a in usable if a.version == 6]


def serve_remotely(link: Socket, ticket: Ticket) -> list[str]:
    """Open a TCP port on the ticket's interface, or on all, and return the endpoints that may lead to it."""

    def bind(address: str, ipv6: bool) -> str:
        link.ipv6 = ipv6
        link.bind(f"tcp://{address}:0")
        return link.getsockopt_string(zmq.LAST_ENDPOINT).rpartition(":")[2]

    link.curve_publickey, link.curve_secretkey = ticket.public_key.encode(), ticket.secret_key.encode()
    link.curve_server = True
    host_addresses, endpoints = addresses(ticket.interface), []
    if ticket.interface:
        for address in host_addresses:
            with contextlib.suppress(zmq.ZMQError):  # an IPv6 address is listed before it can be used
                endpoints.append(f"tcp://{address}:{bind(address, '[' in address)}")
    elif host_addresses:
        port = bind("*", "[" in host_addresses[-1])  # which takes IPv4 too
        endpoints = [f"tcp://{address}:{port}" for address in host_addresses]
    if not endpoints:
        raise OSError(f"the network interface {ticket.interface or 'of this host'} has no address")
    return endpoints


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


def monitor(link: Socket, kinds: int) -> Socket:
    """A reader of the link's events. Its queue has no limit, since a full one blocks ZeroMQ's thread."""
    endpoint = f"inproc://monitor-{link.underlying}"
    link.monitor(endpoint, kinds)
    reader: Socket = link.context.socket(zmq.PAIR)
    reader.rcvhwm = 0
    reader.connect(endpoint)
    return reader


def events(reader: Socket) -> Iterator[tuple[int, int]]:
    """What a socket's monitor has seen: the kind of event, and for a lost link its descriptor."""
    for frames in waiting(reader):
        yield struct.unpack("=HI", frames[0].bytes)


def close(link: Socket, reader: Socket, flush: bool) -> None:
    # ZeroMQ's thread would block for ever on an event that has no reader.
    link.disable_monitor()
    reader.close(0)
    link.close(FLUSH_MS if flush else 0)
