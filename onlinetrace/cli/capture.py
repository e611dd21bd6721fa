"""`onlinetrace capture`: ask a running job to keep a region now."""

from pathlib import Path

import click

from onlinetrace.cli._asking import ask_job, refuse_unless_running
from onlinetrace.notify import printable
from onlinetrace.report import words
from onlinetrace.report.summary import region_line
from onlinetrace.store import layout
from onlinetrace.store.folder import RunFolder
from onlinetrace.units import parse_time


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
    refuse_unless_running(folder, "it can keep nothing more")
    answered = ask_job(path / layout.CAPTURE_REQUEST, patience)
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
