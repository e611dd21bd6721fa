"""The graph of a program's call sites: its loops, and how much passes each site.

Nodes count from 0, and each edge leads from its `tail` to its `head`.
"""

import numpy as np

from onlinetrace.arrays import Array

# A node is taken out of the equations by itself if that makes no more edges than this. Few nodes are then left.
_MOST_NEW_EDGES = 16
# A little more than 1, so that a loop with no way out cannot make the equations singular.
_WHOLE = 1 + 1e-12


def loops_of(tail: Array, head: Array, nodes: int) -> tuple[int, Array]:
    """The number of strongly connected components, and each node's, by Kosaraju's algorithm."""
    forwards, backwards = _successors(tail, head, nodes), _successors(head, tail, nodes)
    seen = set[int]()
    finished = [node for start in range(nodes) for node in _explore(forwards, start, seen)]
    seen.clear()
    loops = list(filter(None, (_explore(backwards, start, seen) for start in reversed(finished))))
    loop = np.zeros(nodes, np.int64)
    for number, members in enumerate(loops):
        loop[members] = number
    return len(loops), loop


def passing(tail: Array, head: Array, chance: Array, amounts: Array) -> Array:
    """What passes each node, if `amounts` start there and take each edge with its `chance`."""
    total = amounts.astype(float)
    into: list[dict[int, float]] = [{} for _ in total]  # the chance of each edge, by its head and its tail
    for source, target, share in zip(tail.tolist(), head.tolist(), chance.tolist(), strict=True):
        into[target][source] = into[target].get(source, 0) + share
    bypassed = _bypass(into, [set(targets) for targets in _successors(tail, head, len(total))], total)

    left = np.setdiff1d(np.arange(len(total)), bypassed)
    system = np.diag(np.full(len(left), _WHOLE))
    for row, node in enumerate(left.tolist()):
        system[row, np.searchsorted(left, list(into[node]))] -= list(into[node].values())
    total[left] = np.linalg.solve(system, total[left])
    for node in reversed(bypassed):
        total[node] += sum(share * total[source] for source, share in into[node].items())
    return total


def _bypass(into: list[dict[int, float]], out_of: list[set[int]], total: Array) -> list[int]:
    """Leads the edges past the nodes that have few, and returns those. They keep the edges `into` them."""
    bypassed = []
    for node, (sources, targets) in enumerate(zip(into, out_of, strict=True)):
        if len(sources) * len(targets) > _MOST_NEW_EDGES:
            continue
        bypassed.append(node)
        leaving = _WHOLE - sources.pop(node, 0)
        targets.discard(node)
        total[node] /= leaving
        for source in sources:
            sources[source] /= leaving
            out_of[source].discard(node)
            out_of[source] |= targets
        for target in targets:
            onward = into[target].pop(node)
            total[target] += onward * total[node]
            for source, share in sources.items():
                into[target][source] = into[target].get(source, 0) + share * onward
    return bypassed


def _successors(tail: Array, head: Array, nodes: int) -> list[list[int]]:
    successors: list[list[int]] = [[] for _ in range(nodes)]
    for source, target in zip(tail.tolist(), head.tolist(), strict=True):
        successors[source].append(target)
    return successors


def _explore(successors: list[list[int]], start: int, seen: set[int]) -> list[int]:
    """The nodes not yet `seen` that a depth-first search finds, in the order in which it is done with them."""
    if start in seen:
        return []
    seen.add(start)
    finished, path = [], [(start, iter(successors[start]))]
    while path:
        node = next((node for node in path[-1][1] if node not in seen), None)
        if node is None:
            finished.append(path.pop()[0])
        else:
            seen.add(node)
            path.append((node, iter(successors[node])))
    return finished
