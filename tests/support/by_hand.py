"""Jobs on the fake clock in which the test says when each call ends.

They can have what `simulated.py` lacks: other communicators, several programs, any order of messages, and devices.
"""

import json
from collections import Counter

import numpy as np
from click.testing import CliRunner

from onlinetrace.arrays import text_key
from onlinetrace.cli.main import commands
from onlinetrace.model import records
from onlinetrace.model.records import WORLD, Op
from onlinetrace.model.source import SPANS
from onlinetrace.model.spans import ON_HOST, SPAN, UNKNOWN
from onlinetrace.sources.recording import Beside
from tests.support.fake_rank import table
from tests.support.simulation import Simulation

LATENCY = 1000  # nanoseconds, like all times here


class Rank:
    """A script for `Simulation`. `communicators` has the size of each further one, and this rank's place in it."""

    def __init__(self, program="", communicators=None):
        self.program, self.communicators = program, communicators or {}
        self.now, self.sites, self.spans, self.texts = 0, [], [], {}
        self.asleep = {}  # by event, in the burst before it
        self._events, self._ordinals = [], Counter()

    def work(self, length):
        self.now += int(length)

    def call(self, name, line, end=0, op=Op.NONE, peer=-1, comm=WORLD, size=8):
        """It lasts until `end`, and at least for the latency."""
        if (name, line) not in self.sites:
            self.sites.append((name, line))
        start, self.now = self.now, max(end, self.now + LATENCY)
        ordinal = -1 if op == Op.NONE else self._ordinals[op, peer, comm]
        self._ordinals[op, peer, comm] += 1
        self._events.append(
            (start, self.now, self.sites.index((name, line)) + 1, op, peer, comm, size, ordinal)
        )

    def launch(self, kernel, length):
        """Starts a kernel on the idle device, and returns when it will end."""
        self._span("clEnqueueTask", "runtime", self.now, self.now + LATENCY)
        self._span(
            kernel, "kernel", self.now + LATENCY, self.now + LATENCY + length, device=0, launched=LATENCY
        )
        self.work(LATENCY)
        self.call("device_launch", 2, size=0)
        return self.now - LATENCY + length

    def wait_for_device(self, until):
        start, self.now = self.now, max(self.now, until) + LATENCY
        self._span("clFinish", "wait", start, self.now, awaited=0)
        self.asleep[len(self._events)] = self.now - start
        self.call("device_wait", 3, size=0)

    def events(self):
        names = ("start", "end", "site", "op", "peer", "comm", "bytes", "ordinal")
        return table(records.EVENT, tag=0, **dict(zip(names, np.array(self._events).T, strict=True)))

    def _span(self, name, kind, start, end, device=ON_HOST, launched=UNKNOWN, awaited=UNKNOWN):
        self.texts |= {text_key(text): text for text in (name, kind)}
        span = table(SPAN, start=start, end=end, name=text_key(name), kind=text_key(kind), device=device)
        span["launched"], span["awaited"] = launched, awaited
        self.spans.append(span)


def meet(ranks, name, line, comm=WORLD):
    """A collective, which ends when the last of the ranks has begun it."""
    end = max(rank.now for rank in ranks) + LATENCY
    for rank in ranks:
        rank.call(name, line, end, Op.COLLECTIVE, comm=comm)


def finished(folder, ranks, **options):
    """The simulation of those ranks, with its answers."""

    def prepare(sources, calls):
        for source, bursts, rank in zip(sources, [part.measured for part in calls], ranks, strict=True):
            bursts["cpu"][list(rank.asleep)] -= np.array(list(rank.asleep.values()), int)
            bursts["slept"][list(rank.asleep)] = 1
            source.program = rank.program
            source.known_communicators |= rank.communicators
            if rank.spans:
                spans = np.sort(np.concatenate(rank.spans), order="end")
                source.extend_beside(Beside(source.rank, SPANS, spans, rank.texts))

    return Simulation(folder, ranks, prepare=prepare, explains=True, **options).run()


def printed(command, job, *options):
    """What a command says of a simulation's folder. It runs in this process, which is quicker."""
    result = CliRunner().invoke(commands, [command, str(job.path), *options], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def predict(job, *options):
    return json.loads(printed("predict", job, "--json", *options))
