"""What-ifs: replays every region in full with a change, and weights the result to the whole run."""

from collections.abc import Callable

from onlinetrace.analyses.answers import fields, regions
from onlinetrace.analyses.answers.places import Places
from onlinetrace.analyses.answers.regions import Standing
from onlinetrace.analyses.answers.verdict import whole_run
from onlinetrace.errors import InputError
from onlinetrace.insight.changes import NO_CHANGE, WhatIf
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json


def predict(folder: RunFolder, change: WhatIf, done: Callable[[float], None] = lambda share: None) -> Json:
    """`done` is told the share of the regions that have been replayed."""
    report, places = folder.report, Places(folder.sites)
    known = sorted(cluster["id"] for cluster in report["clusters"])
    for cluster in set(change.clusters) - set(known):
        listed = ", ".join(map(str, known)) or "none"
        raise InputError(f"{folder.path} has no cluster {cluster}. Its clusters are: {listed}.")

    standing, weights = [], regions.weights(report)
    for count, (number, weight) in enumerate(weights.items()):
        done(count / len(weights))
        region = folder.region(number)
        if replayed := regions.replay_whole(folder, region, change):
            standing.append(Standing(region, replayed, weight))
    if not standing:
        raise InputError(
            f"{folder.path} holds no region to replay. If its job is running, wait, or ask for one with "
            "`onlinetrace capture`; otherwise run it again for longer, or with a larger --budget."
        )

    measured, covered = report["elapsed"], sum(each.weight for each in standing)
    ratio = sum(weight * found.study.predicted / found.study.time for _, found, weight in standing) / covered
    unseen, unseen_compute = regions.unseen(folder, standing, 1 - covered)
    predicted = measured * ((1 - unseen) * ratio + unseen - unseen_compute * (1 - 1 / change.compute))
    return {
        "measured": measured,
        "predicted": predicted,
        "speedup": measured / predicted if predicted > 0 else None,
        "uncovered": max(1 - covered, 0),
        "unseen": unseen,
        "regions": [_region(each) for each in standing],
        "critical_path": [
            fields.critical_path(each.region["id"], each.replayed.study, places) for each in standing
        ],
        **(
            whole_run(report, regions.extended(standing, (1 - unseen) / covered), places)
            if change == NO_CHANGE
            else {}
        ),
        "warnings": [{"code": code, "message": text} for code, text in _warnings(folder, standing).items()],
    }


def _region(standing: Standing) -> Json:
    region, replayed, weight = standing
    study = replayed.study
    return {
        "id": region["id"],
        "coverage": weight,
        "measured": study.time / 1e9,
        "replayed": study.replayed / 1e9,
        "predicted": study.predicted / 1e9,
        "efficiency": fields.region_efficiency(replayed),
        "replay": fields.replay_check(replayed),
    }


def _warnings(folder: RunFolder, standing: list[Standing]) -> dict[str, str]:
    warnings, report = regions.doubts(standing), folder.report
    if report["state"] != "finished":
        warnings["unfinished"] = (
            f"The job is {report['state']}, so these times are for the part that was recorded."
        )
    if any(len(each.replayed.study.useful) < report["ranks"] for each in standing):
        warnings["fewer_ranks"] = (
            "A region holds only some of the ranks, and the others are taken to keep up."
        )
    return warnings
