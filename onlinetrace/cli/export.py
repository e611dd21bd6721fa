"""`onlinetrace export`: kept regions, or the stacks, in the formats of other tools."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from onlinetrace.cli._allocator import keep_freed_memory
from onlinetrace.errors import InputError
from onlinetrace.export.folded import folded
from onlinetrace.export.formats import FORMATS
from onlinetrace.ranges import parse_ranks
from onlinetrace.report import summary, terminal, words
from onlinetrace.report.contents_table import outline
from onlinetrace.report.document import save
from onlinetrace.report.sections import Section, Table
from onlinetrace.store.folder import RunFolder
from onlinetrace.units import parse_size, several

if TYPE_CHECKING:
    from onlinetrace.export.exporter import Exporter


_FOLDED = "folded"


@click.command("export")
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--format", "name", required=True, type=click.Choice([*FORMATS, _FOLDED], case_sensitive=False))
@click.option(
    "--output",
    required=True,
    metavar="PATH",
    type=click.Path(path_type=Path),
    help="A folder; for folded, a file.",
)
@click.option("--region", type=int, metavar="ID", help="Only this region.")
@click.option("--ranks", metavar="0-63", help="Only these ranks.")
@click.option("--budget", metavar="200kB", help="Only as many whole iterations as fit in this size.")
@click.option(
    "--compress/--no-compress",
    default=None,
    help="Gzip a Paraver or Perfetto trace. By default, only if the budget holds too little without it.",
)
@click.option("--stage", type=int, metavar="N", help="Only this stage's stacks, for folded.")
@click.option("--cluster", type=int, metavar="ID", help="Only this cluster's stacks, for folded.")
def command(
    directory: Path,
    name: str,
    output: Path,
    region: int | None,
    ranks: str | None,
    budget: str | None,
    compress: bool | None,
    stage: int | None,
    cluster: int | None,
) -> None:
    """Write the kept regions for Paraver, Vampir, Scalasca or Perfetto, or the stacks for a flame graph."""
    of_traces = {"--region": region, "--ranks": ranks, "--budget": budget, "--compress": compress or None}
    for option, value in (of_traces if name == _FOLDED else {"--stage": stage, "--cluster": cluster}).items():
        if value is not None:
            raise InputError(f"{option} does not apply to --format {name}. Leave it out.")
    if name == _FOLDED:
        _export_stacks(RunFolder(directory), output, stage, cluster)
        return
    keep_freed_memory()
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


def _export_stacks(folder: RunFolder, output: Path, stage: int | None, cluster: int | None) -> None:
    samples, report = folder.detail.samples, folder.report
    if not samples or not samples.stacks:
        raise InputError(f"{folder.path} has no samples. Run again with sampling on, or for longer.")
    stages = {number: report.stages.index(listed) for number, listed in summary.main_stages(report)}
    for noun, wanted, known in (
        ("stage", stage, list(stages)),
        ("cluster", cluster, [c.id for c in report.clusters]),
    ):
        if wanted is not None and wanted not in known:
            listed = ", ".join(map(str, sorted(known))) or "none"
            raise InputError(f"{folder.path} has no {noun} {wanted}. Its {noun}s are: {listed}.")
    stacks = [
        stack
        for stack in samples.stacks
        if (stage is None or stack.stage == stages[stage]) and cluster in (None, samples.cluster_of(stack))
    ]
    content, path = folded(samples, stacks), words.shell_path(output)
    if not content:
        raise InputError(f"{folder.path} has no samples there. Leave out --stage and --cluster.")
    if os.path.lexists(output):
        raise InputError(f"{output} exists already. Remove it, or give another file's name with --output.")
    save(output, content, "Give another --output.")
    title = f"Wrote {several(len(content.splitlines()), 'stack')} to {output}"
    notes = ["Their numbers are microseconds of CPU time. speedscope opens the file too."]
    terminal.print_sections(
        [Section(title, notes=notes, commands=[f"flamegraph.pl --countname µs {path} > flame.svg"])]
    )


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
