"""`onlinetrace share`: a run as one small archive."""

import os
from pathlib import Path

import click

from onlinetrace.cli._replays import Replays
from onlinetrace.errors import InputError
from onlinetrace.report import terminal, words
from onlinetrace.report.document import save
from onlinetrace.report.sections import Section
from onlinetrace.store import archive
from onlinetrace.store.folder import RunFolder
from onlinetrace.units import format_size, parse_size, several


@click.command("share")
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--output", required=True, metavar="FILE.tar.gz", type=click.Path(path_type=Path), help="The new archive."
)
@click.option(
    "--budget", default="200kB", show_default=True, metavar="SIZE", help="The most that it may take."
)
@click.option("--redact", is_flag=True, help="Remove users, hosts, paths, arguments and tags.")
def command(directory: Path, output: Path, budget: str, redact: bool) -> None:
    """Pack a run into one small archive, which every command opens."""
    from onlinetrace.sharing.share import LARGEST_BUDGET, share

    if (size := parse_size(budget)) > LARGEST_BUDGET:
        raise InputError(
            f"--budget {budget} is too large. Give at most {format_size(LARGEST_BUDGET)}, or use tar."
        )
    _check_name(output)
    folder = Replays().add_to(RunFolder(directory))
    with terminal.progress("Packing", bounded=False):
        content, report = share(folder, size, redact)
    save(output, content, "Give another --output.")
    lines = [f"It holds the report and {several(len(report.regions), 'region')}."]
    lines += [warning.message for warning in report.warnings if warning.code in ("left_out", "redacted")]
    if report.state == "running":
        lines.append(f"The job is still running, so it shows the first {words.seconds(report.elapsed)}.")
    notes = ["It names your user, hosts, paths and arguments. --redact removes them."]
    if report.shared and report.shared.redacted:
        notes = ["The names of the program, its functions, source files and marks remain."]
    commands = [f"onlinetrace report {words.shell_path(output)}"]
    title = f"Wrote {words.size(len(content))} to {output}"
    terminal.print_sections([Section(title, lines, notes=notes, commands=commands)])


def _check_name(output: Path) -> None:
    if not output.name.lower().endswith(archive.SUFFIXES):
        raise InputError(f"--output takes the archive's name, such as run.tar.gz, but got {output}.")
    if os.path.lexists(output):
        raise InputError(f"{output} exists, and nothing is overwritten. Remove it, or give another --output.")
