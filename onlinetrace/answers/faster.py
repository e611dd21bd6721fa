"""Turns `predict --function` into factors for the clusters that hold the function."""

import difflib
from collections.abc import Mapping
from dataclasses import replace

from onlinetrace.answers.functions import Sampled
from onlinetrace.answers.totals import pair_of
from onlinetrace.errors import InputError
from onlinetrace.replay.changes import WhatIf
from onlinetrace.replay.losses import Pair
from onlinetrace.store.folder import RunFolder

_MOST_SUGGESTED = 5


def with_faster_functions(folder: RunFolder, change: WhatIf, factors: Mapping[str, float]) -> WhatIf:
    """Each burst shrinks by the function's share of its cluster's samples, in the part that is on the CPU."""
    sampled, report = Sampled(folder), folder.report
    saved: dict[int | None, float] = {}
    for name, factor in factors.items():
        for index in _find(name, sampled, folder):
            if index in saved:
                raise InputError(f"--function names {sampled.functions[index]['name']} twice. Give it once.")
            saved[index] = 1 - 1 / factor
    listed, sampled_time = (
        {cluster["id"]: cluster for cluster in report["clusters"]},
        folder.detail["samples"]["time"],
    )
    in_io = {
        pair_of(edge): edge.get("io", 0) / max(edge["burst_time"], 1e-9)
        for edge in folder.detail["edge_loads"]
    }
    clusters, unclustered = dict(change.clusters), dict[Pair, float]()
    for pair, by_cluster in sampled.times.items():
        for cluster, times in by_cluster.items():
            if not (gain := sum(time * saved.get(function, 0) for function, time in times.items())):
                continue
            if cluster in listed:
                on_cpu = 1 - min(max(listed[cluster].get("off_cpu") or 0, in_io.get(pair, 0)), 1)
                clusters[cluster] = clusters.get(cluster, 1) / (1 - on_cpu * gain / sum(times.values()))
            else:
                unclustered[pair] = unclustered.get(pair, 0) + gain * min(
                    report["compute_time"] / sampled_time, 1
                )
    return replace(change, clusters=clusters, unclustered=unclustered)


def _find(name: str, sampled: Sampled, folder: RunFolder) -> list[int]:
    """By its whole name, or its innermost scopes. Letter case counts only where it tells two apart."""
    names = [function["name"] for function in sampled.functions]
    if not names:
        raise InputError(
            f"{folder.path} has no samples, so no function is known. Use --cluster, or run again with sampling on."
        )
    wanted = name.lower()
    endings = (f"::{wanted}", f".{wanted}")
    for found in (
        {each for each in names if each == name},
        {each for each in names if each.lower() in (wanted, f"{wanted}_") or each.lower().endswith(endings)},
    ):
        if len(found) > 1:
            raise InputError(
                f"{name} could be {' or '.join(sorted(found)[:_MOST_SUGGESTED])}. Give its whole name."
            )
        if found:
            return [index for index, each in enumerate(names) if each in found]
    near = difflib.get_close_matches(name, names, _MOST_SUGGESTED)
    hint = (
        f"Did you mean {' or '.join(near)}?"
        if near
        else f"The largest are: {', '.join(names[:_MOST_SUGGESTED])}."
    )
    raise InputError(f"{folder.path} has no samples of a function {name[:200]}. {hint}")
