"""What tests do to a report and its page, and ask of them."""

import json
from pathlib import Path

from click.testing import CliRunner

from onlinetrace.cli.main import commands
from onlinetrace.report.page import Page
from onlinetrace.store import layout
from onlinetrace.store.folder import RunFolder

PLOT = "document.querySelector('#{} .js-plotly-plot')"
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
LOAD = {"mean": 3.0, "max": 3.5, "slowest": 0, "elapsed": 4.0}
SEGFAULT = {
    "sentence": "Rank 2 died of SIGSEGV after MPI_Allreduce at <b>ring.c</b>:100.",
    "ranks": [
        {"rank": rank, "how": "died", "signal": signal, "exit_status": None, "time": time}
        | {"in_call": in_call, "call": call, "code": "<b>ring.c</b>:100"}
        for rank, signal, in_call, call, time in (
            (2, "SIGSEGV", False, "MPI_Allreduce", 3.0),
            (0, "SIGTERM", True, "MPI_Barrier", 3.9),
        )
    ],
}
HANG = {
    "lines": ["Nothing has moved for 40 s.", "Ranks 0-3: waiting in MPI_Recv at ring.c:60."],
    "since": 2.0,
    "duration": 40.0,
    "whole_job": True,
}


def invoke(*arguments):
    return CliRunner().invoke(commands, [str(word) for word in arguments], catch_exceptions=False)


def stored(path):
    return json.loads(path.read_text())


def written(folder, page=None):
    (page or Page(folder / layout.PAGE)).write(RunFolder(folder))
    return folder / layout.PAGE


def traces(page, section):
    return page.evaluate(PLOT.format(section) + ".data")


def span(page, section):
    """The times in view."""
    if section == "timeline":
        return [float(time) for time in page.get_attribute(".lanes", "data-range").split(",")]
    return page.evaluate(PLOT.format(section) + ".layout.xaxis.range")


def plot_area(page, section):
    area = page.locator(f"#{section} :is(.nsewdrag, canvas)").first
    area.evaluate("node => node.scrollIntoView({block: 'center'})")
    return area.bounding_box()


def zoom(page, section):
    """Drags over a fifth of the plot."""
    box, before = plot_area(page, section), span(page, section)
    page.mouse.move(box["x"] + 0.3 * box["width"], box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.5 * box["width"], box["y"] + 20, steps=3)
    page.mouse.up()
    if section != "timeline":
        page.wait_for_function(f"() => {PLOT.format(section)}.layout.xaxis.range[0] > {before[0]}")


def table(page, section):
    """The rows of its first table, each a dictionary by heading."""
    return (
        page.locator(f"#{section} tbody")
        .first.locator("tr")
        .evaluate_all(
            """rows => rows.map((row) => Object.fromEntries(
                [...row.querySelectorAll('[data-label]')].map((cell) => [cell.dataset.label, cell.textContent])))"""
        )
    )


def faults(page):
    """What a reader would find cut off, squeezed, overprinted or too faint."""
    return page.evaluate(Path(__file__).with_name("faults.js").read_text())
