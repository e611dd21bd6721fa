"""Lines for the user, on the job's standard error, and a log for whoever must find out what went wrong.

The agent and the front-end do not hold the job's standard error, because launchers wait for whoever does.
They write to a pipe that never blocks, and the host's keeper (launcher/run/keeper.c) passes it on.
"""

import contextlib
import logging
import logging.handlers
import os
import select
from pathlib import Path

LOG_BYTES = 500_000

log = logging.getLogger("onlinetrace")
log.addHandler(logging.NullHandler())


def say(text: str) -> None:
    """Print each line of `text` after `onlinetrace:`, and log it. Never blocks or raises."""
    log.info("%s", text)
    for line in text.split("\n"):
        data = f"onlinetrace: {printable(line)}".rstrip().encode()
        with contextlib.suppress(OSError):
            os.write(2, data[: select.PIPE_BUF - 1] + b"\n")


def printable(text: str) -> str:
    """Text that cannot steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def log_to(path: Path) -> None:
    """Send `log` and all that is said to `path`. With `path`.1, it stays under twice LOG_BYTES."""
    handler = logging.handlers.RotatingFileHandler(
        path, maxBytes=LOG_BYTES, backupCount=1, encoding="utf-8", errors="backslashreplace", delay=True
    )
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.raiseExceptions = False  # a full disk or a deleted folder is not worth a traceback
    logging.captureWarnings(True)
    logging.getLogger().addHandler(handler)
    log.setLevel(logging.INFO)
