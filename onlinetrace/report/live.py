"""Shows a running job's reports as they come."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

import click
from rich.console import Console, Group
from rich.live import Live

from onlinetrace.notify import printable
from onlinetrace.report import summary, terminal
from onlinetrace.report.contents_table import Entry, Need, made_sections
from onlinetrace.report.sections import Section
from onlinetrace.store.folder import RunFolder


def show_on_screen(folders: Iterable[RunFolder]) -> None:
    remaining = iter(folders)
    if first := next(remaining, None):
        console = Console()
        with Live(console=console, screen=True, auto_refresh=False) as screen:
            for folder in chain([first], remaining):
                screen.update(fitted(folder, console), refresh=True)


def show_as_lines(folders: Iterable[RunFolder]) -> None:
    """One line for each new report, region and warning."""
    updated, said = None, set[object]()
    for folder in folders:
        report = folder.report
        if report.updated != updated:
            updated = report.updated
            news: dict[object, str] = {line: line for line in map(summary.region_line, report.regions)}
            news |= {warning.code: f"warning: {warning.message}" for warning in report.warnings}
            status = f"{summary.state_line(report)}: {summary.verdict_sentence(report)}"
            for line in [status, *(line for key, line in news.items() if key not in said)]:
                click.echo(printable(line))
            said = set(news)


def fitted(folder: RunFolder, console: Console) -> Group:
    """As much of the report as the screen holds. First the tables are shortened, and then sections go."""
    sections = made_sections(folder)

    def fits() -> bool:
        return len(console.render_lines(terminal.drawn(sections.values()), pad=False)) <= console.height

    if not fits():
        sections = {entry: _shortened(entry, section) for entry, section in sections.items()}
    dispensable = [entry for entry in sections if entry.need != Need.ALWAYS]
    dispensable.sort(key=lambda entry: -entry.need)
    while dispensable and not fits():
        del sections[dispensable.pop()]
    return terminal.drawn(sections.values())


def _shortened(entry: Entry, section: Section) -> Section:
    part = slice(*entry.short_rows)
    tables = [replace(table, rows=table.rows[part], colours=table.colours[part]) for table in section.tables]
    return replace(section, tables=tables, notes=section.notes if entry.keeps_notes else [])
