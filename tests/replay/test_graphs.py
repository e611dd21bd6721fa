"""The walks through graphs, against SciPy's."""

import numpy as np
import pytest
from scipy.sparse import csgraph, csr_array

from onlinetrace.graphs import LongestPaths, Successors, walk_back
from onlinetrace.structure.flows import loops_of, passing

NODES = 60


@pytest.fixture(params=[0, 40, 90, 600], ids="{} edges".format)
def edges(request):
    """Tails, heads and weights. No two edges are alike."""
    random = np.random.default_rng(request.param)
    tail, head = np.divmod(random.choice(NODES**2, request.param, replace=False), NODES)
    return tail, head, random.uniform(1, 9, request.param)


def matrix(tail, head, weight):
    return csr_array((weight, (tail.astype(np.int32), head.astype(np.int32))), (NODES, NODES))


def test_longest_paths_are_the_shortest_over_negative_weights(edges):
    place = np.append(0, np.random.default_rng(0).permutation(NODES - 1) + 1)
    tail, head, weight = (column[place[edges[0]] < place[edges[1]]] for column in edges)
    paths = LongestPaths(tail, head, NODES, origin=0)
    length, before = paths.search(weight)
    shortest, true_before = csgraph.bellman_ford(
        matrix(tail, head, -weight), indices=0, return_predecessors=True
    )
    assert length == pytest.approx(-shortest)
    assert before.tolist() == np.maximum(true_before, -1).tolist()


def test_a_circle_loses_no_edge_and_ends_a_walk(edges):
    assert sorted(Successors(*edges[:2], NODES).in_order()[:, 0]) == list(range(len(edges[0])))
    assert walk_back(np.array([2, 0, 1, 2]), 3).tolist() == [3, 2, 1, 0]


def test_an_edge_that_leaves_the_graph_is_refused():
    with pytest.raises(IndexError):
        Successors(np.array([0]), np.array([2]), 2)


def test_what_some_nodes_reach(edges):
    distance = csgraph.dijkstra(matrix(*edges), indices=[0, 1, 2], min_only=True)
    reached = Successors(*edges[:2], NODES).reached(np.arange(NODES) < 3)
    assert reached.tolist() == np.isfinite(distance).tolist()


def test_loops_are_the_strong_components(edges):
    count, loop = loops_of(*edges[:2], NODES)
    true_count, true_loop = csgraph.connected_components(matrix(*edges), connection="strong")
    assert count == true_count == len(set(zip(loop, true_loop, strict=True))) == len(set(loop))


def test_what_passes_a_node_is_what_starts_there_and_what_comes_in(edges):
    tail, head, weight = edges
    chance = 0.9 * weight / np.bincount(tail, weight, NODES)[tail]
    amounts = np.random.default_rng(0).random((NODES, 2))
    total = passing(tail, head, chance, amounts)
    assert total == pytest.approx(amounts + matrix(head, tail, chance) @ total)
