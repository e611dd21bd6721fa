"""The tree's shape, grown from the real rules with no sockets and no time."""

import math
import random

import pytest

from onlinetrace.tree.layout import PATIENCE, Child, Layout
from onlinetrace.tree.protocol import Move, Promote


def agent(host):
    return Child(host.encode(), host)


def grow(hosts, fan_out, batch):
    """Hosts connect `batch` at a time, and orders are obeyed in any order. Returns each node's layout."""
    chance, nodes, orders = random.Random(hosts), {"root": Layout(fan_out)}, []
    joining = [str(number) for number in range(1, hosts)]
    nodes["root"].add(Child(b"0", "0", local=True))
    while joining or orders:
        if not orders:
            for host in joining[:batch]:
                nodes["root"].add(agent(host))
            del joining[:batch]
            changed = ["root"]
        else:
            name, child, order = orders.pop(chance.randrange(len(orders)))
            if isinstance(order, Promote):
                assert nodes[name].add(Child(b"relay" + child.route, child.host, endpoints=[child.host]))
                nodes[child.host] = Layout(fan_out)
                target = child.host
            else:
                (target,) = order.endpoints or [child.host]
                nodes[target].add(Child(child.route, child.host, local=target == child.host))
                nodes[name].remove(child, moved_at=0)
            changed = [name, target]
        orders += [(name, *order) for name in changed for order in nodes[name].plan(0)]
    return nodes


def depths(nodes, name="root", depth=0):
    """For each host, how many other hosts its messages pass on the way to the front-end's."""
    for child in nodes[name].children.values():
        if child.endpoints:
            yield from depths(nodes, child.host, depth + 1)
        else:
            yield child.host, depth + (not child.local)


@pytest.mark.parametrize("batch", [1, 7, 10_000])
@pytest.mark.parametrize(
    ("hosts", "fan_out", "depth", "relays"),
    [(9, 8, 1, 0), (10, 8, 2, 1), (8, 2, 3, 3), (128, 8, 3, 15), (1057, 32, 2, 32)],
)
def test_the_tree_is_as_flat_as_its_fan_out_allows(hosts, fan_out, depth, relays, batch):
    nodes = grow(hosts, fan_out, batch)
    found = list(depths(nodes))
    assert sorted(int(host) for host, _ in found) == list(range(hosts))
    assert max(level for _, level in found) == depth and len(nodes) - 1 == relays
    assert all(sum(not child.local for child in node.children.values()) <= fan_out for node in nodes.values())


def crowded():
    layout, children = Layout(2), [agent(host) for host in "abc"]
    for child in children:
        layout.add(child)
    assert layout.plan(0) == [(children[0], Promote())]
    return layout, *children


def test_another_host_is_promoted_when_a_relay_never_starts():
    layout, _, second, guest = crowded()
    assert layout.plan(PATIENCE - 1) == []
    assert layout.plan(PATIENCE) == [(second, Promote())]
    assert layout.plan(2 * PATIENCE) == [] and guest.route in layout.children


def test_a_guest_takes_the_place_of_a_resident_that_dies():
    layout, first, _, _ = crowded()
    layout.remove(first, moved_at=None)
    assert layout.plan(1) == []
    assert not layout.add(Child(b"late", "a", endpoints=["there"]))


def test_hosts_that_cannot_move_are_served_and_told_again():
    layout, promoted, _, guest = crowded()
    layout.add(Child(b"relay", "a", endpoints=["there"]))
    orders = [(guest, Move(["there"])), (promoted, Move([]))]
    assert layout.plan(1) == orders and layout.plan(2) == []
    assert layout.plan(PATIENCE + 1) == orders


def test_an_agent_whose_relay_dies_before_it_has_moved_is_a_resident_again():
    layout, promoted, _, guest = crowded()
    layout.remove(guest, moved_at=None)
    layout.add(relay := Child(b"relay", "a", endpoints=["there"]))
    assert layout.plan(1) == [(promoted, Move([]))]
    layout.remove(relay, moved_at=None)
    assert layout.plan(2) == [] and layout.due == math.inf
