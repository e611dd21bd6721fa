"""Hands a job from rank 0's agent to a front-end that waits on another host.

That front-end leaves an offer beside the run folder: a rendezvous file, named after the folder. The agent
sends the job, the front-end says that it is ready, and the agent confirms. Without that last word the
front-end does not start, so an agent that tires of waiting can safely start its own.
"""

import contextlib
import hashlib
import hmac
import os
import socket
import time
from collections.abc import Callable
from pathlib import Path

import zmq

from onlinetrace import notify
from onlinetrace.agent import checks
from onlinetrace.errors import InputError
from onlinetrace.job import Job
from onlinetrace.tree import rendezvous, sockets

PATIENCE = 1.5  # seconds; TCP repeats a lost first packet after one
_READY, _CONFIRM = b"ready", b"confirm"


def offer_path(output: Path) -> Path:
    return output.parent / f".onlinetrace-offer-{hashlib.sha256(os.fsencode(output.name)).hexdigest()[:16]}"


def hand_over(job: Job) -> bool:
    """Whether a waiting front-end has taken the job."""
    try:
        ticket = rendezvous.look_up(offer_path(job.config.output)) if job.config.output else None
        if ticket is None:
            return False
        if _propose(job, ticket):
            return True
        why = "it did not answer"
    except (rendezvous.OtherVersionError, zmq.ZMQError) as error:
        why = str(error)
    notify.say(
        f"the front-end that waits for this job is not used: {why}. One runs on {socket.gethostname()}."
    )
    return False


def take_over(output: Path, offered: Callable[[], None], is_wanted: Callable[[], bool]) -> Job | None:
    """Wait, for as long as it is wanted, for the job whose run folder is `output`."""
    ticket, path = sockets.new_ticket(fan_out=0, interface=None), offer_path(output)
    secret = ticket.secret_key.encode()
    with zmq.Context() as context, sockets.new_socket(context, zmq.ROUTER, heartbeats=False) as link:
        rendezvous.publish(path, ticket._replace(endpoints=sockets.serve_remotely(link, ticket)))
        try:
            offered()
            while is_wanted():
                sockets.poll([link], 1)
                for sender, *parts in ([frame.bytes for frame in frames] for frames in sockets.waiting(link)):
                    is_ours = len(parts) == 2 and hmac.compare_digest(parts[0], secret)
                    if is_ours and (job := _acceptable(parts[1])) and _is_confirmed(link, sender):
                        return job
        finally:
            rendezvous.withdraw(path)
    return None


def _propose(job: Job, ticket: rendezvous.Ticket) -> bool:
    """Try all the endpoints at once."""
    proposal = [ticket.secret_key.encode(), job.as_json().encode()]
    with zmq.Context() as context, contextlib.ExitStack() as stack:
        links = [
            stack.enter_context(sockets.new_socket(context, zmq.DEALER, heartbeats=False))
            for _ in ticket.endpoints
        ]
        for link, endpoint in zip(links, ticket.endpoints, strict=True):
            sockets.connect_remotely(link, endpoint, ticket)
            link.send_multipart(proposal)
        ready = sockets.poll(links, PATIENCE)
        for link in links:
            if link in ready:
                link.linger = sockets.FLUSH_MS
                link.send(_CONFIRM)
                return True
    return False


def _acceptable(proposal: bytes) -> Job | None:
    try:
        job = Job.from_json(proposal)
        checks.check_settings(job.config)
        if not (job.config.output and offer_path(job.config.output).exists()):
            raise InputError(f"{socket.gethostname()} does not see its folder at {job.parent}.")
    except (InputError, KeyError, TypeError, ValueError) as error:
        notify.say(f"a job cannot be served from here: {error}")
        return None
    return job


def _is_confirmed(link: sockets.Socket, sender: bytes) -> bool:
    link.send_multipart([sender, _READY])
    deadline = time.monotonic() + 2 * PATIENCE
    while sockets.poll([link], deadline - time.monotonic()):
        if link.recv_multipart() == [sender, _CONFIRM]:
            return True
    return False
