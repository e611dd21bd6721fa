"""A region's calls of MPI and PyTorch as spans of the host, so that they are replayed with its devices."""

from collections.abc import Sequence

import numpy as np

from onlinetrace.arrays import Columns
from onlinetrace.model.spans import ON_HOST, UNKNOWN
from onlinetrace.replay.graph import Graph
from onlinetrace.replay.lanes import KINDS, Links


def with_calls(
    spans: Columns, graph: Graph, rows: Columns, names: Sequence[str], first_text: int
) -> tuple[Columns, Links]:
    """`rows` and `names` are the graph's. A call's `name` is its index in those, plus `first_text`."""
    calls, collectives, dependencies = graph.calls, graph.collectives, graph.dependencies
    function = np.zeros(len(calls), np.int64)
    function[calls.of_row] = rows["call"]
    # The events for a device's calls have spans already.
    kept = ~np.array([name.startswith("device_") for name in names], bool)[function]
    row = len(spans["rank"]) + np.cumsum(kept) - 1
    of_calls = {"rank": calls.rank, "start": calls.entry, "end": calls.exit, "name": first_text + function}
    constants = {"kind": KINDS.index("transfer"), "device": ON_HOST, "lane": 0, "recorded": 0}
    added = {name: of_calls.get(name, constants.get(name, UNKNOWN)) for name in spans}
    joined = {name: np.append(spans[name], np.broadcast_to(added[name], len(calls))[kept]) for name in spans}
    # A call that another depends on is a hub by itself.
    single, number = np.unique(dependencies.source[dependencies.source < len(calls)], return_inverse=True)
    left = dependencies.source - len(calls)
    left[dependencies.source < len(calls)] = collectives.count + number
    return joined, Links(
        row[np.append(collectives.enter, single)],
        np.append(collectives.hub, collectives.count + np.arange(len(single))),
        row[dependencies.target],
        left,
        np.append(np.full(len(spans["rank"]), -1), graph.cost[kept]),
    )
