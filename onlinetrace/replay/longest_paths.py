"""The longest paths through a graph without circles, at the speed of compiled code.

Give each node a potential that rises along every edge by more than the edge's weight. The longest paths then
become the shortest paths over positive costs, which Dijkstra's algorithm finds.
"""

import numpy as np
import scipy

from onlinetrace.arrays import Array


class LongestPaths:
    """`order` has all nodes, the origin first, so that every edge leads from a `tail` to a later `head`.

    The edges are sorted once, for any number of searches. `edges` has their former numbers.
    """

    def __init__(self, tail: Array, head: Array, order: Array) -> None:
        self.edges = np.argsort(tail, kind="stable")
        self.tail, self.head, self._order = tail[self.edges], head[self.edges], order
        self._offsets = np.append(0, np.cumsum(np.bincount(tail, minlength=len(order)))).astype(np.int32)

    def search(self, weight: Array) -> tuple[Array, Array]:
        """For each node, the length of the longest path to it, and the node before it there, or a negative number."""
        nodes, origin = len(self._order), self._order[0]
        heaviest, potential = np.zeros((2, nodes))
        np.maximum.at(heaviest, self.head, weight)
        potential[self._order] = np.cumsum(heaviest[self._order] + 1) - 1
        cost = np.maximum(potential[self.head] - potential[self.tail] - weight, 0)
        matrix = scipy.sparse.csr_array((cost, self.head.astype(np.int32), self._offsets), (nodes, nodes))
        distance, before, _ = scipy.sparse.csgraph.dijkstra(
            matrix, indices=origin, min_only=True, return_predecessors=True
        )
        return potential - distance, before


def walk_back(before: Array, last: int) -> Array:
    """The nodes of a path, from its `last` to the one that has none `before` it."""
    is_linked = before >= 0
    offsets = np.cumsum(np.append(False, is_linked), dtype=np.int32)
    links = np.ones(offsets[-1]), before[is_linked], offsets
    chain = scipy.sparse.csr_array(links, shape=(len(before), len(before)))
    return np.asarray(scipy.sparse.csgraph.breadth_first_order(chain, last, return_predecessors=False))
