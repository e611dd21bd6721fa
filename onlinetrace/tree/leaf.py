"""An agent's end of the tree."""

import logging
import math
import secrets
import socket
import subprocess
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from onlinetrace import notify
from onlinetrace.job import Job
from onlinetrace.model import rank_sets
from onlinetrace.tree import relay, rendezvous, sockets
from onlinetrace.tree.clock import Clock
from onlinetrace.tree.errors import Outbox
from onlinetrace.tree.protocol import Ask, Bye, Join, Message, Move, Nudge, Promote, Reply, Welcome
from onlinetrace.tree.uplink import Link, Uplink

# Seconds between looks at the rendezvous file. They grow, to spare the shared file system.
_FIRST_LOOK, _SLOWEST_LOOK = 0.02, 1.0

log = logging.getLogger(__name__)


class Request(NamedTuple):
    step: str
    params: Any
    number: int
    link: Link


class Leaf:
    """Never waits for a peer. `has_root` may be False on a host where rank 0 is yet to start."""

    def __init__(self, job: Job, has_root: bool) -> None:
        self._job = job
        self._remote = not (has_root or job.one_host)
        self._host = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self._clock = Clock()
        self._outbox = Outbox("agent")
        self._uplink = Uplink(Join(self._host, []), self._clock)
        self._ticket: rendezvous.Ticket | None = None
        self._relay: subprocess.Popen[bytes] | None = None
        self._relay_endpoint = ""
        self._heard_at = self._next_look = time.monotonic()
        self._look_gap = _FIRST_LOOK
        self._answered = 0
        self._cpu = time.process_time_ns()
        self._has_news = self._over = self._warned = False
        self._seek()

    def poll(self, fds: Sequence[int], timeout: float | None) -> tuple[list[int], list[Request]]:
        """Wait until a descriptor is ready, the front-end is heard, or the time is up."""
        now = time.monotonic()
        end = math.inf if timeout is None else now + timeout
        while True:
            wake = min(end, self._uplink.due(), self._next_look if self._seeking else math.inf)
            ready = sockets.poll([*self._uplink.sources(), *fds], wake - now)
            over, heard_at = self._over, self._heard_at
            requests = [
                r for link, message in self._uplink.serve(ready) if (r := self._handle(link, message))
            ]
            now = time.monotonic()
            if self._seeking and now >= self._next_look:
                self._seek()
            ready_fds = [fd for fd in fds if fd in ready]
            if ready_fds or requests or now >= end or (self._over, self._heard_at) != (over, heard_at):
                return ready_fds, requests

    def reply(self, request: Request, value: Any, ranks: int = 0) -> None:
        """`ranks` is the set that the value speaks for: none, if the step failed."""
        before, self._cpu = self._cpu, time.process_time_ns()
        reply = Reply(
            request.number, value, 1, True, rank_sets.pack(ranks), self._outbox.take(), self._cpu - before
        )
        self._uplink.reply(request.link, reply)

    def nudge(self) -> None:
        """Wake the front-end: now, and again with each new parent, since the old one may have lost it."""
        self._has_news = True
        if self._uplink.parent:
            self._uplink.parent.send(Nudge())

    def clock(self) -> tuple[int, float]:
        """Front-end time is t + offset + drift * t. Both are measured before the first request."""
        return self._clock.offset, self._clock.drift

    def silent_for(self) -> float:
        """Seconds since the front-end was last heard of; infinite once it is known to have ended."""
        return math.inf if self._over else time.monotonic() - self._heard_at

    @property
    def relay_pid(self) -> int | None:
        return self._relay.pid if self._relay else None

    def close(self) -> None:
        """A relay on this host goes on for the other hosts, until its own parent closes."""
        self._uplink.close()
        self._outbox.close()

    @property
    def _seeking(self) -> bool:
        return not (self._uplink.parent or self._over)

    def _seek(self) -> None:
        """Connect to the front-end, on this host and wherever the file says, which may be stale."""
        self._next_look = time.monotonic() + self._look_gap
        self._look_gap = min(1.3 * self._look_gap, _SLOWEST_LOOK)
        if self._remote and self._answered and rendezvous.is_withdrawn(self._job.rendezvous):
            self._over = True
            return
        ticket = self._look_up() or self._ticket
        trying = [link for link in self._uplink.candidates if ticket is None or not link.to_own_root]
        if ticket != self._ticket or not trying:
            self._ticket = ticket
            own_root = sockets.local_endpoint(self._job.key)
            self._uplink.approach(ticket.endpoints if ticket else [], ticket, own_root)

    def _look_up(self) -> rendezvous.Ticket | None:
        try:
            return rendezvous.look_up(self._job.rendezvous) if self._remote else None
        except rendezvous.OtherVersionError as error:
            if not self._warned:
                notify.say(
                    f"{socket.gethostname()} is not traced: {error}. Install one version on all hosts."
                )
            self._warned = True
            return None

    def _handle(self, link: Link, message: Message | None) -> Request | None:
        if message is None:
            self._lose_parent(link)
            return None
        self._heard_at = time.monotonic()
        match message:
            case Ask(number, step, params) if number > self._answered:
                self._answered = number
                return Request(step, params, number, link)
            case Ask(number):  # during a move, both parents ask
                self._uplink.reply(link, Reply(number, None, hosts=0, complete=True))
            case Welcome() if self._has_news:
                self.nudge()
            case Move(endpoints) if link is self._uplink.parent:
                self._uplink.approach(endpoints or [self._relay_endpoint], self._ticket)
            case Promote() if link is self._uplink.parent:
                self._start_relay(link)
            case Bye():
                self._over = True
        return None

    def _lose_parent(self, link: Link) -> None:
        if link.to_own_root:  # that link closes only when the front-end's process ends
            self._over = True
            rendezvous.withdraw(self._job.rendezvous)
        if not self._over:
            self._stop_relay()
        self._next_look, self._look_gap = time.monotonic(), _FIRST_LOOK

    def _start_relay(self, parent: Link) -> None:
        assert self._ticket, "only a host that came over TCP is promoted"
        self._stop_relay()
        self._relay_endpoint = endpoint = sockets.local_endpoint(secrets.token_hex())
        try:
            self._relay = relay.start(
                self._host, endpoint, self._ticket._replace(endpoints=[parent.endpoint])
            )
        except OSError as error:
            log.warning("cannot start a relay: %s", error)  # the parent turns to another host

    def _stop_relay(self) -> None:
        """A relay that we have lost may be stopped rather than dead, and would stay behind."""
        if self._relay:
            self._relay.kill()
            self._relay = None
