"""Walks through directed graphs. Nodes count from 0, and each edge leads from its `tail` to its `head`."""

import numpy as np

from onlinetrace import native
from onlinetrace.arrays import Array


class Successors:
    """The edges by their tails. `edges` has their former numbers."""

    def __init__(self, tail: Array, head: Array, nodes: int) -> None:
        for ends in tail, head:
            if len(ends) and not 0 <= ends.min() <= ends.max() < nodes:
                raise IndexError("an edge leaves the graph")
        self.offsets, self.edges = np.zeros(nodes + 2, np.int64), np.empty(len(tail), np.int64)
        native.call("sort_by_counting", len(tail), native.integers(tail), nodes, self.offsets, self.edges)
        self.head = native.integers(head[self.edges])

    def reached(self, starts: Array) -> Array:
        """`starts` is true on some nodes. The result is true on those too that they lead to."""
        marked, stack = starts.astype(bool), np.empty(len(starts), np.int64)
        native.call("mark_reached", len(marked), self.offsets, self.head, marked, stack)
        return marked


class LongestPaths:
    """Of a graph without circles. The edges are sorted once, for any number of searches.

    `edges` has their former numbers.
    """

    def __init__(self, tail: Array, head: Array, nodes: int, origin: int) -> None:
        self.nodes, self._origin = nodes, origin
        by_tail = Successors(tail, head, nodes)
        entering = np.bincount(by_tail.head, minlength=nodes)
        stack, order = np.empty(nodes, np.int64), np.empty(len(tail), np.int64)
        native.call("order_edges", nodes, by_tail.offsets, by_tail.head, entering, stack, order)
        self.edges = by_tail.edges[order]
        self.tail, self.head = native.integers(tail[self.edges]), by_tail.head[order]

    def search(self, weight: Array) -> tuple[Array, Array]:
        """For each node, the length of the longest path to it, and the node before it there, or -1."""
        length, before = np.full(self.nodes, -np.inf), np.full(self.nodes, -1)
        length[self._origin] = 0
        weight = np.ascontiguousarray(weight, float)
        native.call("lengthen_paths", len(self.edges), self.tail, self.head, weight, length, before)
        return length, before


def walk_back(before: Array, last: int) -> Array:
    """The nodes of a path, from its `last` to the one that has none `before` it."""
    path = np.empty(len(before), np.int64)
    return path[: native.call("walk_back", before.astype(np.int64), int(last), path)]
