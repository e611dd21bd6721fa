"""`onlinetrace watch`: the report, live."""

import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

from onlinetrace.cli._replays import Replays
from onlinetrace.report import live, terminal
from onlinetrace.report.brief import brief
from onlinetrace.store.folder import RunFolder

_POLL_SECONDS = 1


@click.command("watch")
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
def command(directory: Path) -> None:
    """Follow a running job's report until the job ends.

    Ctrl-C leaves, and the job goes on. Into a pipe, it prints a line for each piece of news.
    """
    show = live.show_on_screen if sys.stdout.isatty() else live.show_as_lines
    with suppress(KeyboardInterrupt):
        show(_while_running(directory))
    terminal.print_sections(brief(Replays().add_to(RunFolder(directory))))


def _while_running(directory: Path) -> Iterator[RunFolder]:
    replays = Replays()
    while (folder := RunFolder(directory)).report.state == "running" and not folder.report.shared:
        yield replays.add_to(folder)
        time.sleep(_POLL_SECONDS)
