"""The samples as detail.json keeps them: enough for a flame graph, a loss's function and a what-if."""

import numpy as np
from msgspec.structs import asdict

from onlinetrace.arrays import Array, groups
from onlinetrace.model.detail import SampledFunction, SampledPlace, SampledStack, Samples, StackNode
from onlinetrace.model.sample_records import Taken
from onlinetrace.model.texts import SiteId
from onlinetrace.online.samples.call_tree import NONE, CallTree
from onlinetrace.online.samples.figures import Describe
from onlinetrace.online.samples.shaping import Doing
from onlinetrace.online.samples.sums import SERIAL, at_most, summed

# So many rows leave an error of at most half a point in any sum. They are fewer where their paths are long.
_MOST_STACKS, _MOST_NODES = 2000, 6000
_KEPT_FLAGS = int(Taken.IN_MAIN_THREAD | Taken.IN_MPI | Taken.IN_KERNEL)


def stored(tree: CallTree, rows: Array, stages: Array, describe: Describe) -> Samples:
    """`stages` has each row's, or NONE."""
    is_work = rows["flags"] & Taken.IN_MPI == 0
    time, blamed = float(rows["time"][is_work].sum()), tree.stacks["blamed"][rows["stack"]]
    is_serial = is_work & (rows["flags"] & SERIAL > 0)
    serial = np.bincount(blamed, rows["time"] * is_serial, len(tree.functions.listed))
    rows = rows.copy()
    rows["when"], rows["flags"] = stages, rows["flags"] & _KEPT_FLAGS
    is_unplaced = ~is_work | (rows["previous"] < 0)
    rows["previous"][is_unplaced], rows["site"][is_unplaced], rows["cluster"][is_unplaced] = NONE, 0, 0
    rows = at_most(summed(rows), _MOST_STACKS)
    while len(kept := _nodes_of(tree, rows)) > _MOST_NODES:
        rows = at_most(rows, len(rows) * 2 // 3)
    rows = rows[np.argsort(-rows["time"], kind="stable")]
    stacks, nodes = tree.stacks[rows["stack"]], tree.nodes[kept]
    numbers = np.union1d(nodes["function"], stacks["blamed"])
    parents = np.where(nodes["parent"] == NONE, NONE, np.searchsorted(kept, nodes["parent"]))
    place, places = _places(rows, np.searchsorted(numbers, stacks["blamed"]))
    states = {
        "mpi": rows["flags"] & Taken.IN_MPI > 0,
        "io": stacks["doing"] == Doing.FILES,
        "text": stacks["doing"] == Doing.TEXT,
        "system": rows["flags"] & Taken.IN_KERNEL > 0,
    }
    columns = (
        np.searchsorted(kept, stacks["node"]).tolist(),
        _or_none(place),
        _or_none(rows["when"]),
        np.where(rows["flags"] & Taken.IN_MAIN_THREAD, "main", "other").tolist(),
        np.select(list(states.values()), list(states), "work").tolist(),
        rows["samples"].tolist(),
        rows["time"].round(6).tolist(),
    )
    return Samples(
        time,
        [_function(tree, number, describe, float(serial[number])) for number in numbers.tolist()],
        places,
        list(map(StackNode, _or_none(parents), np.searchsorted(numbers, nodes["function"]).tolist())),
        list(map(SampledStack, *columns)),
    )


def _nodes_of(tree: CallTree, rows: Array) -> Array:
    return np.flatnonzero(tree.with_callees(tree.stacks["node"][rows["stack"]], np.ones(len(rows))))


def _or_none(indices: Array) -> list[int | None]:
    return [None if index == NONE else index for index in indices.tolist()]


def _places(rows: Array, functions: Array) -> tuple[Array, list[SampledPlace]]:
    """Each row's index, or NONE, and the places."""
    place, is_placed = np.full(len(rows), NONE), rows["previous"] != NONE
    rows, functions = rows[is_placed], functions[is_placed]
    place[is_placed], examples = groups(rows["previous"], rows["site"], rows["cluster"], functions)
    samples, times = (np.bincount(place[is_placed], rows[name]).tolist() for name in ("samples", "time"))
    labels = rows[["previous", "site", "cluster"]][examples].tolist(), functions[examples].tolist()
    return place, [
        SampledPlace(SiteId(previous), SiteId(site), cluster, function, round(count), round(time, 6))
        for (previous, site, cluster), function, count, time in zip(*labels, samples, times, strict=True)
    ]


def _function(tree: CallTree, number: int, describe: Describe, serial: float) -> SampledFunction:
    function = tree.functions.listed[number]
    busiest = (
        max(function.addresses, key=function.addresses.__getitem__, default=None)
        if function.extents
        else None
    )
    return SampledFunction(
        **asdict(describe(number)),
        own=function.is_own,
        handicap=function.handicap,
        serial=round(serial, 6),
        extents=sorted(function.extents),
        busiest=None if busiest is None else busiest - tree.functions.namer.module(function.path).base,
    )
