"""`onlinetrace jobs`: many runs, with the most core-hours lost first."""

from pathlib import Path

import click

from onlinetrace.errors import InputError
from onlinetrace.report import terminal, words
from onlinetrace.report.document import check_page_name, save, write_page
from onlinetrace.report.jobs import sections
from onlinetrace.report.sections import Section

_PATH = click.Path(path_type=Path)
_IN_TERMINAL, _ON_PAGE = 20, 2000  # jobs in a table


@click.command("jobs")
@click.argument(
    "directories", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False)
)
@click.option("--json", "as_json", is_flag=True, help="Print every job, as JSON.")
@click.option("--parquet", type=_PATH, metavar="FILE", help="Also write every job, as a table.")
@click.option("--html", type=_PATH, metavar="FILE", help="Also write an offline page.")
def command(directories: tuple[Path, ...], as_json: bool, parquet: Path | None, html: Path | None) -> None:
    """List the runs under some folders: who lost most core-hours, and why."""
    from onlinetrace.jobs.listing import list_jobs

    if html:
        check_page_name(html)
    if parquet and parquet.suffix.lower() not in (".parquet", ".pq"):
        raise InputError(f"--parquet takes the table's file name, such as jobs.parquet, but got {parquet}.")
    for output in filter(None, (parquet, html)):
        if not output.parent.is_dir():
            raise InputError(
                f"Cannot write {output}: there is no folder {output.parent}. Give another place."
            )
    with terminal.progress("Reading") as done:
        listing = list_jobs(directories, done)
    if parquet:
        from onlinetrace.jobs.table import as_parquet

        save(parquet, as_parquet(listing.jobs), "Give another place for the table.")
    if html:
        write_page(html, "onlinetrace jobs", sections(listing, _ON_PAGE, wide=True))
    if as_json:
        terminal.print_json(listing)
        return
    lines = [f"Wrote {output}." for output in filter(None, (parquet, html))]
    readable = [job for job in listing.jobs if job.ranks is not None]
    commands = [f"onlinetrace report {words.shell_path(job.folder)}" for job in readable[:1]]
    closing = [Section("Next", lines, commands=commands)] if lines or commands else []
    terminal.print_sections([*sections(listing, _IN_TERMINAL, wide=False), *closing])
