"""Lines for the user, on the job's standard error, and a log for whoever must find out what went wrong.

The agent and the front-end do not hold the job's standard error, because launchers wait for whoever does.
They write to a pipe that never blocks, and the host's supervisor (launcher/run/supervisor.c) passes it on.
"""

import contextlib
import logging
import logging.handlers
import os
import select
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

LOG_BYTES = 500_000

log = logging.getLogger("onlinetrace")
log.addHandler(logging.NullHandler())


_is_quiet = ContextVar("is_quiet", default=False)


@contextlib.contextmanager
def only_to_log(path: Path) -> Iterator[None]:
    """For a command that does a front-end's work, and has its own things to say."""
    handler, token = log_to(path), _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)
        logging.getLogger().removeHandler(handler)
        handler.close()


def say(text: str) -> None:
    """Print each line of `text` after `onlinetrace:`, and log it. Never blocks or raises."""
    log.info("%s", text)
    if _is_quiet.get():
        return
    for line in as_printed(text):
        with contextlib.suppress(OSError):
            os.write(2, line)


def as_printed(text: str) -> list[bytes]:
    lines = (f"onlinetrace: {printable(line)}".rstrip().encode() for line in text.split("\n"))
    return [line[: select.PIPE_BUF - 1] + b"\n" for line in lines]


def printable(text: str) -> str:
    """Text that cannot steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def log_to(path: Path) -> logging.Handler:
    """Send `log` and all that is said to `path`. With `path`.1, it stays under twice LOG_BYTES."""
    handler = logging.handlers.RotatingFileHandler(
        path, maxBytes=LOG_BYTES, backupCount=1, encoding="utf-8", errors="backslashreplace", delay=True
    )
    # The handler has dropped any "..", and with it the job's claim on its folder.
    handler.baseFilename = str(path.absolute())
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.raiseExceptions = False  # a full disk or a deleted folder is not worth a traceback
    logging.captureWarnings(True)
    logging.getLogger().addHandler(handler)
    log.setLevel(logging.INFO)
    return handler
