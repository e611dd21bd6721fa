"""`onlinetrace export`: kept regions in the formats of other tools."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from onlinetrace.errors import InputError
from onlinetrace.export.formats import FORMATS
from onlinetrace.ranges import parse_ranks
from onlinetrace.report import summary, terminal, words
from onlinetrace.report.contents_table import outline
from onlinetrace.report.sections import Section, Table
from onlinetrace.store.folder import RunFolder
from onlinetrace.units import parse_size, several

if TYPE_CHECKING:
    from onlinetrace.export.exporter import Exporter


@click.command("export")
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--format", "name", required=True, type=click.Choice(list(FORMATS), case_sensitive=False))
@click.option(
    "--output", required=True, metavar="FOLDER", type=click.Path(path_type=Path), help="Where to write."
)
@click.option("--region", type=int, metavar="ID", help="Only this region.")
@click.option("--ranks", metavar="0-63", help="Only these ranks.")
@click.option("--budget", metavar="200kB", help="Only as many whole iterations as fit in this size.")
@click.option(
    "--compress/--no-compress",
    default=None,
    help="Gzip a Paraver or Perfetto trace. By default, only if the budget holds too little without it.",
)
def command(
    directory: Path,
    name: str,
    output: Path,
    region: int | None,
    ranks: str | None,
    budget: str | None,
    compress: bool | None,
) -> None:
    """Write the kept regions for Paraver, Vampir, Scalasca or Perfetto."""
    from onlinetrace.export.exporter import Exporter

    if compress and not FORMATS[name].opens_gzip:
        raise InputError(f"Tools do not open a compressed {name} trace. Leave out --compress.")
    folder = RunFolder(directory)
    chosen = None if ranks is None else parse_ranks(ranks)
    size = None if budget is None else parse_size(budget)
    exporter = Exporter(folder, FORMATS[name], output, chosen, size, compress)
    sections = outline(folder)
    text = terminal.plain(section for key, section in sections.items() if key != "next")
    with terminal.progress("Exporting") as done:
        exporter.export(region, text, done)
    terminal.print_sections([sections["verdict"], _result(exporter, compress)])


def _result(exporter: "Exporter", asked_to_compress: bool | None) -> Section:
    from onlinetrace.export.exporter import REPORT_TEXT

    rows = [
        [
            str(part.path.relative_to(exporter.output)),
            summary.region_kind(part.region),
            words.span(part.start, part.end),
            words.number(part.ranks),
            f"{part.iterations:,} of {words.number(part.region.iterations)}" if part.iterations else "-",
            words.number(part.calls),
            words.size(part.bytes),
        ]
        for part in sorted(exporter.written, key=lambda part: part.start)
    ]
    notes = [f"{REPORT_TEXT} has the report of the whole run."]
    if exporter.compress and not asked_to_compress:
        notes.append("The traces are compressed to fit the budget, and open as they are.")
    notes += [
        f"Region {region.id} ({summary.region_kind(region)}) is left out: it does not fit the budget."
        for region in exporter.left_out
    ]
    notes += [
        f"Region {part.region.id} holds less than one iteration. A larger --budget may hold a whole one."
        for part in exporter.written
        if part.region.iterations and not part.iterations
    ]
    if lone := sum(part.lone_ends for part in exporter.written):
        notes.append(f"Left out: {several(lone, 'message')} whose other end is not exported.")
    return Section(
        f"Wrote {words.size(exporter.bytes)} to {exporter.output}",
        tables=[Table(["File", "Region", "When", "Ranks", "Iterations", "Calls", "Size"], "lllrrrr", rows)],
        notes=notes,
        commands=[exporter.format.open_with.format(words.shell_path(exporter.written[0].path))],
    )
