"""`onlinetrace predict`: how long the job would take after a change."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from onlinetrace.cli._allocator import keep_freed_memory
from onlinetrace.errors import InputError
from onlinetrace.model.findings import Findings
from onlinetrace.report import terminal
from onlinetrace.report.sections import Section, Table
from onlinetrace.report.wording.render import put_in_words
from onlinetrace.report.words import number, percent, seconds, shell_path
from onlinetrace.store.folder import RunFolder
from onlinetrace.units import parse_rate, parse_time

if TYPE_CHECKING:
    from onlinetrace.answers.predict import Prediction

_KINDS = ("compute", "kernel", "copy", "collective", "runtime")  # waits follow from these
_LARGEST_FACTOR = 1e6
_LONGEST_LATENCY = 60.0
_LEAST_BANDWIDTH = 1000.0
_SMALLEST_ON_PATH = 0.005


@click.command("predict")
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--compute", metavar="FACTOR", help="All computation is that many times faster.")
@click.option(
    "--cluster", "clusters", metavar="ID=FACTOR", multiple=True, help="One cluster is. May be repeated."
)
@click.option(
    "--function", "functions", metavar="NAME=FACTOR", multiple=True, help="One function is. May be repeated."
)
@click.option(
    "--kind", "kinds", metavar="KIND=FACTOR", multiple=True, help="One kind of span is. May be repeated."
)
@click.option("--balanced", is_flag=True, help="The work is spread evenly over the ranks.")
@click.option("--latency", metavar="TIME", help="The network has this latency, such as 2us.")
@click.option(
    "--bandwidth", metavar="RATE", help="The network has this bandwidth, such as 10GB/s or 100Gbit/s."
)
@click.option("--json", "as_json", is_flag=True, help="Print every field, as JSON.")
def command(
    directory: Path,
    compute: str | None,
    clusters: tuple[str, ...],
    functions: tuple[str, ...],
    kinds: tuple[str, ...],
    balanced: bool,
    latency: str | None,
    bandwidth: str | None,
    as_json: bool,
) -> None:
    """Predict the run time after a change, by replaying the kept regions."""
    keep_freed_memory()
    from onlinetrace.answers.faster import with_faster_functions
    from onlinetrace.answers.predict import predict
    from onlinetrace.replay.changes import WhatIf

    change = WhatIf(
        compute=1.0 if compute is None else _factor(compute, "--compute"),
        clusters=_clusters(clusters),
        kinds=_kinds(kinds),
        balanced=balanced,
        latency=None if latency is None else parse_time(latency),
        bandwidth=None if bandwidth is None else parse_rate(bandwidth),
    )
    if change.latency is not None and change.latency > _LONGEST_LATENCY:
        raise InputError(f"--latency {latency} is too long. Give at most 1min; milliseconds are written ms.")
    if change.bandwidth is not None and change.bandwidth < _LEAST_BANDWIDTH:
        raise InputError(f"--bandwidth {bandwidth} is too small. Give at least 1kB/s.")
    folder = RunFolder(directory)
    if functions:
        change = with_faster_functions(folder, change, _functions(functions))
    with terminal.progress("Replaying") as done:
        result = predict(folder, change, done)
    findings = Findings(result.efficiency or None, verdict=result.verdict or None)
    put_in_words(replace(folder.report, findings=findings, warnings=result.warnings))
    if as_json:
        terminal.print_json(result)
    else:
        terminal.print_sections(_sections(result, folder.path))


def _factor(text: str, option: str) -> float:
    match = re.fullmatch(
        r"\s*\+?((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?)\s*x?\s*", text, re.IGNORECASE
    )
    if not match or not 1 / _LARGEST_FACTOR <= float(match[1]) <= _LARGEST_FACTOR:
        raise InputError(
            f"{option}: {text[:40]!r} is not a factor from 0.000001 to 1000000. "
            "Write 2 for twice as fast, or 0.5 for half as fast."
        )
    return float(match[1])


def _clusters(texts: tuple[str, ...]) -> dict[int, float]:
    factors: dict[int, float] = {}
    for text in texts:
        match = re.fullmatch(r"\s*([0-9]{1,9})\s*=(.*)", text)
        if not match:
            raise InputError(
                f"--cluster: {text[:40]!r} is not ID=FACTOR. Write 3=2 to make cluster 3 twice as fast."
            )
        if int(match[1]) in factors:
            raise InputError(f"--cluster names cluster {int(match[1])} twice. Give each cluster once.")
        factors[int(match[1])] = _factor(match[2], "--cluster")
    return factors


def _kinds(texts: tuple[str, ...]) -> dict[str, float]:
    factors: dict[str, float] = {}
    for text in texts:
        kind, _, factor = (part.strip().lower() for part in text.partition("="))
        if kind not in _KINDS:
            raise InputError(f"--kind: {text[:40]!r} is not KIND=FACTOR, with one of {', '.join(_KINDS)}.")
        if kind in factors:
            raise InputError(f"--kind names {kind} twice. Give it once.")
        factors[kind] = _factor(factor, "--kind")
    return factors


def _functions(texts: tuple[str, ...]) -> dict[str, float]:
    factors: dict[str, float] = {}
    for text in texts:
        name, _, factor = (part.strip() for part in text.rpartition("="))
        if not name:
            raise InputError(
                f"--function: {text[:40]!r} is not NAME=FACTOR. Write force=2 to make force twice as fast."
            )
        if name in factors:
            raise InputError(f"--function names {name} twice. Give it once.")
        factors[name] = _factor(factor, "--function")
    return factors


def _sections(result: "Prediction", path: Path) -> list[Section]:
    headline = (
        f"{seconds(result.predicted)} predicted, {seconds(result.measured)} measured: "
        f"a speed-up of {number(result.speedup, 2)}."
    )
    rows = [
        [
            str(region.id),
            percent(region.coverage),
            seconds(region.measured),
            seconds(region.predicted),
            f"{region.replay.error:+.2%}",
        ]
        for region in result.regions
    ]
    table = Table(
        ["region", "stands for", "measured", "predicted", "error of an unchanged replay"], "rrrrr", rows
    )
    unseen = f" The other {percent(result.unseen)} is worked out from the totals." if result.unseen else ""
    notes = [
        f"No region covers {percent(result.uncovered)} of the run. Code that the regions hold is taken to "
        f"change there as it does in them.{unseen}",
        *(warning.message for warning in result.warnings),
    ]
    if not (verdict := result.verdict):
        return [
            Section("Prediction", [headline], [table], notes=notes),
            _path(result, "Critical path after the change"),
        ]
    commands = [
        f"onlinetrace predict {shell_path(path)} {option}" for option in ("--compute 2", "--balanced")
    ]
    return [
        Section("Prediction", ["No change was asked for."], [table], notes=notes),
        _path(result, "Critical path"),
        Section("Verdict", [verdict.sentence, *(loss.text for loss in verdict.losses)], commands=commands),
    ]


def _path(result: "Prediction", title: str) -> Section:
    _, path = max(zip(result.regions, result.critical_path, strict=True), key=lambda pair: pair[0].coverage)
    rows = [
        [
            percent(place.share),
            place.call or "computing",
            f"the host, before {place.span}" if place.span and not place.call else place.code or "-",
        ]
        for place in path.sites
        if place.share >= _SMALLEST_ON_PATH
    ]
    return Section(f"{title}, in region {path.region}", tables=[Table(["share", "in", "code"], "rll", rows)])
