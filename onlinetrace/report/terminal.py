"""Draws sections in a terminal, or as plain text into a pipe."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import click
import rich.table
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from onlinetrace.notify import printable
from onlinetrace.report.sections import Section, Table
from onlinetrace.store import format1

_UNWRAPPED = 10_000


def print_json(value: object) -> None:
    click.echo(format1.encoded(value, indent=2).decode())


def print_sections(sections: Iterable[Section]) -> None:
    if sys.stdout.isatty():
        console = Console()
        for index, section in enumerate(sections):
            console.print(*([""] if index else []), *_body(section, True), sep="\n")
            for command in section.commands:
                console.print(_text(f"  {command}", "cyan"), soft_wrap=True)
    else:
        click.echo(plain(sections), nl=False)


def plain(sections: Iterable[Section]) -> str:
    """No line is wrapped or padded, so that `grep` finds whole ones."""
    console = Console(width=_UNWRAPPED, force_terminal=False, color_system=None)
    with console.capture() as captured:
        console.print(drawn(sections, swatches=False))
    return "".join(f"{line.rstrip()}\n" for line in captured.get().splitlines())


def drawn(sections: Iterable[Section], swatches: bool = True) -> Group:
    parts: list[RenderableType] = []
    for section in sections:
        parts += ["", *_body(section, swatches), *(_text(f"  {line}", "cyan") for line in section.commands)]
    return Group(*parts[1:])


@contextmanager
def progress(label: str, bounded: bool = True) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with the fraction done. The bar shows if standard error is a terminal."""
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task(label, total=1 if bounded else None)
        yield lambda done: bar.update(task, completed=done)


def _body(section: Section, swatches: bool) -> list[RenderableType]:
    parts: list[RenderableType] = [_text(line) for line in section.lines]
    for index, table in enumerate(table for table in section.tables if table.rows):
        parts += [*([""] if index else []), _table(table, swatches)]
    parts += [_text(note, "dim") for note in section.notes]
    return [_text(section.title, "bold"), *(Padding(part, (0, 0, 0, 2), expand=False) for part in parts)]


def _table(table: Table, swatches: bool) -> rich.table.Table:
    grid = rich.table.Table(box=None, pad_edge=False, header_style="dim", show_header=any(table.columns))
    for name, align in zip(table.columns, table.align, strict=True):
        right = align == "r"
        grid.add_column(_text(name), justify="right" if right else "left", no_wrap=right, overflow="fold")
    for index, row in enumerate(table.rows):
        cells = [_text(cell) for cell in row]
        if swatches and table.colours:
            cells[0] = Text.assemble(("■ ", table.colours[index]), cells[0])
        grid.add_row(*cells)
    return grid


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)
