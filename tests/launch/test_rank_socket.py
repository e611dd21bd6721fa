import os
import socket
import uuid

import pytest

from onlinetrace.agent.rank_socket import FINALIZE, HUNG_UP, MESSAGE_BYTES, RankSocket
from onlinetrace.agent.reception import Reception
from tests.support.jobs import lacking


@pytest.fixture
def rank_socket():
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(f"\0onlinetrace-test-{uuid.uuid4()}")
    listener.listen()
    rank_socket = RankSocket(listener)
    yield rank_socket
    rank_socket.close()


def connect(rank_socket):
    client = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    client.connect(f"\0{rank_socket.name}")
    return client


def everything(rank_socket):
    return [message for _ in range(10) for message in rank_socket.read()]


def test_another_user_is_refused(rank_socket):
    if os.geteuid() != 0:
        lacking("a second user")
    os.seteuid(65534)
    try:
        client = connect(rank_socket)
    finally:
        os.seteuid(0)
    with client:
        assert (everything(rank_socket), rank_socket.refused, client.recv(1)) == ([], 1, b"")


def test_bad_messages_are_dropped_and_counted(rank_socket):
    with connect(rank_socket) as client:
        for message in (b"F" * (MESSAGE_BYTES + 1), b"?", b"H"):
            client.send(message)
        socket.send_fds(client, [b"A"], [client.fileno()])
        client.send(FINALIZE)
    assert ([message.kind for message in everything(rank_socket)], rank_socket.dropped) == (
        [FINALIZE, HUNG_UP],
        4,
    )


def test_malformed_handshake_is_dropped(rank_socket):
    reception = Reception(rank_socket)
    with connect(rank_socket) as client:
        client.send(b"L\0../key\0" + b"0\0" * 9)
        reception.handle(everything(rank_socket)[0])
        assert (client.recv(1), rank_socket.dropped, reception.launched) == (b"", 1, set())
