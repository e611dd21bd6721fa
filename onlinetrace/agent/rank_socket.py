"""The host's socket. onlinetrace-run shakes hands at it, and then the recorder reports through it.

A message's first byte says what it is:

    L  onlinetrace-run asks for the go-ahead (handshake.py)
    T  a provisional recording is about to begin; its ticket, a socket that we are to keep, is attached
    H  recording has begun, `without MPI` or `provisional PROGRAM` if that follows; the rank's memory is attached
    W  a provisional recording is withdrawn, and the process may connect again to begin another
    S  the memory of its samples is attached
    U  the rank runs untraced, for the reason that follows
    F  it has entered MPI_Finalize  \\
    A  it is in MPI_Abort            >  and waits, for a bounded time, until we hang up
    E  a signal is about to end it  /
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
TICKET, WITHDRAWN, SIGNALLED = b"T", b"W", b"E"
WITHOUT_MPI, PROVISIONAL = b"without MPI", b"provisional "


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
    memory: int = -1  # the descriptor that comes with HELLO, SAMPLER or TICKET, for the reader to close

    @property
    def provisional_program(self) -> str | None:
        """Its name, if this is the hello of a provisional recording."""
        is_provisional = self.kind == HELLO and self.body.startswith(PROVISIONAL)
        return os.fsdecode(self.body.removeprefix(PROVISIONAL)) if is_provisional else None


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
        """All that a process has said comes before the first word of one that connected after it had ended."""
        ready = [fd for fd, _ in self._poll.poll(timeout)]
        for fd in ready:
            while fd in self._links and (message := self._receive(self._links[fd])):
                yield message
        if self._listener.fileno() in ready:
            self._admit()

    def follow(self, connection: socket.socket) -> RankLink:
        connection.setblocking(False)
        self.listen_to(link := RankLink(connection, peer_of(connection).pid))
        return link

    def listen_to(self, link: RankLink) -> None:
        self._links[link.socket.fileno()] = link
        self._poll.register(link.socket, select.EPOLLIN)

    def ignore(self, link: RankLink) -> None:
        """Its messages wait until we listen to it again."""
        if self._links.pop(link.socket.fileno(), None):
            self._poll.unregister(link.socket)

    def hang_up(self, link: RankLink) -> None:
        self.ignore(link)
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
        known = kind in (
            HANDSHAKE,
            HELLO,
            SAMPLER,
            UNTRACED,
            FINALIZE,
            ABORT,
            TICKET,
            WITHDRAWN,
            SIGNALLED,
            HUNG_UP,
        )
        if (
            not known
            or flags & (socket.MSG_TRUNC | socket.MSG_CTRUNC)
            or len(fds) != (kind in (HELLO, SAMPLER, TICKET))
        ):
            self.dropped += 1
            for fd in fds:
                os.close(fd)
            return None
        if kind == HUNG_UP:
            self.hang_up(link)
        return RankMessage(link, kind, data[1:], *fds)
