"""The host's socket. onlinetrace-run shakes hands at it, and then the recorder reports through it.

A message's first byte says what it is:

    L  onlinetrace-run asks for the go-ahead (handshake.py)
    H  recording has begun, `without MPI` if that follows; the rank's memory is attached
    S  its perf event for samples is attached
    U  the rank runs untraced, for the reason that follows
    F  it has entered MPI_Finalize  \\  and waits, for a bounded time,
    A  it is in MPI_Abort           /  until we hang up
"""

import contextlib
import os
import select
import socket
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

MESSAGE_BYTES = 65536  # as in launcher/run/run.h
HANDSHAKE, HELLO, SAMPLER, UNTRACED, FINALIZE, ABORT, HUNG_UP = b"L", b"H", b"S", b"U", b"F", b"A", b""
WITHOUT_MPI = b"without MPI"


class Peer(NamedTuple):
    pid: int
    uid: int


def peer_of(connection: socket.socket) -> Peer:
    return Peer(*struct.unpack("iI4x", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)))


@dataclass(eq=False)
class RankLink:
    socket: socket.socket
    pid: int

    def send(self, data: bytes) -> bool:
        try:
            return self.socket.send(data) > 0
        except OSError:
            return False


class RankMessage(NamedTuple):
    link: RankLink
    kind: bytes
    body: bytes = b""
    memory: int = -1  # the descriptor that comes with HELLO or SAMPLER, for the reader to close


class RankSocket:
    """Lets in only this user, and only well-formed messages."""

    def __init__(self, listener: socket.socket) -> None:
        listener.setblocking(False)
        self.name: str = listener.getsockname()[1:].decode()
        self.refused = 0
        self.dropped = 0
        self._listener = listener
        self._links: dict[int, RankLink] = {}
        self._poll = select.epoll()
        self._poll.register(listener, select.EPOLLIN)

    def fileno(self) -> int:
        """Readable when `read` has something to do."""
        return self._poll.fileno()

    def read(self, timeout: float = 0) -> Iterator[RankMessage]:
        for fd, _ in self._poll.poll(timeout):
            if fd == self._listener.fileno():
                self._admit()
            elif fd in self._links and (message := self._receive(self._links[fd])):
                yield message

    def follow(self, connection: socket.socket) -> RankLink:
        connection.setblocking(False)
        link = self._links[connection.fileno()] = RankLink(connection, peer_of(connection).pid)
        self._poll.register(connection, select.EPOLLIN)
        return link

    def hang_up(self, link: RankLink) -> None:
        if self._links.pop(link.socket.fileno(), None):
            self._poll.unregister(link.socket)
        link.socket.close()

    def close(self) -> None:
        """The name goes first, so that a released rank's next program starts an agent of its own."""
        self._listener.close()
        for link in list(self._links.values()):
            self.hang_up(link)

    def _admit(self) -> None:
        with contextlib.suppress(BlockingIOError, ConnectionError):
            peer, _ = self._listener.accept()
            if peer_of(peer).uid == os.geteuid():
                self.follow(peer)
            else:
                self.refused += 1
                peer.close()

    def _receive(self, link: RankLink) -> RankMessage | None:
        try:
            data, fds, flags, _ = socket.recv_fds(link.socket, MESSAGE_BYTES, 1)
        except BlockingIOError:
            return None
        except OSError:
            data, fds, flags = HUNG_UP, [], 0
        kind = data[:1]
        known = kind in (HANDSHAKE, HELLO, SAMPLER, UNTRACED, FINALIZE, ABORT, HUNG_UP)
        if (
            not known
            or flags & (socket.MSG_TRUNC | socket.MSG_CTRUNC)
            or len(fds) != (kind in (HELLO, SAMPLER))
        ):
            self.dropped += 1
            for fd in fds:
                os.close(fd)
            return None
        if kind == HUNG_UP:
            self.hang_up(link)
        return RankMessage(link, kind, data[1:], *fds)
