import os
import socket
import uuid

import pytest

from onlinetrace.agent.door import FINALIZE, HUNG_UP, MESSAGE_BYTES, Door
from onlinetrace.agent.reception import Reception
from tests.support.jobs import lacking


@pytest.fixture
def door():
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(f"\0onlinetrace-test-{uuid.uuid4()}")
    listener.listen()
    door = Door(listener)
    yield door
    door.close()


def connect(door):
    client = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    client.connect(f"\0{door.name}")
    return client


def everything(door):
    return [message for _ in range(10) for message in door.read()]


def test_another_user_is_refused(door):
    if os.geteuid() != 0:
        lacking("a second user")
    os.seteuid(65534)
    try:
        client = connect(door)
    finally:
        os.seteuid(0)
    with client:
        assert (everything(door), door.refused, client.recv(1)) == ([], 1, b"")


def test_bad_messages_are_dropped_and_counted(door):
    with connect(door) as client:
        for message in (b"F" * (MESSAGE_BYTES + 1), b"?", b"H"):
            client.send(message)
        socket.send_fds(client, [b"A"], [client.fileno()])
        client.send(FINALIZE)
    assert ([message.kind for message in everything(door)], door.dropped) == ([FINALIZE, HUNG_UP], 4)


def test_malformed_knock_is_dropped(door):
    reception = Reception(door)
    with connect(door) as client:
        client.send(b"L\0../key\0" + b"0\0" * 9)
        reception.handle(everything(door)[0])
        assert (client.recv(1), door.dropped, reception.launched) == (b"", 1, set())
