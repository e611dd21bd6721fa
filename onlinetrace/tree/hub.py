"""The side of a node that faces its children: asks them, and merges their replies in bounded time."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from onlinetrace.model import rank_sets
from onlinetrace.tree import clock as clocks
from onlinetrace.tree.errors import bounded
from onlinetrace.tree.layout import Child, Layout
from onlinetrace.tree.listener import Listener, is_local
from onlinetrace.tree.protocol import (
    Ask,
    Bye,
    Join,
    Leave,
    Message,
    Nudge,
    Ping,
    Pong,
    Reply,
    Welcome,
    encode,
)
from onlinetrace.tree.sockets import Socket

Merge = Callable[[str, list[Any]], Any]

# The share of its time that the root keeps for the replies' way back. Level n keeps 1/(n+1) of this
# share, so that deep trees still leave most of the time to the agents.
_MARGIN = 0.15
# Each question that a silent child has missed divides the wait for it by this.
_IMPATIENCE = 4.0
# Seconds in which the hosts below a lost relay are expected back.
_REGROUPING = 3.0

log = logging.getLogger(__name__)


class Subtree(NamedTuple):
    attached: int  # hosts
    relays: int
    depth: int
    clock_error: int  # the worst host's, in ns


@dataclass
class _Question:
    step: str
    waiting: dict[bytes, float] = field(default_factory=dict)  # route: deadline
    replies: list[Reply] = field(default_factory=list)


class Hub:
    def __init__(self, fan_out: int, merge: Merge, clock: clocks.Clock) -> None:
        self.listener = Listener()
        self.nudged = False
        self.relay_cpu = 0  # ns used by the relays below
        self._errors: list[str] = []  # from below, late replies included, and not yet passed on
        self._layout = Layout(fan_out)
        self._merge = merge
        self._clock = clock
        self._questions: dict[int, _Question] = {}
        self._regrouped_at = -math.inf

    @property
    def children(self) -> list[Child]:
        return list(self._layout.children.values())

    def due(self) -> float:
        """When `serve` must next be called, if no message comes."""
        ends = (max(question.waiting.values(), default=-math.inf) for question in self._questions.values())
        return min([self._layout.due, *ends])

    def ask(self, ask: Ask) -> None:
        """Pass a question on. A later `serve` returns its one merged reply."""
        now = time.monotonic()
        level = ask.level + 1
        data = encode(ask._replace(timeout=ask.timeout * (1 - _MARGIN / level), level=level))
        question = self._questions[ask.number] = _Question(ask.step)
        for child in self.children:
            question.waiting[child.route] = now + ask.timeout * _IMPATIENCE**-child.missed
            self._send(child.route, data)

    def broadcast(self, message: Message) -> None:
        data = encode(message)
        for child in self.children:
            self._send(child.route, data)

    def serve(self, ready: set[Socket | int]) -> list[Reply]:
        for route, message in self.listener.receive(ready):
            self._handle(route, message)
        now = time.monotonic()
        if self._layout.due <= now:
            for child, order in self._layout.plan(now):
                self._send(child.route, encode(order))
        over = [n for n, q in self._questions.items() if all(end <= now for end in q.waiting.values())]
        return [self._conclude(number, now) for number in over]

    def shape(self) -> Subtree:
        """The subtree, as its nodes last described it."""
        children = self.children
        return Subtree(
            attached=sum(child.attached for child in children),
            relays=sum(child.relays + bool(child.endpoints) for child in children),
            depth=max((child.depth + 1 for child in children), default=0),
            clock_error=max((child.clock_error for child in children), default=0),
        )

    def _handle(self, route: bytes, message: Message | None) -> None:
        child = self._layout.children.get(route)
        if child and child.missed and message is not None:
            child.missed = 0
            self.nudged = True  # it is back, and may have news
        match message:
            case Reply():
                self._take(route, child, message)
            case Ping(sent):
                arrived, left = map(self._clock.convert, (self.listener.arrived, clocks.now()))
                self._send(route, encode(Pong(sent, arrived, left, self._clock.error)))
            case Nudge():
                self.nudged = True
            case Join(host, endpoints) if not child:
                taken = self._layout.add(Child(route, host, is_local(route), endpoints))
                self._send(route, encode(Welcome() if taken else Bye()))
            case Leave() if child:
                self._layout.remove(child, moved_at=time.monotonic())
            case None:
                self._lose(route)
            case _:
                self.listener.dropped += 1

    def _take(self, route: bytes, child: Child | None, reply: Reply) -> None:
        self.listener.dropped += reply.dropped
        self.listener.refused += reply.refused
        self.relay_cpu += reply.relay_cpu
        if reply.errors:
            self._errors = bounded(self._errors + reply.errors)
        if child:
            child.attached, child.relays = reply.attached, reply.relays
            child.depth, child.clock_error = reply.depth, reply.clock_error
        question = self._questions.get(reply.number)
        if question and question.waiting.pop(route, None) is not None:
            question.replies.append(reply)

    def _send(self, route: bytes, data: bytes) -> None:
        if not self.listener.send(route, data):
            self._lose(route)

    def _lose(self, route: bytes) -> None:
        if child := self._layout.children.get(route):
            self._layout.remove(child, moved_at=None)
            if child.endpoints:
                self._regrouped_at = time.monotonic() + _REGROUPING
        for question in self._questions.values():
            question.waiting.pop(route, None)

    def _conclude(self, number: int, now: float) -> Reply:
        question = self._questions.pop(number)
        for route in question.waiting.keys() & self._layout.children.keys():
            self._layout.children[route].missed += 1
        hosts = sum(reply.hosts for reply in question.replies)
        complete = not question.waiting and now >= self._regrouped_at
        complete = complete and all(reply.complete for reply in question.replies)
        values = [reply.value for reply in question.replies if reply.value is not None]
        try:
            value = self._merge(question.step, values) if values else None
            ranks = rank_sets.union(*(reply.ranks for reply in question.replies))
        except Exception:
            log.exception("the replies to %r could not be merged", question.step)
            self.listener.dropped += len(values)
            value, hosts, complete, ranks = None, 0, False, rank_sets.NOBODY
        errors, self._errors = self._errors, []
        cpu = max((reply.cpu for reply in question.replies), default=0)
        return Reply(number, value, hosts, complete, ranks, errors, cpu, **self.shape()._asdict())
