"""Walks through directed graphs. Nodes count from 0, and each edge leads from its `tail` to its `head`."""

import numpy as np

from onlinetrace import native
from onlinetrace.arrays import Array


class Successors:
    """The edges that leave each node."""

    def __init__(self, tail: Array, head: Array, nodes: int) -> None:
        first, following = np.full(nodes, -1, np.int32), np.empty(len(tail), np.int32)
        head, self._entering = native.integers(head), np.zeros(nodes, np.int32)
        if not native.call(
            "list_edges", len(tail), native.integers(tail), head, nodes, first, following, self._entering
        ):
            raise IndexError("an edge leaves the graph")
        self._lists, self._stack = (nodes, first, following, head), np.empty(nodes, np.int32)
        self._edges = len(tail)

    def reached(self, starts: Array) -> Array:
        """`starts` is true on some nodes. The result is true on those too that they lead to."""
        marked = starts.astype(bool)
        native.call("mark_reached", *self._lists, marked, self._stack)
        return marked

    def in_order(self) -> Array:
        """Each edge's number, tail and head. Those into a node come before those out of it."""
        order = np.empty((self._edges, 3), np.int32)
        native.call("order_edges", *self._lists, self._entering.copy(), self._stack, order)
        return order


class LongestPaths:
    """Of a graph without circles. The edges are put in order once, for any number of searches."""

    def __init__(self, tail: Array, head: Array, nodes: int, origin: int) -> None:
        self.nodes, self._origin = nodes, origin
        self._order = Successors(tail, head, nodes).in_order()

    def search(self, weight: Array) -> tuple[Array, Array]:
        """For each node, the length of the longest path to it, and the node before it there, or -1."""
        assert len(weight) == len(self._order)
        length, before = np.full(self.nodes, -np.inf), np.full(self.nodes, -1, np.int32)
        length[self._origin] = 0
        native.call(
            "lengthen_paths", len(weight), self._order, np.ascontiguousarray(weight, float), length, before
        )
        return length, before


def walk_back(before: Array, last: int) -> Array:
    """The nodes of a path, from its `last` to the one that has none `before` it."""
    path = np.empty(len(before), np.int64)
    return path[: native.call("walk_back", before.astype(np.int64), int(last), path)]
