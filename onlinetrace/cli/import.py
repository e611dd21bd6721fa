"""`onlinetrace import`: another tool's trace as a run folder."""

from pathlib import Path

import click

from onlinetrace.notify import printable
from onlinetrace.report import summary, terminal
from onlinetrace.store.folder import RunFolder


@click.command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--output", required=True, metavar="DIR", type=click.Path(path_type=Path), help="The new run folder."
)
@click.option("--budget", metavar="100MB", help="The most that is kept. A trace that fits is kept whole.")
@click.option(
    "--config", "file", metavar="FILE", type=click.Path(path_type=Path), help="Settings, as for a job."
)
@click.option("--full", is_flag=True, help="Keep every event until the budget is spent, and no regions.")
def command(files: tuple[Path, ...], output: Path, budget: str | None, file: Path | None, full: bool) -> None:
    """Read a Paraver or OTF2 trace, or PyTorch's profiles of one job."""
    from onlinetrace import config_file
    from onlinetrace.frontend.importing import import_trace

    flags = ({} if budget is None else {"budget": budget}) | ({"full": "true"} if full else {})
    config = config_file.load(file, flags, Path.cwd())
    with terminal.progress("Importing") as done:
        import_trace(list(files), output.absolute(), config, done)
    for line in summary.closing_lines(RunFolder(output).report, output):
        click.echo(printable(line))
