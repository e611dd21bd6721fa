"""Turns `predict --function` into factors for the clusters that hold the function."""

import difflib
from collections.abc import Mapping
from dataclasses import replace

from onlinetrace.analysis.functions import Sampled
from onlinetrace.errors import InputError
from onlinetrace.model.detail import Pair
from onlinetrace.replay.changes import WhatIf
from onlinetrace.store.folder import RunFolder

_MOST_SUGGESTED = 5


def with_faster_functions(folder: RunFolder, change: WhatIf, factors: Mapping[str, float]) -> WhatIf:
    """Each burst shrinks by the function's share of its cluster's samples, in the part that is on the CPU."""
    measured, detail = folder.report, folder.detail
    sampled, saved = Sampled(measured, detail), dict[int | None, float]()
    for name, factor in factors.items():
        for index in _find(name, sampled, folder):
            if index in saved:
                raise InputError(f"--function names {sampled.functions[index].name} twice. Give it once.")
            saved[index] = 1 - 1 / factor
    off_cpu = {cluster.id: cluster.off_cpu or 0 for cluster in measured.clusters}
    in_io = {edge.pair: edge.io / max(edge.burst_time, 1e-9) for edge in detail.edge_loads}
    sampled_time = max(detail.samples.time if detail.samples else 0, 1e-9)
    clusters, unclustered = dict(change.clusters), dict[Pair, float]()
    for pair, by_cluster in sampled.times.items():
        for cluster, times in by_cluster.items():
            if not (gain := sum(time * saved.get(function, 0) for function, time in times.items())):
                continue
            if cluster in off_cpu:
                on_cpu = 1 - min(max(off_cpu[cluster], in_io.get(pair, 0)), 1)
                clusters[cluster] = clusters.get(cluster, 1) / (1 - on_cpu * gain / sum(times.values()))
            else:
                gain *= min((measured.compute_time or 0) / sampled_time, 1)
                unclustered[pair] = unclustered.get(pair, 0) + gain
    return replace(change, clusters=clusters, unclustered=unclustered)


def _find(name: str, sampled: Sampled, folder: RunFolder) -> list[int]:
    """By its whole name, or its innermost scopes. Letter case counts only where it tells two apart."""
    names = [function.name for function in sampled.functions]
    if not names:
        raise InputError(
            f"{folder.path} has no samples, so no function is known. Use --cluster, or run again with sampling on."
        )
    wanted = name.lower()
    endings = (f"::{wanted}", f".{wanted}")
    for matches in (
        {known for known in names if known == name},
        {
            known
            for known in names
            if known.lower() in (wanted, f"{wanted}_") or known.lower().endswith(endings)
        },
    ):
        if len(matches) > 1:
            raise InputError(
                f"{name} could be {' or '.join(sorted(matches)[:_MOST_SUGGESTED])}. Give its whole name."
            )
        if matches:
            return [index for index, known in enumerate(names) if known in matches]
    near = difflib.get_close_matches(name, names, _MOST_SUGGESTED)
    hint = (
        f"Did you mean {' or '.join(near)}?"
        if near
        else f"The largest are: {', '.join(names[:_MOST_SUGGESTED])}."
    )
    raise InputError(f"{folder.path} has no samples of a function {name[:200]}. {hint}")
