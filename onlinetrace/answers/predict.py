"""What-ifs: replays every region in full with a change, and weights the result to the whole run."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from msgspec import UNSET, Struct, UnsetType

from onlinetrace.analysis import efficiency, paths, totals
from onlinetrace.analysis.analyse import analyse
from onlinetrace.analysis.books import Books
from onlinetrace.analysis.cause import claimed
from onlinetrace.analysis.replays import Standing
from onlinetrace.answers import regions
from onlinetrace.answers.devices import device_replays
from onlinetrace.answers.savings import Savings
from onlinetrace.errors import InputError
from onlinetrace.model import findings
from onlinetrace.model.notices import Notice, ReportWarning, with_notices
from onlinetrace.model.report import Report
from onlinetrace.ranges import parse_ranks
from onlinetrace.replay.changes import NO_CHANGE, WhatIf
from onlinetrace.store.folder import RunFolder

_OF_REPLAYS = ("inferred", "some_ranks", "fewer_ranks", "unpaired", "left_out")  # the report's warnings
_LEFT_OUT_OF_REPLAYS = {"parts_of_regions", "regions", "edges"}


class PredictedRegion(Struct):
    id: int
    coverage: float
    measured: float
    replayed: float
    predicted: float
    efficiency: findings.Efficiency | None
    replay: findings.ReplayCheck


class Prediction(Struct):
    """docs/formats.md gives each field's meaning."""

    measured: float
    predicted: float
    speedup: float | None
    uncovered: float
    unseen: float | None
    regions: list[PredictedRegion]
    critical_path: list[findings.CriticalPath]
    warnings: list[ReportWarning]
    # Only without a change.
    efficiency: findings.RunEfficiency | UnsetType | None = UNSET
    breakdown: findings.Breakdown | UnsetType | None = UNSET
    groups: list[findings.GroupFindings] | UnsetType = UNSET
    waiting: list[findings.Wait] | UnsetType = UNSET
    verdict: findings.Verdict | UnsetType | None = UNSET

    def add(self, known: findings.Findings) -> None:
        self.efficiency, self.breakdown, self.groups = known.efficiency, known.breakdown, known.groups
        self.waiting, self.verdict = known.waiting, known.verdict


def predict(
    folder: RunFolder, change: WhatIf, done: Callable[[float], None] = lambda share: None
) -> Prediction:
    """`done` is told the share of the regions that have been replayed."""
    report = folder.report
    known = sorted(cluster.id for cluster in report.clusters)
    for cluster in set(change.clusters) - set(known):
        listed = ", ".join(map(str, known)) or "none"
        raise InputError(f"{folder.path} has no cluster {cluster}. Its clusters are: {listed}.")
    # The replay of calls alone takes the time that a host waits for its devices as it is.
    if report.device_totals and (change.kinds or report.source or _suits_lanes(change)):
        return _with_devices(folder, change)
    if others := change.kinds.keys() - {"compute"}:
        raise InputError(
            f"{folder.path} has no devices, so no span is a {min(others)}. Use --kind compute=FACTOR."
        )
    if change.balanced and len(groups := folder.detail.groups) > 1:
        change = replace(change, groups=tuple(tuple(parse_ranks(group.ranks)) for group in groups))
    return _with_calls(folder, change, done)


def _with_calls(folder: RunFolder, change: WhatIf, done: Callable[[float], None]) -> Prediction:
    def progress(count: int, share: float) -> None:
        done((count + share) / len(weights))

    run, standing, weights = folder.documents, [], regions.weights(folder.report)
    for count, (number, weight) in enumerate(weights.items()):
        region = folder.region(number)
        if replayed := regions.replay_whole(folder, region, change, partial(progress, count)):
            standing.append(Standing(region, replayed, weight, region.behaviour))
    if not standing or not (whole := totals.of_run(run)):
        raise InputError(
            f"{folder.path} holds no region to replay. If its job is running, wait, or ask for one with "
            "`onlinetrace capture`; otherwise run it again for longer, or with a larger --budget."
        )
    books = Books(run, whole, standing)
    claimed(books)
    savings, uncovered = Savings(books, change), max(1 - sum(region.weight for region in standing), 0)
    left = 1 - savings.of_run()
    notices = regions.unpaired_notices(standing)
    if any(len(region.replayed.study.useful) < run.report.ranks for region in standing):
        notices.append(Notice("fewer_ranks", "replay"))
    is_thinned = _LEFT_OUT_OF_REPLAYS.intersection(run.report.left_out or ())
    prediction = Prediction(
        measured=run.report.elapsed,
        predicted=run.report.elapsed * left,
        speedup=1 / left if left > 0 else None,
        uncovered=uncovered,
        unseen=min(savings.unseen, uncovered),
        regions=list(map(_region, standing)),
        critical_path=[
            paths.of_calls(region.region.id, region.replayed.study, run.sites) for region in standing
        ],
        warnings=with_notices(_warnings(run.report, ("left_out",) if is_thinned else ()), *notices),
    )
    if change == NO_CHANGE:
        prediction.add(analyse(run, standing))
    return prediction


def _region(standing: Standing) -> PredictedRegion:
    replayed, study = standing.replayed, standing.replayed.study
    times = study.time / 1e9, study.replayed / 1e9, study.predicted / 1e9
    checks = efficiency.of_region(replayed), paths.check_of_calls(replayed)
    return PredictedRegion(standing.region.id, standing.weight, *times, *checks)


def _suits_lanes(change: WhatIf) -> bool:
    return replace(change, compute=1.0, kinds={}, balanced=False) == NO_CHANGE


def _with_devices(folder: RunFolder, change: WhatIf) -> Prediction:
    report, replays = folder.report, device_replays(folder)
    if not _suits_lanes(change) or not replays.regions:
        raise InputError(
            f"{folder.path} has devices. Only --kind, --compute and --balanced apply, to regions with spans."
        )
    faster = {**change.kinds, "compute": change.compute * change.spans}
    left = 1 - replays.gain(faster, change.balanced)
    outcomes = [(region, region.graph.replay(faster, not change.balanced)) for region in replays.regions]
    prediction = Prediction(
        measured=report.elapsed,
        predicted=report.elapsed * left,
        speedup=1 / left if left > 0 else None,
        uncovered=max(1 - sum(region.weight for region in replays.regions), 0),
        unseen=None,
        regions=[
            PredictedRegion(
                id=region.id,
                coverage=region.weight,
                measured=region.graph.measured / 1e9,
                replayed=region.unchanged.ends.max() / 1e9,
                predicted=(outcome.ends.mean() if change.balanced else outcome.ends.max()) / 1e9,
                efficiency=report.findings.of_region(region.id).efficiency,
                replay=paths.check_of_spans(region),
            )
            for region, outcome in outcomes
        ],
        critical_path=[paths.of_spans(region, outcome) for region, outcome in outcomes],
        warnings=_warnings(report, _OF_REPLAYS),
    )
    if change == NO_CHANGE:
        prediction.add(report.findings)
    return prediction


def _warnings(report: Report, codes: tuple[str, ...]) -> list[ReportWarning]:
    """Those of the report that bear on a prediction."""
    unfinished = [Notice("unfinished", "prediction", names={"state": report.state})] * (
        report.state != "finished"
    )
    return with_notices([warning for warning in report.warnings if warning.code in codes], *unfinished)
