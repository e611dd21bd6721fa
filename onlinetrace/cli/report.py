"""`onlinetrace report`: the latest report of a running or finished job."""

from pathlib import Path

import click

from onlinetrace.cli._replays import Replays
from onlinetrace.report import terminal
from onlinetrace.report.brief import brief
from onlinetrace.report.contents_table import outline
from onlinetrace.report.document import check_page_name, save
from onlinetrace.report.page import single_file
from onlinetrace.store.folder import RunFolder


@click.command("report")
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--all", "whole", is_flag=True, help="Print every section, and not only what fits one screen.")
@click.option("--json", "as_json", is_flag=True, help="Print every field, as JSON.")
@click.option(
    "--html",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Also write the page with plots, as one offline file to send.",
)
def command(directory: Path, whole: bool, as_json: bool, html: Path | None) -> None:
    """Show the latest report of a running or finished job."""
    folder = Replays().add_to(RunFolder(directory))
    if html:
        check_page_name(html)
        save(html, single_file(folder))
    if as_json:
        terminal.print_json(folder.report)
    else:
        terminal.print_sections(outline(folder, html).values() if whole else brief(folder, html))
