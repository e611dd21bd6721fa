"""Makes a run folder, never over another."""

import re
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
    """An empty folder may be used. Making trace/ is the claim, which only one of two jobs can win."""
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
