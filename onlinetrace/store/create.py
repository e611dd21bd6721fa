"""Makes a run folder, never over another, and keeps its job out of any folder that later has its name."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from onlinetrace.job import Job
from onlinetrace.store import layout


def wanted_path(job: Job, started: datetime) -> Path:
    if job.config.output:
        return job.config.output
    program = Path(job.command[0]).name
    if re.fullmatch(r"python[0-9.]*", program):
        program = next((Path(word).stem for word in job.command if word.endswith(".py")), program)
    name = re.sub(r"[^\w.+-]+", "_", program)[:60]
    return job.parent / f"onlinetrace-{name}-{started:%Y%m%d-%H%M%S}"


def create(wanted: Path) -> Path:
    """An empty folder may be used. Of two jobs that want it, only one can make trace/."""
    for attempt in count(1):
        path = wanted.with_name(f"{wanted.name}-{attempt}") if attempt > 1 else wanted
        try:
            path.mkdir(exist_ok=True)
            if not any(path.iterdir()):
                (path / layout.TRACE).mkdir()
                break
        except FileExistsError:
            continue
    return path


@contextmanager
def claim(run: Path) -> Iterator[Path]:
    """A path to `run` for all of this job's writers, on every host: into a folder of its own, and out again.

    Once `run` has been removed, moved or emptied, that path leads nowhere, even if another job has taken the name.
    The kernel follows it anew in each write, so there is no moment between a check and its use.
    """
    claimed = run / f"{layout.CLAIM}{secrets.token_hex(8)}"
    claimed.mkdir()
    try:
        yield claimed / ".."
    finally:
        with suppress(OSError):
            claimed.rmdir()
