"""`onlinetrace variability`: the spread of repeated runs, and how far their context explains it."""

from pathlib import Path

import click

from onlinetrace.cli._across import FOLDER, outputs, read_runs, show
from onlinetrace.report import terminal


@click.command("variability")
@click.argument("directories", metavar="DIR...", nargs=-1, required=True, type=FOLDER)
@outputs
def command(directories: tuple[Path, ...], as_json: bool, html: Path | None) -> None:
    """Show how much repeated runs vary, and why."""
    runs = read_runs(directories)
    with terminal.progress("Fitting", bounded=False):
        from onlinetrace.compare.variability import variability
        from onlinetrace.report.across.variability import sections

        result = variability(runs)
    show(result, sections(result), as_json, html)
