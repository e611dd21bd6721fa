"""Real sockets and processes, with peers that are slow, stopped or dead."""

import math
import signal

import psutil
import pytest

from onlinetrace.tree.leaf import Leaf
from onlinetrace.tree.rendezvous import Ticket, look_up, publish
from tests.tree.peers import Tree, elsewhere, make_job


def test_one_host_needs_no_port_and_no_file(plant, tmp_path):
    tree = plant(one_host=True).add(0).open()
    assert tree.root.wait(60)
    assert tree.until_all()[:3] == ([0], 1, True)
    assert not list(tmp_path.iterdir())
    assert not [c for c in psutil.Process().net_connections("tcp") if c.status == psutil.CONN_LISTEN]
    assert not tree.root.wait(0.01)


def test_nobody_there_is_an_empty_answer(plant):
    assert plant().open().root.ask("who", None, 60) == (None, 0, True, 0, [], 0)


def test_an_agent_finds_the_front_end_on_its_own_host_without_being_told(plant):
    tree = plant()
    leaf = Leaf(tree.job, has_root=False)
    leaf.nudge()
    tree.open()
    while not tree.root.wait(0.01):
        leaf.poll([], 0.01)
    assert leaf.clock() == (0, 0)
    tree.close()
    while leaf.silent_for() < math.inf:
        leaf.poll([], 1)
    leaf.close()
    assert not tree.job.rendezvous.exists()


def test_a_stale_file_is_replaced_and_the_hosts_that_read_it_still_join(plant):
    earlier, tree = plant().open(), plant()
    publish(tree.job.rendezvous, Ticket(*look_up(earlier.job.rendezvous)))
    earlier.close()
    leaf = Leaf(elsewhere(tree.job), has_root=False)
    leaf.nudge()
    leaf.poll([], 0.05)
    tree.open()
    while not tree.root.wait(0.002):
        leaf.poll([], 0.002)
    assert tree.root.stats().hosts == 1
    leaf.close()


def test_without_its_interface_the_front_end_notes_that_and_serves_its_own_host(plant):
    tree = plant(interface="nowhere0").open().add(0)
    assert tree.until_all().complete
    assert "nowhere0" in tree.root.notices()[0].quoted["problem"]


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    """Six hosts at fan-out 2, so two relays. Every test leaves it whole."""
    tree = Tree(make_job(tmp_path_factory.mktemp("tree"))).add(0)
    try:
        for number in range(1, 6):
            tree.add(number, skew=1000.0 * (number - 3), drift=20e-6 * number)
        yield tree.open()
    finally:
        tree.close()


@pytest.fixture
def tree(grown):
    grown.until_settled(children=3)
    return grown


def test_hosts_go_below_relays_and_none_is_ever_missed_or_counted_twice_on_the_way(plant):
    tree = plant().open().add(0, 1, 2, 3, 4)
    heard = set()

    def settled(gathered):
        assert heard <= set(gathered.value or []) or not gathered.complete
        heard.update(gathered.value or [])
        return len(heard) == 5 and tree.root.stats().children == 3

    tree.until(settled)
    assert len(tree.relays()) == 1


def test_clocks_are_within_the_stated_error(tree):
    errors = dict(tree.root.ask("clock", None, 60).value)
    stated = tree.root.stats().clock_error
    # The bound holds at the time of a round, and the clocks drift for up to 4 s after it.
    assert errors[0] == 0 and max(map(abs, errors.values())) / 1e9 <= stated + 1e-3 < 0.5


def test_a_nudge_from_below_a_relay_wakes_the_front_end(tree):
    for number in tree.agents:
        while tree.root.wait(0.05):
            pass
        tree.root.ask("nudge", number, 60)
        assert tree.root.wait(60)


def test_a_slow_host_costs_only_its_own_answer_and_the_late_one_is_not_used(tree):
    slow = next(iter(tree.relays()))
    late = tree.root.ask("sleep", {slow: 2.5}, 2)
    assert late[:3] == ([n for n in tree.agents if n != slow], 5, False)
    tree.until_all()


def test_an_oversized_reply_is_dropped_and_counted(tree):
    before, large = tree.root.stats().dropped, next(iter(tree.relays()))
    gathered = tree.root.ask("large", large, 60)
    others = [n for n in tree.agents if n != large]
    assert gathered[:4] == (others, 5, False, sum(1 << n for n in others))
    assert tree.root.stats().dropped == before + 1
    assert "dropped_messages" in [notice.code for notice in tree.root.notices()]


def test_a_merge_that_raises_spares_the_relays(tree):
    relays = tree.relays()
    gathered = tree.root.ask("unmergeable", None, 60)
    assert not gathered.complete and not gathered.ranks
    (error,) = gathered.errors
    assert error.startswith("the relay on ") and "Traceback" in error and "AssertionError" in error
    assert tree.until_all().complete and tree.relays() == relays


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_the_hosts_below_a_lost_relay_attach_again(tree, blow):
    relay = next(iter(tree.relays().values()))
    relay.send_signal(blow)
    tree.until(lambda gathered: not gathered.complete, timeout=0.5)
    tree.until_all()
    tree.until(lambda _: relay not in tree.relays().values())


def test_a_stopped_host_is_given_up_and_then_comes_back(tree):
    number = max(tree.agents.keys() - tree.relays().keys())
    tree.agents[number].send_signal(signal.SIGSTOP)
    others = [n for n in tree.agents if n != number]
    tree.until(lambda gathered: gathered[:3] == (others, 5, True), timeout=0.5)
    tree.agents[number].send_signal(signal.SIGCONT)
    tree.until_all()


def test_a_dead_agent_is_not_waited_for_and_its_relay_serves_on(plant):
    tree = plant().open().add(1, 2, 3)
    tree.until_settled(children=2)
    ((number, relay),) = tree.relays().items()
    tree.agents[number].kill()
    others = [n for n in tree.agents if n != number]
    tree.until(lambda gathered: gathered[:3] == (others, 2, True), timeout=10_000)
    tree.root.close()
    tree.root = None
    assert [tree.agents[n].wait(60) for n in others] == [0, 0]
    while relay.is_running() and relay.status() != psutil.STATUS_ZOMBIE:
        psutil.wait_procs([relay], 0.05)


def test_what_a_host_logs_reaches_the_root_even_if_its_reply_is_late(tree):
    number = max(tree.agents)
    assert not tree.root.ask("complain", number, 0.5).ranks >> number & 1
    (error,) = tree.until(lambda gathered: gathered.errors).errors
    assert error.startswith("the agent on ") and error.endswith(f"agent {number} is unwell")
