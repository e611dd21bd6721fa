"""What `compare`, `scaling` and `variability` share: reading many run folders, and their outputs."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click
from msgspec import Struct

from onlinetrace.compare.reading import StoredRun
from onlinetrace.compare.run import Run
from onlinetrace.errors import InputError
from onlinetrace.report import terminal
from onlinetrace.report.document import check_page_name, write_page
from onlinetrace.report.sections import Section
from onlinetrace.report.wording.across import worded
from onlinetrace.store import archive, layout

FOLDER = click.Path(path_type=Path)
MOST_RUNS = 2000


def outputs(command: Callable[..., Any]) -> Callable[..., Any]:
    as_json = click.option("--json", "as_json", is_flag=True, help="Print every field, as JSON.")
    page = click.option("--html", type=FOLDER, metavar="FILE", help="Also write an offline page with plots.")
    return as_json(page(command))


def read_runs(paths: Iterable[Path]) -> list[Run]:
    """A folder that holds run folders or archives stands for all of them."""
    folders: list[Path] = []
    for path in paths:
        inside = [] if layout.has_report(path) else sorted(filter(_is_run, path.glob("*")))
        folders += inside or [path]
    if len(folders) > MOST_RUNS:
        raise InputError(f"That is {len(folders):,} runs, and the limit is {MOST_RUNS:,}. Give the latest.")
    return list(map(StoredRun, folders))


def _is_run(path: Path) -> bool:
    return layout.has_report(path) or archive.may_hold_a_run(path)


def show(result: Struct, sections: list[Section], as_json: bool, html: Path | None) -> None:
    if html:
        check_page_name(html)
        write_page(html, f"onlinetrace {click.get_current_context().info_name}", sections)
    if as_json:
        terminal.print_json(worded(result))
    else:
        plots = f"The plots are in {html}." if html else "Add --html FILE.html for plots."
        terminal.print_sections([*sections, Section("Next", [plots])])
