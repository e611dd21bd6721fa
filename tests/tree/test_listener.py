"""Where a node can be reached, and how it bears many peers."""

import json
import sys

import pytest

from tests.support.hosts import Host
from tests.support.jobs import run

# Prints the addresses of the endpoints, having connected to each.
LISTEN = """
import json, socket, sys, zmq
from onlinetrace.agent.checks import check_settings
from onlinetrace.config import Config, Network
from onlinetrace.tree.listener import Listener
from onlinetrace.tree.rendezvous import Ticket

interface = sys.argv[1] or None
check_settings(Config(network=Network(interface=interface)))
listener = Listener()
endpoints = listener.listen_remotely(Ticket([], *(key.decode() for key in zmq.curve_keypair()), 2, interface))
places = [endpoint.removeprefix("tcp://").rsplit(":", 1) for endpoint in endpoints]
for address, port in places:
    socket.create_connection((address.strip("[]"), port)).close()
print(json.dumps(sorted(address for address, _ in places)))
listener.close()
"""

# Each peer waits for ZeroMQ's greeting, which its thread cannot send while it is blocked.
COME_AND_GO = """
import socket, uuid
from onlinetrace.tree.listener import Listener

listener, name = Listener(), f"onlinetrace-test-{uuid.uuid4()}"
listener.listen_locally(f"ipc://@{name}", heartbeats=True)
for _ in range(2500):
    with socket.socket(socket.AF_UNIX) as peer:
        peer.settimeout(20)
        peer.connect("\\0" + name)
        assert peer.recv(1)
listener.close()
"""


@pytest.fixture(scope="module")
def host():
    host = Host("node", None)
    host.ip(
        *(f"link add {name} type veth peer name {name}-far" for name in ("ib0", "docker0", "unused0")),
        *(f"link set {name}{end} up" for name in ("ib0", "docker0") for end in ("", "-far")),
        "addr add 10.77.0.1/16 dev ib0 label ib0:0",
        "addr add fd00::1/64 dev ib0 nodad",
        "addr add 172.17.0.1/16 dev docker0",
        "addr add 10.78.0.1/16 dev unused0 label unused0:0",
    )
    yield host
    host.close()


@pytest.mark.parametrize(
    ("interface", "addresses"),
    [
        ("", ["10.77.0.1", "172.17.0.1", "[fd00::1]"]),
        ("ib0", ["10.77.0.1", "[fd00::1]"]),
        ("ib0:0", ["10.77.0.1"]),
    ],
)
def test_labelled_addresses_and_both_families_are_served(host, interface, addresses):
    assert json.loads(run([*host.enter, sys.executable, "-c", LISTEN, interface]).stdout) == addresses


def test_thousands_of_peers_leave_while_nobody_reads():
    assert run([sys.executable, "-c", COME_AND_GO], timeout=60).stderr == ""
