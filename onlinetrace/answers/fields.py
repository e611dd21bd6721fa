"""The report's `efficiency`, `breakdown`, `groups`, `waiting`, `verdict` and `critical_path`."""

from collections import defaultdict
from itertools import zip_longest

from onlinetrace.answers import groups, threads, totals
from onlinetrace.answers.accounts import BREAKDOWN, Accounts
from onlinetrace.answers.attribution import account
from onlinetrace.answers.places import Places, rank_list
from onlinetrace.answers.regions import MOST_BLIND, Replayed, Standing
from onlinetrace.answers.verdict import verdict
from onlinetrace.model.old_report import hung_first
from onlinetrace.replay.efficiency import tree
from onlinetrace.replay.losses import Loss, Part, Spent
from onlinetrace.replay.study import Study
from onlinetrace.replay.waiting import State
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json

_LISTED = 8
_SMALLEST_WAIT = 0.0005
_MOST_UNEXPLAINED = 0.1  # with more, serialisation cannot be told from transfer
_STATES: dict[Loss, State] = {
    "blocked": State.BLOCKED,
    "io": State.BLOCKED,
    "off_cpu": State.OFF_CPU,
    "transfer": State.IN_MPI,
}


def whole_run(folder: RunFolder, standing: list[Standing], places: Places) -> Json:
    if not (exact := totals.of_run(folder, places)):
        return _with_threads(_unmeasured(), folder) | {
            "groups": [],
            "waiting": [],
            "verdict": _bad_ending(folder.report)
            or {"sentence": "Nothing has been measured yet.", "losses": []},
        }
    accounts = account(exact, standing, places)
    figures = _with_threads(_figures(exact, accounts), folder)
    return figures | {
        "groups": _groups(folder, exact, figures, standing, places),
        "waiting": _waiting(accounts, exact.ranks, places),
        "verdict": _bad_ending(folder.report) or verdict(folder, exact, accounts, places),
    }


def _bad_ending(report: Json) -> Json | None:
    """Such a job needs no tuning yet."""
    if hung_first(report):
        return {"sentence": " ".join(report["hang"]["lines"][:3]), "losses": []}
    return {"sentence": report["ending"]["sentence"], "losses": []} if report.get("ending") else None


def _with_threads(figures: Json, folder: RunFolder) -> Json:
    return figures | {
        "efficiency": figures["efficiency"] | threads.efficiency(folder.report) | {"device": None}
    }


def _groups(
    folder: RunFolder, run: totals.Totals, figures: Json, standing: list[Standing], places: Places
) -> list[Json]:
    listed, found = folder.detail.get("groups") or [], []
    better, _ = groups.better_sizes(listed, run.load["elapsed"]) or ([], 0)
    for group, size in zip_longest(listed, better):
        if len(listed) > 1:
            exact = totals.of_group(folder, run, group, places)
            figures = _figures(exact, account(exact, standing, places)) if exact else _unmeasured()
        found.append(
            {name: group[name] for name in ("ranks", "size", "program", "role")}
            | figures
            | {"better_size": size}
        )
    return found


def of_stages(folder: RunFolder, standing: list[list[Standing]], places: Places) -> list[Json]:
    """Each stage's `efficiency` and `breakdown`, from the regions that show it."""
    run, found = totals.of_run(folder, places), []
    for stage, own in zip(folder.report["stages"], standing, strict=True):
        exact = run and totals.of_stage(run, stage, folder.detail["behaviours"], places)
        weights = sum(each.weight for each in own)
        own = [each._replace(weight=each.weight / weights) for each in own]
        found.append(_figures(exact, account(exact, own, places)) if exact else _unmeasured())
    return found


def _unmeasured() -> Json:
    breakdown = dict.fromkeys(BREAKDOWN, 0.0) | {"unexplained": 1.0}
    return {"efficiency": tree(0, 0, 0) | {"off_cpu": None}, "breakdown": breakdown}


def _figures(exact: totals.Totals, accounts: Accounts) -> Json:
    load, breakdown = exact.load, accounts.breakdown()
    known = accounts.transfer is not None and breakdown["unexplained"] <= _MOST_UNEXPLAINED
    ideal = (1 - (accounts.transfer or 0)) * load["elapsed"] if known else None
    efficiency = tree(load["mean"], load["max"], load["elapsed"], ideal) | {"off_cpu": load.get("off_cpu")}
    return {"efficiency": efficiency, "breakdown": breakdown}


def region_efficiency(replayed: Replayed) -> Json:
    study = replayed.study
    ideal = study.ideal if replayed.blind <= MOST_BLIND else None
    factors = tree(study.work / len(study.useful), max(study.useful.values()), study.predicted, ideal)
    return factors | {"off_cpu": study.off_cpu.total() / study.metered if study.metered else None}


def replay_check(replayed: Replayed) -> Json:
    study = replayed.study
    return {"events": study.events, "error": study.replayed / study.time - 1, "unpaired": replayed.blind}


def _waiting(accounts: Accounts, ranks: int, places: Places) -> list[Json]:
    waits = defaultdict[tuple[Part, State], Spent](Spent)
    for entry in accounts.entries:
        if entry.part.kind is not None and entry.part.loss != "onlinetrace":
            state = _STATES.get(entry.part.loss, State.COMPUTING)
            waits[entry.part._replace(loss="imbalance", call=None), state].add(
                entry.spent, 1 / accounts.whole
            )
    return [
        {
            "kind": part.kind.name.lower(),
            "call": places.call(part.site),
            "code": places.code(part.site),
            "ranks": rank_list(spent.ranks or set(range(ranks)) - spent.late_ranks),
            "share": spent.time,
            "cause": {
                "ranks": rank_list(spent.late_ranks),
                "code": part.burst and places.burst(*part.burst),
                "cluster": (part.burst and spent.cluster) or None,
                "state": state.value,
            },
        }
        for (part, state), spent in sorted(waits.items(), key=lambda item: -item[1].time)[:_LISTED]
        if spent.time >= _SMALLEST_WAIT and spent.late_ranks and part.kind is not None
    ]


def critical_path(region: int, study: Study, places: Places) -> Json:
    path = study.path
    total = max(path.ranks.total(), 1)
    sites = [
        {"kind": "burst", "code": places.burst(*pair), "call": None, "share": time / total}
        for pair, time in path.bursts.most_common(_LISTED)
    ] + [
        {"kind": "call", "code": places.code(site), "call": places.call(site), "share": time / total}
        for site, time in path.calls.most_common(_LISTED)
    ]
    start, end, ranks = study.ranks_computing()
    return {
        "region": region,
        "length": study.predicted / 1e9,
        "work": study.work / 1e9,
        "span": study.ideal / 1e9,
        "parallelism": study.work / study.ideal if study.ideal else None,
        "compute": path.bursts.total() / total,
        "clusters": [
            {"id": key or None, "share": time / total} for key, time in path.clusters.most_common(_LISTED)
        ],
        "sites": sorted(sites, key=_largest_first)[:_LISTED],
        "ranks": [{"rank": rank, "share": time / total} for rank, time in path.ranks.most_common(_LISTED)],
        "computing": {"start": start / 1e9, "end": end / 1e9, "ranks": [round(count, 3) for count in ranks]},
    }


def _largest_first(entry: Json) -> float:
    return -float(entry["share"])
