"""One node, and bare sockets that play its children: well or badly."""

import json
import os
import time

import pytest
import zmq

from onlinetrace.tree import hub as hubs
from onlinetrace.tree import rendezvous, sockets
from onlinetrace.tree.clock import Clock
from onlinetrace.tree.leaf import Leaf
from onlinetrace.tree.protocol import MAX_BYTES, Ask, Join, Nudge, Pong, Reply, Welcome, encode
from tests.tree.peers import elsewhere, make_job, merge

NOBODY = 65534


@pytest.fixture
def connect():
    context, made = zmq.Context(), []

    def make(endpoint, **options):
        made.append(link := context.socket(zmq.DEALER))
        for name, value in options.items():
            setattr(link, name, value)
        link.connect(endpoint)
        return link

    yield make
    context.destroy(linger=0)


def serve_until(root, **wanted):
    deadline = time.monotonic() + 60
    while not all(getattr(root.stats(), name) >= least for name, least in wanted.items()):
        assert time.monotonic() < deadline, root.stats()
        root.wait(0.01)


def keys(public, secret, server):
    return {"curve_publickey": public, "curve_secretkey": secret, "curve_serverkey": server}


@pytest.mark.parametrize("knows", ["the job's key", "its public half", "another job's key", "no CURVE"])
def test_only_the_jobs_key_opens_the_port(plant, connect, knows):
    tree = plant().open()
    ticket = rendezvous.look_up(tree.job.rendezvous)
    public, secret, other = ticket.public_key.encode(), ticket.secret_key.encode(), zmq.curve_keypair()
    options = {
        "the job's key": keys(public, secret, public),
        "its public half": keys(*other, public),
        "another job's key": keys(*other, other[0]),
        "no CURVE": {},
    }[knows]
    connect(ticket.endpoints[0], **options).send(encode(Join("visitor", [])))
    if knows == "the job's key":
        serve_until(tree.root, hosts=1)
        assert tree.root.notices() == []
    else:
        # A peer without CURVE may see the mismatch and hang up first. Then we have refused nothing to count.
        for _ in range(100):
            if knows != "no CURVE" or tree.root.stats().refused:
                break
            connect(ticket.endpoints[0]).send(encode(Join("visitor", [])))
            tree.root.wait(0.05)
        serve_until(tree.root, refused=1)
        assert tree.root.stats().bytes_received == 0
        assert "refused_peers" in [notice.code for notice in tree.root.notices()]


@pytest.mark.parametrize("own", [True, False], ids=["same user", "another user"])
def test_the_unix_socket_is_for_one_user(plant, connect, monkeypatch, own):
    tree = plant(one_host=True).open()
    endpoint = sockets.local_endpoint(tree.job.key)
    if not own:
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    connect(endpoint).send(encode(Join("visitor", [])))
    serve_until(tree.root, **{"hosts" if own else "refused": 1})
    assert tree.root.stats().hosts == own


@pytest.mark.parametrize("own", [True, False], ids=["same user", "another user"])
def test_an_agent_obeys_only_its_own_users_front_end(tmp_path, monkeypatch, own):
    job = make_job(tmp_path, one_host=True)
    with zmq.Context() as context, context.socket(zmq.ROUTER) as router:
        router.linger = 0
        router.bind(sockets.local_endpoint(job.key))
        leaf = Leaf(job, has_root=True)
        route, _ = router.recv_multipart()
        if not own:
            monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
        for message in Welcome(), Ask(1, "finish", None, 1.0, 1):
            router.send_multipart([route, encode(message)])
        _, requests = leaf.poll([], 60 if own else 0.5)
        leaf.close()
    assert len(requests) == own


def test_bad_messages_are_dropped_and_counted_and_the_link_goes_on(plant, connect):
    tree = plant(one_host=True).open()
    link = connect(sockets.local_endpoint(tree.job.key))
    link.send(b"\xc1 not msgpack")
    link.send(bytes(MAX_BYTES + 1))
    link.send_multipart([encode(Nudge()), b"and more"])
    link.send(encode(Pong(1, 2, 3, 4)))
    link.send(encode(Join("visitor", [])))
    serve_until(tree.root, hosts=1)
    assert tree.root.stats().dropped == 4


def test_the_wait_for_a_silent_child_shrinks_until_it_speaks(connect, monkeypatch):
    hub, endpoint = hubs.Hub(2, merge, Clock()), sockets.local_endpoint(f"hub of {os.getpid()}")
    hub.listener.listen_locally(endpoint, heartbeats=False)
    now = [0.0]
    monkeypatch.setattr(hubs, "time", type("FakeTime", (), {"monotonic": lambda: now[0]}))

    def hear(*messages):
        hub.nudged = False
        for message in [*messages, Nudge()]:
            link.send(encode(message))
        replies = []
        while not hub.nudged:
            replies += hub.serve(sockets.poll(hub.listener.sources(), 1))
        return replies

    link = connect(endpoint)
    hear(Join("child", []))
    waits = []
    for number in range(1, 4):
        hub.ask(Ask(number, "who", None, 16.0, 0))
        waits.append(hub.due() - now[0])
        now[0] = hub.due()
        assert not hub.serve(set())[0].complete
    hear()
    hub.ask(Ask(4, "who", None, 16.0, 0))
    assert [*waits, hub.due() - now[0]] == [16, 4, 1, 16]
    (reply,) = hear(Reply(3, ["late"], 1, True), Reply(4, ["first"], 1, True), Reply(4, ["again"], 1, True))
    assert (reply.value, reply.hosts, reply.complete) == (["first"], 1, True)
    hub.listener.close()


def test_the_file_is_private_and_any_other_is_ignored(plant):
    path = plant().open().job.rendezvous
    assert path.stat().st_mode & 0o777 == 0o600 and rendezvous.look_up(path)
    path.chmod(0o644)
    assert rendezvous.look_up(path) is None
    path.chmod(0o600)
    if os.geteuid() == 0:
        os.chown(path, NOBODY, NOBODY)
        assert rendezvous.look_up(path) is None
        os.chown(path, 0, 0)
    path.write_text(path.read_text()[:-5])
    assert rendezvous.look_up(path) is None


def test_a_host_that_missed_the_goodbye_learns_of_the_end_from_the_file(plant):
    tree = plant().open().add(1)
    tree.until_all()
    tree.root._hub.broadcast = lambda message: None
    tree.root.close()
    tree.root = None
    assert tree.agents[1].wait(60) == 0


def test_a_host_with_another_version_says_so_once(plant, capfd):
    job = plant().open().job
    job.rendezvous.write_text(json.dumps({"version": 99}))
    leaf = Leaf(elsewhere(job), has_root=False)
    leaf.poll([], 0.1)
    leaf.close()
    assert capfd.readouterr().err.count("speaks protocol 99") == 1
