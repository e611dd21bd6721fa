"""`onlinetrace report`: the latest report of a running or finished job."""

from pathlib import Path

import click

from onlinetrace.report import terminal
from onlinetrace.report.story import story
from onlinetrace.store.folder import RunFolder


@click.command("report")
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print every field, as JSON.")
def command(directory: Path, as_json: bool) -> None:
    """Show the latest report of a running or finished job."""
    folder = RunFolder(directory)
    if as_json:
        terminal.print_json(folder.report)
    else:
        terminal.print_sections(story(folder).values())
