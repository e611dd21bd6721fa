"""`onlinetrace scaling`: speed-up and efficiency over runs on different numbers of ranks."""

from pathlib import Path

import click

from onlinetrace.cli._across import FOLDER, outputs, read_runs, show
from onlinetrace.errors import InputError
from onlinetrace.ranges import MOST_RANKS


@click.command("scaling")
@click.argument("directories", metavar="DIR...", nargs=-1, required=True, type=FOLDER)
@click.option("--strong", is_flag=True, help="Every run solved the same problem.")
@click.option("--weak", is_flag=True, help="The problem grew with the ranks. Without either, it is inferred.")
@click.option(
    "--at",
    type=click.IntRange(1, MOST_RANKS),
    metavar="RANKS",
    multiple=True,
    help="Extrapolate to so many ranks, instead of to 2 and 4 times the largest run. May be repeated.",
)
@outputs
def command(
    directories: tuple[Path, ...],
    strong: bool,
    weak: bool,
    at: tuple[int, ...],
    as_json: bool,
    html: Path | None,
) -> None:
    """Show how a program scales, and what stops it."""
    from onlinetrace.compare.scaling import scaling
    from onlinetrace.report.across.scaling import sections

    if strong and weak:
        raise InputError("Scaling is either --strong or --weak. Give one of them.")
    result = scaling(read_runs(directories), "strong" if strong else "weak" if weak else None, list(at))
    show(result, sections(result), as_json, html)
