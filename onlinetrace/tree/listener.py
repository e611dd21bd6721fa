"""The sockets at which a node's children connect, closed to other users and to peers without the key."""

import contextlib
import resource
from collections.abc import Iterator
from typing import NamedTuple

import zmq
from zmq.utils import z85

from onlinetrace.tree import clock as clocks
from onlinetrace.tree import sockets
from onlinetrace.tree.protocol import Join, Message, ProtocolError, decode
from onlinetrace.tree.rendezvous import Ticket
from onlinetrace.tree.sockets import Socket

_LOCAL, _REMOTE = b"L", b"R"  # the first byte of a route, and the domain in ZeroMQ's authentication
_WATCHED = zmq.EVENT_DISCONNECTED | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL


class _Port(NamedTuple):
    router: Socket
    monitor: Socket


def is_local(route: bytes) -> bool:
    return route.startswith(_LOCAL)


class Listener:
    """Receives messages by route: one route is one connection."""

    def __init__(self) -> None:
        self.bytes_received = self.dropped = self.refused = 0
        self.arrived = 0  # when the latest message did, on this host's clock
        self._context: sockets.Context = zmq.Context()
        self._gate = self._context.socket(zmq.REP)
        self._gate.bind("inproc://zeromq.zap.01")
        self._ports: dict[bytes, _Port] = {}
        self._client_key = b""
        self._routes: dict[int, bytes] = {}  # by descriptor, which is all that a monitor names
        self._lost: list[bytes] = []

    def listen_locally(self, endpoint: str, heartbeats: bool) -> None:
        self._open(_LOCAL, heartbeats).bind(endpoint)

    def listen_remotely(self, ticket: Ticket) -> list[str]:
        """Open a TCP port, and return the endpoints that may lead to it."""
        # Every host connects to the front-end before it is sent on.
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with contextlib.suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self._client_key = z85.decode(ticket.public_key)
        router = self._open(_REMOTE, heartbeats=True)
        router.backlog = 4096
        return sockets.serve_remotely(router, ticket)

    def sources(self) -> list[Socket]:
        return [self._gate, *(source for port in self._ports.values() for source in port)]

    def receive(self, ready: set[Socket | int]) -> Iterator[tuple[bytes, Message | None]]:
        """What has arrived. None follows the last message of a child whose link has closed."""
        if self._gate in ready:
            self._authenticate()
        if any(port.monitor in ready for port in self._ports.values()):
            self._note_events()
        for domain, port in self._ports.items():
            if port.router in ready or self._lost:
                yield from self._read(domain, port.router)
        while self._lost:
            yield self._lost.pop(), None

    def send(self, route: bytes, data: bytes) -> bool:
        """False if the link is gone. A message for a child whose queue is full is dropped and counted."""
        router = self._ports[route[:1]].router
        try:
            router.send(route[1:], zmq.SNDMORE.value | zmq.DONTWAIT.value)
            router.send(data, zmq.DONTWAIT)
        except zmq.Again:
            self.dropped += 1
        except zmq.ZMQError as error:
            if error.errno != zmq.EHOSTUNREACH:
                raise
            return False
        return True

    def close(self) -> None:
        for port in self._ports.values():
            sockets.close(port.router, port.monitor, flush=True)
        self._gate.close(0)
        self._context.term()

    def _open(self, domain: bytes, heartbeats: bool) -> Socket:
        router = sockets.new_socket(self._context, zmq.ROUTER, heartbeats)
        router.router_mandatory = True
        router.zap_domain = domain
        self._ports[domain] = _Port(router, sockets.monitor(router, _WATCHED))
        return router

    def _read(self, domain: bytes, router: Socket) -> Iterator[tuple[bytes, Message]]:
        for sender, *parts in sockets.waiting(router):
            self.arrived = clocks.now()
            self.bytes_received += sum(map(len, parts))
            try:
                if len(parts) != 1:
                    raise ProtocolError("a message has one frame")
                message = decode(parts[0].buffer)
            except ProtocolError:
                self.dropped += 1
                continue
            route = domain + sender.bytes
            if isinstance(message, Join):
                self._note_events()  # its descriptor may be that of a link which has just closed
                self._routes[parts[0].get(zmq.SRCFD)] = route
            yield route, message

    def _note_events(self) -> None:
        for port in self._ports.values():
            for event, descriptor in sockets.events(port.monitor):
                if event != zmq.EVENT_DISCONNECTED:
                    self.refused += 1
                elif descriptor in self._routes:
                    self._lost.append(self._routes.pop(descriptor))

    def _authenticate(self) -> None:
        """Answer ZeroMQ's authentication protocol (ZAP, its RFC 27)."""
        for frames in sockets.waiting(self._gate):
            version, number, domain, address, _, _, *credentials = (frame.bytes for frame in frames)
            has_key = credentials == [self._client_key]
            allowed = sockets.is_own_user(address.decode()) if domain == _LOCAL else has_key
            self.refused += not allowed
            self._gate.send_multipart([version, number, b"200" if allowed else b"400", b"", b"", b""])
