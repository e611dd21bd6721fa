"""The front-end's end of the tree."""

import time
from typing import Any, NamedTuple

import zmq

from onlinetrace.job import Job
from onlinetrace.model import rank_sets
from onlinetrace.model.machine import TreeShape
from onlinetrace.model.notices import Notice
from onlinetrace.tree import rendezvous, sockets
from onlinetrace.tree.clock import Clock
from onlinetrace.tree.hub import Hub, Merge
from onlinetrace.tree.protocol import Ask, Beat, Bye, Reply

BEAT = 2.0  # the longest silence, in seconds, while the front-end waits


class Gathered(NamedTuple):
    value: Any  # all replies merged; None if there were none
    hosts: int  # how many replied
    complete: bool  # every host that has joined, and is not known to be dead, replied
    ranks: int  # the set of ranks that the value speaks for
    errors: list[str]  # what hosts and relays have logged since the last question
    cpu: float = 0.0  # the seconds that the busiest agent has used since its last reply


class Root:
    """Has no thread: the tree is served during `ask` and `wait`, and waits in between."""

    def __init__(self, job: Job, merge: Merge) -> None:
        self._hub = Hub(job.config.network.fan_out, merge, Clock())
        self._hub.listener.listen_locally(sockets.local_endpoint(job.key), heartbeats=False)
        self._rendezvous = None if job.one_host else job.rendezvous
        self._problem: str | None = None
        self._asked = 0
        self._spoke_at = time.monotonic()
        if self._rendezvous:
            ticket = sockets.new_ticket(job.config.network.fan_out, job.config.network.interface)
            try:
                endpoints = self._hub.listener.listen_remotely(ticket)
                rendezvous.publish(self._rendezvous, ticket._replace(endpoints=endpoints))
            except (OSError, zmq.ZMQError) as error:
                self._problem = str(error)

    def ask(self, step: str, params: Any, timeout: float) -> Gathered:
        """Run a step on every host. A host that misses the timeout may still run it later."""
        self._serve(0)  # take in the hosts that have connected meanwhile
        self._asked += 1
        self._spoke_at = time.monotonic()
        self._hub.ask(Ask(self._asked, step, params, float(timeout), level=0))
        while True:
            for reply in self._serve(timeout):
                if reply.number == self._asked:
                    ranks = rank_sets.unpack(reply.ranks)
                    return Gathered(
                        reply.value, reply.hosts, reply.complete, ranks, reply.errors, reply.cpu / 1e9
                    )

    def wait(self, timeout: float) -> bool:
        """Serve the tree for `timeout` seconds. True, at once, if a host has nudged since the last call."""
        now = time.monotonic()
        end = now + timeout
        while not self._hub.nudged:
            if end > self._spoke_at + BEAT:  # early, to save waking up for it
                self._spoke_at = now
                self._hub.broadcast(Beat())
            self._serve(min(end, self._spoke_at + BEAT) - now)
            if (now := time.monotonic()) >= end:
                break
        nudged, self._hub.nudged = self._hub.nudged, False
        return nudged

    def stats(self) -> TreeShape:
        """The tree as of the last question. `clock_error` bounds any host's, in seconds."""
        listener, shape = self._hub.listener, self._hub.shape()
        return TreeShape(
            hosts=shape.attached,
            children=len(self._hub.children),
            relays=shape.relays,
            depth=shape.depth,
            clock_error=shape.clock_error / 1e9,
            relay_cpu_time=self._hub.relay_cpu / 1e9,
            bytes_received=listener.bytes_received,
            dropped=listener.dropped,
            refused=listener.refused,
        )

    def notices(self) -> list[Notice]:
        listener = self._hub.listener
        counts = {"dropped_messages": listener.dropped, "refused_peers": listener.refused}
        unreachable = [Notice("unreachable", quoted={"problem": self._problem})] if self._problem else []
        return unreachable + [
            Notice(code, figures={"count": count}) for code, count in counts.items() if count
        ]

    def close(self) -> None:
        if self._rendezvous:
            rendezvous.withdraw(self._rendezvous)
        self._serve(0)
        self._hub.broadcast(Bye())
        self._hub.listener.close()

    def _serve(self, timeout: float) -> list[Reply]:
        timeout = min(timeout, self._hub.due() - time.monotonic())
        return self._hub.serve(sockets.poll(self._hub.listener.sources(), timeout))
