"""`onlinetrace capture`: ask a running job to keep a region now."""

import time
from pathlib import Path

import click

from onlinetrace.errors import InputError
from onlinetrace.notify import printable
from onlinetrace.report import terminal, words
from onlinetrace.report.summary import region_line
from onlinetrace.store import layout
from onlinetrace.store.folder import RunFolder
from onlinetrace.units import parse_time

_POLL_SECONDS = 0.2


@click.command("capture")
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--wait", default="2min", show_default=True, metavar="TIME", help="How long to wait for the job."
)
def command(directory: Path, wait: str) -> None:
    """Ask a running job to keep a region now.

    Exits with 1 if no region was kept.
    """
    patience = parse_time(wait)
    folder = RunFolder(directory)
    path, before = folder.path, folder.report
    if before.shared or folder.archive:
        raise InputError(f"{path} is a shared copy. Give the folder that the job is writing.")
    if before.state != "running":
        raise InputError(
            f"The job of {path} is {before.state}, so it can keep nothing more. "
            f"See what it kept: onlinetrace report {words.shell_path(path)}"
        )
    answered = _ask(path, patience)
    after = RunFolder(path).report
    known = {(region.id, region.start) for region in before.regions}
    new = [
        region
        for region in after.regions
        if region.kind == "requested" and (region.id, region.start) not in known
    ]
    if new:
        click.echo(printable(region_line(new[-1])))
        export = f"--region {new[-1].id} --format paraver --output region-{new[-1].id}"
        click.echo(printable(f"next: onlinetrace export {words.shell_path(path)} {export}"))
        return
    if answered and (failure := after.warning("capture_failed")):
        reason = failure.message
    elif after.state != "running":
        reason = "The job ended before it kept a region."
    elif answered:
        reason = f"The job kept no region. {path / layout.LOG} may say why."
    else:
        reason = f"The job did not answer within {words.seconds(patience)}. Try again with a longer --wait."
    click.echo(f"onlinetrace: {printable(reason)}", err=True)
    raise SystemExit(1)


def _ask(path: Path, patience: float) -> bool:
    """True once the front-end has answered. A request that it has not answered is withdrawn."""
    request = path / layout.CAPTURE_REQUEST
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
