"""`onlinetrace stacks`: where every rank of a running job is now."""

from contextlib import suppress
from pathlib import Path

import click

from onlinetrace.cli._asking import ask_job, refuse_unless_running
from onlinetrace.errors import InputError
from onlinetrace.model.endings import MergedStack
from onlinetrace.report import terminal, words
from onlinetrace.report.sections import Section
from onlinetrace.report.stacks import stack_tables
from onlinetrace.store import format1, layout
from onlinetrace.store.folder import RunFolder
from onlinetrace.units import parse_time


@click.command("stacks")
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print them as JSON.")
@click.option(
    "--wait", default="1min", show_default=True, metavar="TIME", help="How long to wait for the job."
)
def command(directory: Path, as_json: bool, wait: str) -> None:
    """Show where every rank of a running job is now, merged by stack, with the likeliest culprit first.

    The job is not stopped. Of a job that ended in a hang, it shows the stacks of that.
    """
    folder, patience = RunFolder(directory), parse_time(wait)
    report = folder.report
    if report.hang and report.hang.stacks and (report.state != "running" or report.shared):
        title, stacks = "Where the ranks were when the job hung", report.hang.stacks
    else:
        refuse_unless_running(folder, "it has no stacks")
        title, stacks = "Where the ranks are now", _asked_for(folder.path, patience)
    if (shown := sum(stack.count for stack in stacks if stack.thread == "main")) < report.ranks:
        click.echo(
            f"These are {shown} of the {report.ranks} ranks. The others have ended, gave no answer, "
            "or have rarer stacks than there is room for.",
            err=True,
        )
    if as_json:
        terminal.print_json(stacks)
    else:
        terminal.print_sections([Section(title, tables=stack_tables(stacks))])


def _asked_for(path: Path, patience: float) -> list[MergedStack]:
    answer = path / layout.STACKS
    try:
        if ask_job(path / layout.STACKS_REQUEST, patience):
            return format1.read_stacks(answer.read_bytes())
    except (FileNotFoundError, ValueError):
        raise InputError(f"The job gave no stacks. Ask again, or see {path / layout.LOG}.") from None
    finally:
        with suppress(OSError):
            answer.unlink()
    refuse_unless_running(RunFolder(path), "it has no stacks")
    raise InputError(
        f"The job did not answer within {words.seconds(patience)}. Try again with a longer --wait."
    )
