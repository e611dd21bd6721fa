"""Shows a running job's reports as they come."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

import click
from rich.console import Console, Group
from rich.live import Live

from onlinetrace.notify import printable
from onlinetrace.report import summary, terminal
from onlinetrace.report.outline import outline
from onlinetrace.report.sections import Section
from onlinetrace.store.folder import RunFolder

# When the screen is too small, tables are shortened and then sections go, in this order.
_FIRST_TO_GO = (
    *("next", "earlier", "overhead", "analyses", "critical_path", "phases", "waiting", "calls", "stages"),
    *(
        "io",
        "marks",
        "groups",
        "parallel_regions",
        "collectives",
        "kernels",
        "steps",
        "functions",
        "breakdown",
    ),
    *("warnings", "clusters", "regions", "efficiency"),
)
_SHORT_TABLE = 3
_WITH_NOTES = ("ending", "verdict", "kernels", "collectives")  # the last two say there what is estimated


def show_on_screen(folders: Iterable[RunFolder]) -> None:
    remaining = iter(folders)
    if first := next(remaining, None):
        console = Console()
        with Live(console=console, screen=True, auto_refresh=False) as screen:
            for folder in chain([first], remaining):
                screen.update(fitted(outline(folder), console), refresh=True)


def show_as_lines(folders: Iterable[RunFolder]) -> None:
    """One line for each new report, region and warning."""
    updated, said = None, set[object]()
    for folder in folders:
        report = folder.report
        if report["updated"] != updated:
            updated = report["updated"]
            news: dict[object, str] = {line: line for line in map(summary.region_line, report["regions"])}
            news |= {warning["code"]: f"warning: {warning['message']}" for warning in report["warnings"]}
            status = f"{summary.state_line(report)}: {summary.verdict_sentence(report)}"
            for line in [status, *(line for key, line in news.items() if key not in said)]:
                click.echo(printable(line))
            said = set(news)


def fitted(sections: dict[str, Section], console: Console) -> Group:
    """As much of the report as the screen holds."""

    def fits() -> bool:
        return len(console.render_lines(terminal.drawn(sections.values()), pad=False)) <= console.height

    if not fits():
        sections = {key: _shortened(key, section) for key, section in sections.items()}
    for key in _FIRST_TO_GO:
        if key in sections and not fits():
            del sections[key]
    return terminal.drawn(sections.values())


def _shortened(key: str, section: Section) -> Section:
    """The latest stages and regions matter most, and the first rows of other tables."""
    latest = key in ("stages", "regions")
    part = (
        slice(None) if key == "efficiency" else slice(-_SHORT_TABLE, None) if latest else slice(_SHORT_TABLE)
    )
    tables = [replace(table, rows=table.rows[part], colours=table.colours[part]) for table in section.tables]
    return replace(section, tables=tables, notes=section.notes if key in _WITH_NOTES else [])
