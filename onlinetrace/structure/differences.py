"""How a stage differs from the one before, as notices."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from onlinetrace.arrays import look_up
from onlinetrace.model.notices import Notice
from onlinetrace.structure.likeness import NOTABLE_SHARE, Likeness

_CODE = "stage_change"
_MOST_NAMED = 3  # functions, or clusters
_LEAST_SHARE = 2 * NOTABLE_SHARE  # of compute time, for a cluster to be named
# A change in calls an iteration is not worth naming below this number, or this share of the largest.
_FEWEST_CALLS, _MINOR_CHANGE = 0.05, 0.1


def differences(change: Likeness, function_names: Mapping[int, str], metric: str) -> list[Notice]:
    """`metric` is the first that bursts are clustered on."""
    return [
        *(_in_calls(change, function_names) if change.calls_changed else []),
        *([_in_bytes(change, function_names)] if change.bytes_changed else []),
        *_in_bursts(change, metric),
    ]


def _in_calls(change: Likeness, function_names: Mapping[int, str]) -> list[Notice]:
    old, new = change.sites
    shared = np.flatnonzero((old["count"] > 0) & (new["count"] > 0))
    functions, index = np.unique(old["function"], return_inverse=True)
    names = [function_names[key] for key in functions]
    before, after = (np.bincount(index, side["count"]) for side in (old, new))
    if not len(shared):
        sides = {"before": before, "after": after}
        commonest = {side: names[counts.argmax()] for side, counts in sides.items() if counts.any()}
        return [Notice(_CODE, "other_code", names=commonest)]
    # An iteration here is one execution of the largest burst that both sides have.
    old_sites = change.before.sites
    largest = shared[old_sites["burst"][look_up(old_sites["key"], old["key"][shared])].argmax()]
    more = after / new["count"][largest] - before / old["count"][largest]
    return [
        Notice(_CODE, "calls", {"more": float(more[row])}, {"call": names[row]})
        for row in np.argsort(-np.abs(more))[:_MOST_NAMED]
        if abs(more[row]) >= max(_FEWEST_CALLS, _MINOR_CHANGE * np.abs(more).max())
    ] or [Notice(_CODE, "other_places")]


def _in_bytes(change: Likeness, function_names: Mapping[int, str]) -> Notice:
    (old, new), (ratios, _) = change.sites, change.bytes_ratios
    row = np.argmax(np.maximum(old["bytes"], new["bytes"]) * (ratios != 0))
    call = function_names[old["function"][row]]
    return Notice(_CODE, "bytes", {"growth": math.expm1(ratios[row])}, {"call": call})


def _in_bursts(change: Likeness, metric: str) -> Iterator[Notice]:
    old, new = change.clusters
    for row in np.argsort(-old["time"])[:_MOST_NAMED]:
        if old["time"][row] < _LEAST_SHARE * change.before.compute or old["gap"][row] <= 0:
            continue
        cluster, growth = int(old["id"][row]), math.expm1(old["ratio"][row])
        if math.isnan(growth) or old["unclustered"][row]:
            yield Notice(_CODE, "cluster_gone", {"cluster": cluster})
        else:
            case = "duration" if change.timed else "metric"
            yield Notice(_CODE, case, {"cluster": cluster, "growth": growth}, {"metric": metric})
    is_new = ~np.isin(new["id"], old["id"]) & (new["time"] >= _LEAST_SHARE * change.after.compute)
    for cluster in new["id"][is_new][:_MOST_NAMED].tolist():
        yield Notice(_CODE, "cluster_new", {"cluster": cluster})
