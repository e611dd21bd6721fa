"""The agent's errors. Each is said once, on the job's standard error, and logged. The agent lives on."""

import contextlib
import os
import socket
import traceback
from collections.abc import Iterator
from pathlib import Path

from onlinetrace import notify

MOST_MESSAGES = 10

_said: set[str] = set()


def say_once(text: str, kind: str | None = None) -> None:
    if (kind or text) not in _said and len(_said) < MOST_MESSAGES:
        _said.add(kind or text)
        notify.say(text)


@contextlib.contextmanager
def survived(activity: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        notify.log.exception("failed in %s", activity)
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{Path(frame.filename).name}:{frame.lineno}"
        details = "ONLINETRACE_DEBUG=1 shows more."
        if os.environ.get("ONLINETRACE_DEBUG"):
            details = "\n" + traceback.format_exc().rstrip()
        what = f"{type(error).__name__}: {str(error)[:300]}"
        say_once(
            f"the agent on {socket.gethostname()} failed in {activity} ({what}, at {place}). {details}", place
        )
