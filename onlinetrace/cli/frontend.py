"""`onlinetrace frontend`: run a job's front-end where no rank runs."""

import os
import signal
import socket
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import click

from onlinetrace import notify
from onlinetrace.errors import InputError


@click.command("frontend")
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--detach", is_flag=True, help="Go into the background once ready, as a batch script needs.")
def command(directory: Path, detach: bool) -> None:
    """Analyse the next job on this host, such as a login node.

    It serves the next job that is started with --output DIR. A job that cannot reach it analyses itself.
    """
    output = Path(os.path.abspath(os.path.expanduser(directory)))
    caller = os.getppid()
    release = _detach() if detach else lambda: None
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # a login node is shared
    from onlinetrace.agent import front_end, handover, process

    def offered() -> None:
        notify.say(f"the front-end on {socket.gethostname()} waits for a job with --output {output}")
        release()

    import_module("onlinetrace.online.controller")  # while no job is waiting for it
    try:
        job = handover.take_over(output, offered, lambda: not (detach and process.has_ended(caller)))
        if job is None:
            return
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a scheduler's is meant for the application
        child = front_end.FrontEnd(job)
    except OSError as error:
        raise InputError(f"Cannot serve a job in {output.parent}: {error.strerror or error}.") from None
    try:
        signal.signal(signal.SIGHUP, lambda number, _: sys.exit(128 + number))
        child.wait()
    finally:
        child.kill()
    if why := child.explain_end():
        notify.say(why)
        sys.exit(1)


def _detach() -> Callable[[], None]:
    """Go on in a child. The parent exits when that calls what is returned, or as the child does."""
    reader, writer = os.pipe()
    if child := os.fork():
        os.close(writer)
        os._exit(0 if os.read(reader, 1) else os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))

    def release() -> None:
        os.write(writer, b".")

    return release
