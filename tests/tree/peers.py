"""Small trees of real processes on the loopback interface, whose agents answer with their own number."""

import logging
import os
import secrets
import signal
import subprocess
import sys
import time

import psutil
from msgspec.structs import asdict

from onlinetrace.config import Config, Network
from onlinetrace.job import Job
from onlinetrace.tree import clock, relay
from onlinetrace.tree.leaf import Leaf
from onlinetrace.tree.root import Root


class Elsewhere(Job):
    """The job as another host sees it: the same file, but no way to the front-end's Unix socket."""

    @property
    def rendezvous(self):
        return self.parent / f".onlinetrace-{self.key.partition('/')[0]}"


def make_job(folder, fan_out=2, interface="lo", one_host=False):
    config = Config(network=Network(fan_out=fan_out, interface=interface))
    return Job(
        key=secrets.token_hex(8), size=64, command=["app"], cwd=folder, config=config, one_host=one_host
    )


def elsewhere(job):
    return Elsewhere(**asdict(job) | {"key": f"{job.key}/elsewhere"})


def merge(step, values):
    assert step != "unmergeable"
    return sorted(item for value in values for item in value)


class Tree:
    """A root in this process, and agents by number. Agent 0 is on the root's host."""

    def __init__(self, job):
        self.job, self.agents, self.root = job, {}, None

    def open(self):
        self.root = Root(self.job, merge)
        return self

    def add(self, *numbers, skew=0.0, drift=0.0):
        for number in numbers:
            words = [self.job.as_json(), number, skew, drift]
            self.agents[number] = subprocess.Popen([sys.executable, __file__, *map(str, words)])
        return self

    def until(self, holds, timeout=10):
        """Ask who is there until `holds` is true of the answer. No answer may count a host twice."""
        deadline = time.monotonic() + 90
        while time.monotonic() < deadline:
            gathered = self.root.ask("who", None, timeout)
            assert len(set(gathered.value or [])) == len(gathered.value or []) == gathered.hosts
            assert gathered.ranks == sum(1 << number for number in gathered.value or [])
            if holds(gathered):
                return gathered
            self.root.wait(0.02)
        raise AssertionError(f"the tree stayed at {gathered}, {self.root.stats()}")

    def until_all(self):
        return self.until(lambda gathered: gathered.complete and gathered.value == sorted(self.agents))

    def until_settled(self, children):
        self.until(lambda _: (s := self.root.stats()).children == children and s.hosts == len(self.agents))
        self.until_all()

    def relays(self):
        """The living relay processes, by the number of their agent."""
        agents = {n: psutil.Process(p.pid) for n, p in self.agents.items() if p.poll() is None}
        return {n: c for n, p in agents.items() for c in p.children() if c.status() != psutil.STATUS_ZOMBIE}

    def close(self):
        for process in self.agents.values():
            if process.poll() is None:
                os.kill(process.pid, signal.SIGCONT)
        for process in [*self.relays().values(), *self.agents.values()]:
            process.kill()
        for process in self.agents.values():
            process.wait()
        if self.root:
            self.root.close()
            self.root = None


def be_agent(job, number, skewed):
    leaf = Leaf(elsewhere(job) if number else job, has_root=number == 0)
    leaf.nudge()
    while leaf.silent_for() < 120:
        for request in leaf.poll([], 10)[1]:
            value = [number]
            if request.step == "sleep":
                time.sleep(request.params.get(number, 0))
            elif request.step == "nudge" and request.params == number:
                leaf.nudge()
            elif request.step == "complain" and request.params == number:
                logging.getLogger("onlinetrace").error("agent %d is unwell", number)
                time.sleep(1)
            elif request.step == "large" and request.params == number:
                value = [bytes(40 * 2**20)]
            elif request.step == "clock":
                true, (offset, drift) = true_time(), leaf.clock()
                value = [[number, true - (skewed(true) * (1 + drift) + offset)]]
            leaf.reply(request, value, 1 << number)
    leaf.close()


def true_time():
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)


if __name__ == "__main__":
    role, number, skew, drift = sys.argv[1], int(sys.argv[2]), float(sys.argv[3]), float(sys.argv[4])

    def skewed(true):
        return true + round(skew * 1e9 + drift * true)

    clock.now = lambda: skewed(true_time())
    relay.COMMAND = [sys.executable, __file__, "relay", *sys.argv[2:]]
    if role == "relay":
        relay.main(merge)
    else:
        be_agent(Job.from_json(role), number, skewed)
