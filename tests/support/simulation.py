"""A whole job in one process, on a fake clock: real leaf steps, merges and front-end logic over made-up events."""

import numpy as np

from onlinetrace import records
from onlinetrace.analyses import fields, steps
from onlinetrace.analyses.doubts import doubts
from onlinetrace.analyses.host import Host
from onlinetrace.analyses.observer import Observer
from onlinetrace.analyses.roster import Roster
from onlinetrace.config import Config
from onlinetrace.job import Job
from onlinetrace.records import Op
from onlinetrace.store import create
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.trace import read_region
from onlinetrace.tree import protocol
from tests.support.fake_rank import FakeRank, table

MS = 1_000_000
SECOND = 1000 * MS


class Script:
    """What one rank does. Each call follows a burst; lengths are nanoseconds."""

    def __init__(self, seed=0, jitter=0.01):
        self.sites = {}
        self._rows = []
        self._random, self._jitter = np.random.default_rng(seed), jitter
        self._counts = {}

    def call(self, name, line, burst=0, length=5000, op=Op.NONE, peer=-1, size=0):
        site = self.sites.setdefault((name, line), len(self.sites) + 1)
        ordinal = self._next((op, peer)) if op in (Op.SEND, Op.RECV) else -1
        self._rows.append((burst, length, site, op, peer, size, ordinal, self._next(site)))

    def _next(self, key):
        self._counts[key] = self._counts.get(key, -1) + 1
        return self._counts[key]

    def events(self):
        burst, length, site, op, peer, size, ordinal, occurrence = np.array(self._rows, np.int64).T
        burst = (burst * self._random.normal(1, self._jitter, len(burst))).astype(np.int64) + 100
        end = np.cumsum(burst + length)
        columns = {
            "site": site,
            "op": op,
            "peer": peer,
            "bytes": size,
            "ordinal": ordinal,
            "occurrence": occurrence,
        }
        return table(records.EVENT, start=end - length, end=end, tag=0, comm=1, **columns)


class Simulation:
    """`after_step` is called after every step, and `deaf` may say that a host misses one."""

    def __init__(self, folder, scripts, ranks_per_host=4, ring=1 << 16, after_step=None, deaf=None, **config):
        self.now = 0
        self.path = create.create(folder / "run")
        self.announced = []
        self._after_step, self._deaf = after_step, deaf
        job = Job(key="k", size=len(scripts), command=["app"], cwd=folder, config=Config(**config))
        self._hosts, self._ranks = [], []
        for rank, script in enumerate(scripts):
            if rank % ranks_per_host == 0:
                self._hosts.append(Host(job, lambda: (0, 0.0), lambda: (self.now, self.now)))
            fake = FakeRank(rank, len(scripts), events=ring, bursts=ring)
            for name, line in script.sites:
                fake.add_site(name, "app.py", line, python=True)
            self._hosts[-1].add(fake.memory())
            self._ranks.append([fake, script.events()])
        self.end = max(int(events["end"][-1]) for _, events in self._ranks)
        self.roster = Roster(self.ask, len(scripts))
        self.roster.refresh(0)
        self.observer = Observer(self.ask, job.config, self.roster, self.path, self.announced.append)

    def ask(self, step, params):
        hosts = [host for i, host in enumerate(self._hosts) if not (self._deaf and self._deaf(i, step))]
        values = [_sent(steps.leaf(host, step, _sent(params))) for host in hosts]
        values = [value for value in values if value is not None]
        if self._after_step:
            self._after_step(self)
        if len(values) > 2:  # through a relay
            values = [_sent(steps.merge(step, values[:2])), *values[2:]]
        return _sent(steps.merge(step, values)) if values else None

    def advance(self, until):
        self.now = until
        for entry in self._ranks:
            fake, events = entry
            done = np.searchsorted(events["end"], until, "right")
            if done:
                fake.play(events[:done])
            entry[1] = events[done:]

    def run(self, until=None):
        """Closes windows up to a time, or to the end of the job."""
        while self.now < min(until or self.end, self.end):
            due = min(self.now + int(self.observer.interval * SECOND), self.end)
            while self.now < due and not any(host.alarmed for host in self._hosts):
                self.advance(min(self.now + SECOND // 2, due))
                for host in self._hosts:
                    host.look_for_change()
            self.roster.refresh(self.now)
            self.observer.look(self.now, last=self.now == self.end)
        return self

    def report(self):
        self.observer.shelf.publish()
        return fields.report_fields(self.observer) | {"warnings": doubts(self.observer, self.now == self.end)}

    def regions(self, kind="representative"):
        return [region for region in self.report()["regions"] if region["kind"] == kind]

    def rows(self, region):
        return read_region(RunFolder(self.path), region["id"]).rows

    def close(self):
        for fake, _ in self._ranks:
            fake.close()
        for host in self._hosts:
            for rank in host.ranks.values():
                rank.memory.close()


def _sent(value):
    return protocol.decode(protocol.encode(protocol.Ask(0, "", value, 0.0, level=0))).params


def ring_exchange(rank, size, script, burst, length=5000, message=1000, line=10):
    script.call("MPI_Send", line, burst, length, Op.SEND, (rank + 1) % size, message)
    script.call("MPI_Recv", line + 1, 0, length, Op.RECV, (rank - 1) % size, message)


def spmd(size, body, jitter=0.01):
    """`body(rank, script)` fills in each rank's script."""
    scripts = [Script(rank, jitter) for rank in range(size)]
    for rank, script in enumerate(scripts):
        body(rank, script)
    return scripts
