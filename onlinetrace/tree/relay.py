"""A relay: a process that passes questions down, and merges the replies on their way up.

It ends when it loses its parent. The hosts below it then connect to the front-end again, so the tree
grows back balanced and can never hold a cycle.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import time

from onlinetrace import notify
from onlinetrace.tree import sockets
from onlinetrace.tree.clock import Clock
from onlinetrace.tree.errors import Outbox, bounded
from onlinetrace.tree.hub import Hub, Merge
from onlinetrace.tree.protocol import Ask, Beat, Bye, Join, Nudge, Welcome
from onlinetrace.tree.rendezvous import Ticket
from onlinetrace.tree.uplink import Uplink

COMMAND = [sys.executable, "-m", "onlinetrace.agent.relay"]


def start(host: str, local_endpoint: str, ticket: Ticket) -> "subprocess.Popen[bytes]":
    """Start a relay below the ticket's endpoint. The key goes through a pipe, where `ps` cannot show it."""
    process = subprocess.Popen(COMMAND, stdin=subprocess.PIPE)
    assert process.stdin
    with process.stdin:
        process.stdin.write(json.dumps([host, os.getpid(), local_endpoint, ticket]).encode())
    return process


def main(merge: Merge) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a scheduler's is meant for the application
    host, agent, local_endpoint, fields = json.load(sys.stdin)
    ticket = Ticket(*fields)
    clock = Clock()
    hub = Hub(ticket.fan_out, merge, clock)
    try:
        uplink = Uplink(Join(host, hub.listener.listen_remotely(ticket)), clock)
    except OSError as error:
        notify.say(f"{socket.gethostname()} cannot relay for other hosts: {error}.")
        hub.listener.close()
        return
    try:
        uplink.approach(ticket.endpoints, ticket)
        _serve(hub, uplink, local_endpoint, agent)
    finally:
        hub.listener.close()
        uplink.close()


def _serve(hub: Hub, uplink: Uplink, local_endpoint: str, agent: int) -> None:
    nudge_sent = False  # one is enough until the front-end speaks again
    cpu = 0  # as last reported
    outbox = Outbox("relay")
    # If the job ends while we start, nobody will ever answer, and the launcher would wait for us.
    while uplink.parent or (uplink.candidates and os.getppid() == agent):
        timeout = min(hub.due(), uplink.due()) - time.monotonic() if uplink.parent else 0.1
        ready = sockets.poll([*uplink.sources(), *hub.listener.sources()], timeout)
        for _, message in uplink.serve(ready):
            nudge_sent = False
            match message:
                case Welcome():
                    hub.listener.listen_locally(local_endpoint, heartbeats=True)
                case Ask():
                    hub.ask(message)
                case Beat():
                    hub.broadcast(message)
                case Bye():
                    hub.broadcast(message)
                    return
        if not uplink.parent:
            continue
        listener = hub.listener
        for reply in hub.serve(ready):
            cpu_before, cpu = cpu, time.process_time_ns()
            reply = reply._replace(
                errors=bounded(outbox.take() + reply.errors),
                dropped=listener.dropped,
                refused=listener.refused,
                relay_cpu=hub.relay_cpu + cpu - cpu_before,
            )
            listener.dropped = listener.refused = hub.relay_cpu = 0
            uplink.reply(uplink.parent, reply)
        if hub.nudged and not nudge_sent:
            uplink.parent.send(Nudge())
            hub.nudged, nudge_sent = False, True
