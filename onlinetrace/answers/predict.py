"""What-ifs: replays every region in full with a change, and weights the result to the whole run."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from onlinetrace.answers import device_totals, devices, fields, groups, regions, totals
from onlinetrace.answers.attribution import account
from onlinetrace.answers.places import Places
from onlinetrace.answers.regions import Standing
from onlinetrace.answers.savings import Savings
from onlinetrace.errors import InputError
from onlinetrace.replay.changes import NO_CHANGE, WhatIf
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json

_OF_REPLAYS = ("inferred", "some_ranks", "fewer_ranks", "unpaired", "left_out")  # the report's warnings


def predict(folder: RunFolder, change: WhatIf, done: Callable[[float], None] = lambda share: None) -> Json:
    """`done` is told the share of the regions that have been replayed."""
    report, places = folder.report, Places(folder.sites)
    known = sorted(cluster["id"] for cluster in report["clusters"])
    for cluster in set(change.clusters) - set(known):
        listed = ", ".join(map(str, known)) or "none"
        raise InputError(f"{folder.path} has no cluster {cluster}. Its clusters are: {listed}.")

    # The replay of calls alone takes the time that a host waits for its devices as it is.
    if device_totals.has_devices(report) and (change.kinds or report.get("source") or _suits_lanes(change)):
        return _with_devices(folder, change)
    if others := change.kinds.keys() - {"compute"}:
        raise InputError(
            f"{folder.path} has no devices, so no span is a {min(others)}. Use --kind compute=FACTOR."
        )
    if change.balanced:
        change = replace(change, groups=groups.members(folder.detail.get("groups") or []))

    def progress(count: int, share: float) -> None:
        done((count + share) / len(weights))

    standing, weights = [], regions.weights(report)
    for count, (number, weight) in enumerate(weights.items()):
        region = folder.region(number)
        if replayed := regions.replay_whole(folder, region, change, partial(progress, count)):
            standing.append(Standing(region, replayed, weight))
    exact = totals.of_run(folder, places)
    if not standing or not exact:
        raise InputError(
            f"{folder.path} holds no region to replay. If its job is running, wait, or ask for one with "
            "`onlinetrace capture`; otherwise run it again for longer, or with a larger --budget."
        )

    measured, covered = report["elapsed"], sum(each.weight for each in standing)
    savings = Savings(folder, exact, account(exact, standing, places), standing, change)
    predicted = measured * (1 - savings.of_run())
    return {
        "measured": measured,
        "predicted": predicted,
        "speedup": measured / predicted if predicted > 0 else None,
        "uncovered": max(1 - covered, 0),
        "unseen": min(savings.unseen, max(1 - covered, 0)),
        "regions": [_region(each) for each in standing],
        "critical_path": [
            fields.critical_path(each.region["id"], each.replayed.study, places) for each in standing
        ],
        **(fields.whole_run(folder, standing, places) if change == NO_CHANGE else {}),
        "warnings": [{"code": code, "message": text} for code, text in _warnings(folder, standing).items()],
    }


def _suits_lanes(change: WhatIf) -> bool:
    return replace(change, compute=1.0, kinds={}, balanced=False) == NO_CHANGE


def _with_devices(folder: RunFolder, change: WhatIf) -> Json:
    report, run = folder.report, devices.DeviceRun(folder)
    if not _suits_lanes(change) or not run.regions:
        raise InputError(
            f"{folder.path} has devices. Only --kind, --compute and --balanced apply, to regions with spans."
        )
    faster = {**change.kinds, "compute": change.compute * change.spans}
    left = run.left(faster, change.balanced)
    outcomes = [(each, each.graph.replay(faster, not change.balanced)) for each in run.regions]
    return {
        "measured": report["elapsed"],
        "predicted": report["elapsed"] * left,
        "speedup": 1 / left,
        "uncovered": max(1 - sum(each.weight for each in run.regions), 0),
        "unseen": None,
        "regions": [
            {
                "id": each.region,
                "coverage": each.weight,
                "measured": each.graph.measured / 1e9,
                "replayed": float(each.unchanged.ends.max()) / 1e9,
                "predicted": float(outcome.ends.mean() if change.balanced else outcome.ends.max()) / 1e9,
                "efficiency": folder.region(each.region).get("efficiency"),
                "replay": devices.replay_check(each),
            }
            for each, outcome in outcomes
        ],
        "critical_path": [devices.critical_path(*each) for each in outcomes],
        **{
            name: report[name]
            for name in ("efficiency", "breakdown", "waiting", "verdict")
            if change == NO_CHANGE
        },
        "warnings": [
            *(each for each in report["warnings"] if each["code"] in _OF_REPLAYS),
            *({"code": code, "message": text} for code, text in _unfinished(report).items()),
        ],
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


def _unfinished(report: Json) -> dict[str, str]:
    if report["state"] == "finished":
        return {}
    return {"unfinished": f"The job is {report['state']}, so these times are for the part that was recorded."}


def _warnings(folder: RunFolder, standing: list[Standing]) -> dict[str, str]:
    warnings, report = regions.warnings_of(standing), folder.report
    if {"parts_of_regions", "regions", "edges"} & {*(report.get("left_out") or ())}:
        warnings |= {
            each["code"]: each["message"] for each in report["warnings"] if each["code"] == "left_out"
        }
    warnings |= _unfinished(report)
    if any(len(each.replayed.study.useful) < report["ranks"] for each in standing):
        warnings["fewer_ranks"] = (
            "A region holds only some of the ranks, and the others are taken to keep up."
        )
    return warnings
