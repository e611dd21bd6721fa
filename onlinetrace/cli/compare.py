"""`onlinetrace compare`: which of two runs is faster, why, and whether the comparison is fair."""

from pathlib import Path

import click

from onlinetrace.cli._across import FOLDER, outputs, read_runs, show
from onlinetrace.compare.repeats import Repeats
from onlinetrace.errors import InputError
from onlinetrace.model.notices import Notice
from onlinetrace.notify import printable
from onlinetrace.report.wording.across import sentence

_FAILED, _CANNOT_TELL = 1, 3


@click.command("compare")
@click.argument("a", type=FOLDER)
@click.argument("b", type=FOLDER)
@click.option(
    "--fail-slower",
    metavar="5%",
    help="Exit with 1 if B is slower by more than this, unless noise explains it.",
)
@click.option(
    "--fail-if",
    metavar="CONDITION",
    multiple=True,
    help="Exit with 1 if this holds of B's report, such as 'efficiency.load_balance<0.9'. May be repeated.",
)
@click.option("--strict", is_flag=True, help="Exit with 3 if the runs cannot tell.")
@click.option(
    "--history",
    type=FOLDER,
    metavar="DIR",
    multiple=True,
    help="Earlier runs, or a folder of them, to judge noise and fairness by. May be repeated.",
)
@outputs
def command(
    a: Path,
    b: Path,
    fail_slower: str | None,
    fail_if: tuple[str, ...],
    strict: bool,
    history: tuple[Path, ...],
    as_json: bool,
    html: Path | None,
) -> None:
    """Say whether B is faster than A, and why. Each is a run, or a folder of repeats."""
    from onlinetrace.compare import gate
    from onlinetrace.compare.two_runs import compare
    from onlinetrace.report.across.compare import sections

    allowed = None if fail_slower is None else gate.parse_percentage(fail_slower)
    conditions = list(map(gate.parse_condition, fail_if))
    first, second = read_runs([a]), read_runs([b])
    for run in Repeats(first).typical, Repeats(second).typical:
        if (allowed is not None or conditions) and not run.finished and not strict:  # or a crash would pass
            option = "--fail-if" if allowed is None else "--fail-slower"
            raise InputError(f"{run.name} is {run.report.state}, and {option} needs finished runs.")
    outcomes = [gate.check_condition(condition, Repeats(second).runs) for condition in conditions]
    result = compare(first, second, read_runs(history))
    if allowed is not None:
        outcomes.append(gate.check_time(result, allowed, strict))
    needs_interval = allowed is not None or not conditions
    if strict and (result.obstacle or (needs_interval and not result.interval)):
        outcomes.append(gate.GateResult(None, result.obstacle or Notice("no_repeats")))
    show(result, sections(result), as_json, html)
    for outcome in outcomes:
        if outcome.notice:
            click.echo(f"onlinetrace: {printable(sentence(outcome.notice))}", err=True)
    if any(outcome.failed for outcome in outcomes):
        click.get_current_context().exit(_FAILED)
    if strict and any(outcome.failed is None for outcome in outcomes):
        click.get_current_context().exit(_CANNOT_TELL)
