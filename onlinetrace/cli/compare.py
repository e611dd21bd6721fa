"""`onlinetrace compare`: which of two runs is faster, why, and whether the comparison is fair."""

import re
import unicodedata
from pathlib import Path

import click

from onlinetrace.cli._across import FOLDER, outputs, read_run, read_runs, show
from onlinetrace.errors import InputError
from onlinetrace.report.across.compare import sections


@click.command("compare")
@click.argument("a", type=FOLDER)
@click.argument("b", type=FOLDER)
@click.option(
    "--fail-slower", metavar="5%", help="Exit with 1 if B is slower by more than this, beyond noise."
)
@click.option(
    "--history",
    type=FOLDER,
    metavar="DIR",
    multiple=True,
    help="Earlier runs, or a folder of them, to judge noise and fairness by. May be repeated.",
)
@outputs
def command(
    a: Path, b: Path, fail_slower: str | None, history: tuple[Path, ...], as_json: bool, html: Path | None
) -> None:
    """Say whether run B is faster than run A, and why."""
    from onlinetrace.runs.compare import compare, is_slower

    allowed = None if fail_slower is None else _percentage(fail_slower)
    runs = read_run(a), read_run(b)
    for run in runs:
        if allowed is not None and not run.finished:  # or a crash would pass for a speed-up
            raise InputError(f"{run.name} is {run.report['state']}, and --fail-slower needs finished runs.")
    result = compare(*runs, read_runs(history, detail=False))
    show(result, sections(result), as_json, html)
    if allowed is None or 1 / result["speedup"] - 1 <= allowed:
        return
    slower = (
        f"onlinetrace: B took {1 / result['speedup'] - 1:.1%} longer than A, more than {100 * allowed:g}%"
    )
    if not is_slower(result, allowed):
        click.echo(f"{slower}, but noise can explain it. Run longer or on a quieter machine.", err=True)
        return
    click.echo(f"{slower}.{' The comparison is not fair.' if result['fair'] is False else ''}", err=True)
    click.get_current_context().exit(1)


def _percentage(text: str) -> float:
    """A bare 0.5 could be half of one per cent or fifty."""
    plain = unicodedata.normalize("NFKC", text).strip("\ufeff").strip()
    match = re.fullmatch(r"\+?([0-9]{1,6}\.?[0-9]{0,9}|\.[0-9]{1,9})\s*%", plain)
    if not match:
        raise InputError(f"--fail-slower {text[:40]!r} is not a percentage. Write it like 5% or 2.5%.")
    return float(match[1]) / 100
