"""Asks a running job for something, by a file in its run folder."""

import time
from pathlib import Path

from onlinetrace.errors import InputError
from onlinetrace.report import terminal, words
from onlinetrace.store.folder import RunFolder

_POLL_SECONDS = 0.2


def refuse_unless_running(folder: RunFolder, consequence: str) -> None:
    path, report = folder.path, folder.report
    if report.shared or folder.archive:
        raise InputError(f"{path} is a shared copy. Give the folder that the job is writing.")
    if report.state != "running":
        raise InputError(
            f"The job of {path} is {report.state}, so {consequence}. "
            f"See what it kept: onlinetrace report {words.shell_path(path)}"
        )


def ask_job(request: Path, patience: float) -> bool:
    """True once the front-end has answered. A request that it has not answered is withdrawn."""
    path = request.parent
    try:
        request.touch()
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror}. Ask as the job's owner.") from None
    started = time.monotonic()
    try:
        with terminal.progress("Waiting for the job", bounded=False):
            while request.exists():
                if time.monotonic() - started > patience or RunFolder(path).report.state != "running":
                    return False
                time.sleep(_POLL_SECONDS)
        return True
    finally:
        request.unlink(missing_ok=True)
