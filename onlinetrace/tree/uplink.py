"""The side of a node that faces its parent: finds it, measures its clock, and moves without a gap."""

import contextlib
import logging
import math
import time

import zmq

from onlinetrace.model import rank_sets
from onlinetrace.tree import clock as clocks
from onlinetrace.tree import sockets
from onlinetrace.tree.layout import PATIENCE
from onlinetrace.tree.protocol import (
    Join,
    Leave,
    Message,
    Ping,
    Pong,
    ProtocolError,
    Reply,
    Welcome,
    decode,
    encode,
)
from onlinetrace.tree.rendezvous import Ticket
from onlinetrace.tree.sockets import Socket

_FIRST_PINGS, _PINGS = 12, 6  # in a round
_FIRST_GAP, _LONGEST_GAP = 0.125, 4.0  # seconds between rounds
_FAREWELL = 2.0  # seconds for which a former parent's last questions are still taken

log = logging.getLogger(__name__)


class Link:
    """One connection to a parent, or to a node that may become it."""

    def __init__(self, context: sockets.Context, endpoint: str, ticket: Ticket | None) -> None:
        """Without a ticket, the endpoint is the front-end's on this host, which shares our clock."""
        self.endpoint = endpoint
        self.to_own_root = ticket is None
        self.local = endpoint.startswith("ipc:")
        self.pings_left = 0
        self.socket = sockets.new_socket(context, zmq.DEALER, heartbeats=not self.to_own_root)
        self.monitor = self.socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)
        try:
            if ticket and not self.local:
                self.socket.reconnect_ivl_max = 2000
                sockets.connect_remotely(self.socket, endpoint, ticket)
            else:
                self.socket.reconnect_ivl = 20
                self.socket.connect(endpoint)
        except zmq.ZMQError:
            self.close(flush=False)
            raise

    def send(self, message: Message) -> None:
        if not self.socket.closed:
            with contextlib.suppress(zmq.Again):  # the parent has long stopped reading
                self.socket.send(encode(message), zmq.DONTWAIT)

    def close(self, flush: bool) -> None:
        sockets.close(self.socket, self.monitor, flush)


class Uplink:
    def __init__(self, join: Join, clock: clocks.Clock) -> None:
        self.parent: Link | None = None
        self.candidates: list[Link] = []
        self._join = join
        self._clock = clock
        self._context: sockets.Context = zmq.Context()
        self._former: dict[Link, float] = {}  # and when to close them
        self._give_up_at = self._next_round = math.inf
        self._gap = _FIRST_GAP
        self._dropped = 0

    def approach(self, endpoints: list[str], ticket: Ticket | None, own_root: str | None = None) -> None:
        """Try all the endpoints at once. The first to answer is on a network that works."""
        self._drop_candidates()
        self._give_up_at = time.monotonic() + PATIENCE
        if own_root:
            self.candidates.append(link := Link(self._context, own_root, None))
            link.send(self._join)
        for endpoint in endpoints:
            try:
                self.candidates.append(link := Link(self._context, endpoint, ticket))
            except zmq.ZMQError as error:
                log.warning("cannot connect to %s: %s", endpoint, error)
                continue
            self._start_round(link, 1 if self._clock.measured else _FIRST_PINGS)

    def sources(self) -> list[Socket]:
        return [source for link in self._links() for source in (link.socket, link.monitor)]

    def due(self) -> float:
        """When `serve` must next be called, if no message comes."""
        return min([self._give_up_at, self._next_round, *self._former.values()])

    def serve(self, ready: set[Socket | int]) -> list[tuple[Link, Message | None]]:
        """What parents have sent. None says that the parent is lost."""
        received: list[tuple[Link, Message | None]] = []
        now = time.monotonic()
        for link in self._links():
            if link.socket in ready or link.monitor in ready:
                received += [(link, message) for message in self._read(link)]
            if link.monitor in ready and not link.socket.closed:
                if link is self.parent:
                    received.append((link, None))
                self._forget(link)
            elif link.socket not in ready and self._former.get(link, math.inf) <= now:
                self._forget(link, flush=True)
        if self._give_up_at <= now:
            self._drop_candidates()
        if self.parent and self._next_round <= now:
            self._gap = min(2 * self._gap, _LONGEST_GAP)
            self._next_round = now + self._gap
            self._start_round(self.parent, _PINGS)
        return received

    def reply(self, link: Link, reply: Reply) -> None:
        """Answer over the link that asked. A value that cannot be sent is dropped and counted."""
        error = max(reply.clock_error, self._clock.error)
        reply = reply._replace(clock_error=error, dropped=reply.dropped + self._dropped)
        self._dropped = 0
        try:
            link.send(reply)
        except ProtocolError as problem:
            log.error("a reply was dropped: %s", problem)
            nothing = reply._replace(value=None, hosts=0, complete=False, ranks=rank_sets.NOBODY)
            link.send(nothing._replace(dropped=reply.dropped + 1))

    def close(self) -> None:
        self._drop_candidates()
        for link in self._links():
            self._forget(link, flush=True)
        self._context.term()

    def _links(self) -> list[Link]:
        return [*self._former, *([self.parent] if self.parent else []), *self.candidates]

    def _read(self, link: Link) -> list[Message]:
        messages: list[Message] = []
        for frames in sockets.waiting(link.socket):
            arrived = clocks.now()
            try:
                message = decode(frames[0].buffer)
            except ProtocolError:
                self._dropped += 1
                continue
            if link in self.candidates and not self._is_trusted(link, frames[0]):
                self._forget(link)
            elif isinstance(message, Pong):
                self._clock.observe(message, arrived)
                self._continue_round(link)
            elif link not in self.candidates:
                messages.append(message)
            elif isinstance(message, Welcome):
                self._adopt(link)
                messages.append(message)
            else:
                self._forget(link)
        return messages

    @staticmethod
    def _is_trusted(link: Link, frame: zmq.Frame) -> bool:
        """Any user of the host could have taken an abstract socket's name."""
        return not link.local or sockets.is_own_user(str(frame.get("Peer-Address")))

    def _start_round(self, link: Link, pings: int) -> None:
        link.pings_left = pings
        link.send(Ping(clocks.now()))

    def _continue_round(self, link: Link) -> None:
        if link in self.candidates:
            self._drop_candidates(keep=link)
        link.pings_left -= 1
        if link.pings_left > 0:
            link.send(Ping(clocks.now()))
        elif link.pings_left == 0:
            self._clock.end_round()
            if link in self.candidates:
                link.send(self._join)

    def _adopt(self, link: Link) -> None:
        now = time.monotonic()
        if self.parent:
            self.parent.send(Leave())
            self._former[self.parent] = now + _FAREWELL
        self.parent = link
        self.candidates.remove(link)
        self._drop_candidates()
        self._gap = _FIRST_GAP
        self._next_round = math.inf if link.to_own_root else now + self._gap

    def _drop_candidates(self, keep: Link | None = None) -> None:
        for link in [link for link in self.candidates if link is not keep]:
            self._forget(link)
        if keep is None:
            self._give_up_at = math.inf

    def _forget(self, link: Link, flush: bool = False) -> None:
        link.close(flush)
        self._former.pop(link, None)
        if link in self.candidates:
            self.candidates.remove(link)
        if link is self.parent:
            self.parent = None
            self._next_round = math.inf
