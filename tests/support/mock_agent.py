"""Runs a job with the recorder preloaded, and stands in for the agent, so that tests see the raw records."""

import os
import select
import socket
import threading
import uuid
from collections import Counter
from contextlib import contextmanager

import numpy as np

from onlinetrace.sources.live.library import recorder_path
from onlinetrace.sources.live.rank import RankMemory
from onlinetrace.sources.live.settings import recorder_setting
from tests.support import jobs

# `make sanitize` gives the sanitizers' runtime and its own build, as LD_PRELOAD wants them.
UNDER_SANITIZER = os.environ.get("SANITIZED_RECORDER")


class Recorded:
    """What one rank wrote."""

    def __init__(self, memory, said):
        self.memory = memory
        self.said = said

    def events(self, call=None, thread=0):
        _, events = self.memory.threads()[thread].events.read(0)
        return events if call is None else events[self.calls(events) == call]

    def bursts(self, thread=0):
        return self.memory.threads()[thread].bursts.read(0)[1]

    def calls(self, rows):
        return np.array([site.call for site in self.memory.sites()])[rows["site"]]

    def totals(self, field="count"):
        """Sums by function, over all threads."""
        totals = Counter()
        for thread in self.memory.threads():
            edges = thread.edges()
            for call, value in zip(self.calls(edges).tolist(), edges[field].tolist(), strict=True):
                totals[call] += value
        return dict(totals)


class MockAgent:
    """`prefix` goes before the application on the launcher's command line."""

    def __init__(self, memory=16_000_000, min_burst=20_000, counters=(), preload="{}", size=0):
        name = f"onlinetrace-test-{uuid.uuid4()}"
        self._rank_socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._rank_socket.bind("\0" + name)
        self._rank_socket.listen(64)
        self.prefix = [
            "env",
            f"LD_PRELOAD={preload.format(UNDER_SANITIZER or recorder_path())}",
            f"ONLINETRACE_RECORDER={recorder_setting(name, memory, min_burst, counters, size=size)}",
        ]
        self.ranks = {}
        self.conversations = []
        self.changed = threading.Condition()

    @contextmanager
    def serving(self):
        stop, stopper = socket.socketpair()
        thread = threading.Thread(target=self._serve, args=[stop])
        thread.start()
        try:
            yield self
        finally:
            stopper.close()
            thread.join()
            stop.close()
            self._rank_socket.close()

    def _serve(self, stop):
        connections = {}
        while (ready := select.select([self._rank_socket, *connections, stop], [], [])[0]) != [stop]:
            for source in ready:
                if source is self._rank_socket:
                    self.conversations.append(connections.setdefault(source.accept()[0], []))
                elif source is not stop and not self._hear(source, connections[source]):
                    del connections[source]
                    source.close()

    def _hear(self, connection, said):
        message, fds, _, _ = socket.recv_fds(connection, 1024, 1)
        if message == b"S":  # the memory of its samples, which no test here reads
            os.close(fds[0])
            return True
        said += [message.decode()] if message else []
        for memory in map(RankMemory, fds):
            with self.changed:
                self.ranks[memory.rank] = Recorded(memory, said)
                self.changed.notify_all()
        return message not in (b"", b"F", b"A", b"E")


def record(launcher, *command, check=True, env=None, cwd=None, timeout=60, **settings):
    """Runs the job to its end. The agent that comes back has its `result` and its `ranks`."""
    with MockAgent(**settings).serving() as agent:
        line = [*launcher, *agent.prefix, *command]
        agent.result = jobs.run(line, check=check, env=env or {}, cwd=cwd, timeout=timeout)
    return agent
