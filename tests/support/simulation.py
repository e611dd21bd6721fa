"""A whole job in one process, on a fake clock: the real controller, features and merges over made-up events."""

import json
import zlib
from collections import deque

import numpy as np

from onlinetrace.job import Job
from onlinetrace.model import records
from onlinetrace.model.records import Op, Site, StackFrame
from onlinetrace.model.site_names import SiteName, SiteNames
from onlinetrace.online.controller import Controller
from onlinetrace.online.features import FEATURES
from onlinetrace.online.local import LocalTree
from onlinetrace.sources.recording import MEASURED, Calls, RecordedRank, Recording
from onlinetrace.store import create, format1
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.trace import read_region
from onlinetrace.tree import protocol
from onlinetrace.tree.root import Gathered
from tests.support.fake_rank import table
from tests.support.settings import configured

MS = 1_000_000
SECOND = 1000 * MS


class Script:
    """What one rank does. Each call follows a burst; lengths are nanoseconds."""

    def __init__(self, seed=0, jitter=0.01):
        self.sites = {}
        self._rows = []
        self._seed, self._jitter = seed, jitter
        self._counts = {}

    def call(self, name, line, burst=0, length=5000, op=Op.NONE, peer=-1, size=0):
        site = self.sites.setdefault((name, line), len(self.sites) + 1)
        ordinal = self._next((op, peer)) if op in (Op.SEND, Op.RECV) else -1
        self._rows.append((burst, length, site, op, peer, size, ordinal))

    def _next(self, key):
        self._counts[key] = self._counts.get(key, -1) + 1
        return self._counts[key]

    def events(self):
        burst, length, site, op, peer, size, ordinal = np.array(self._rows, np.int64).T
        burst = (burst * np.random.default_rng(self._seed).normal(1, self._jitter, len(burst))).astype(
            np.int64
        ) + 100
        end = np.cumsum(burst + length)
        columns = {
            "site": site,
            "op": op,
            "peer": peer,
            "bytes": size,
            "ordinal": ordinal,
        }
        return table(records.EVENT, start=end - length, end=end, tag=0, comm=1, **columns)


class Costs:
    """The CPU seconds that starting and each step cost a host."""

    def __init__(self, start, step, contention=1):
        self.spent, self.step, self.contention, self.start_delay = start, step, contention, 0

    def taken(self):
        return self.spent * self.contention


class UnreliableTree(LocalTree):
    """Values pass through the protocol and a relay. `fate(host, step)` is None, or one of FATES."""

    FATES = ("request lost", "reply lost", "late")

    def __init__(self, *arguments, fate=None, after_step=None, costs=None):
        super().__init__(*arguments)
        self._costs = costs or Costs(0, 0)
        for host in self.hosts:
            host.cost = costs
        self.fate, self._after_step = fate, after_step
        self._queues = [deque() for _ in self.hosts]

    def ask(self, step, params, timeout):
        values, answered = [], []
        self._costs.spent += self._costs.step
        for number, (host, queue) in enumerate(zip(self.hosts, self._queues, strict=True)):
            fate = self.fate and self.fate(number, step)
            if fate != "request lost":
                queue.append((step, _sent(params)))
            while queue and fate != "late":
                value = _sent(self.steps.answer(host, *queue.popleft()))
            if not fate:
                values += [value] * (value is not None)
                answered.append(host.members)
        if self._after_step:
            self._after_step()
        if len(values) > 2:
            values = [_sent(self.steps.merge(step, values[:2])), *values[2:]]
        if not (complete := len(answered) == len(self.hosts)):
            self.advance(self.now + 20 * MS)  # the job goes on while we wait in vain
        merged = _sent(self.steps.merge(step, values)) if values else None
        return Gathered(merged, len(answered), complete, sum(answered), [], self._costs.step)


class Simulation:
    """`after_step` is called after every step. `prepare` may change the ranks before the job starts."""

    def __init__(
        self,
        folder,
        scripts,
        ranks_per_host=4,
        ring=1 << 16,
        after_step=None,
        fate=None,
        features=FEATURES,
        prepare=None,
        explains=False,
        costs=None,
        **config,
    ):
        self.path = create.create(folder / "run")
        job = Job(key="k", size=len(scripts), command=["app"], cwd=folder, config=configured(**config))
        ranks, calls, names = [], [], SiteNames()
        for number, script in enumerate(scripts):
            places = [("MPI_Init", 1), *script.sites]
            sites = [
                Site(zlib.crc32(repr(place).encode()), place[0], (StackFrame("app.py", place[1]),))
                for place in places
            ]
            names |= {site.id: _entry(site) for site in sites}
            ranks.append(RecordedRank(number, sites, ring))
            ranks[-1].known_communicators[records.WORLD] = len(scripts), number
            events = script.events()
            cpu = events["start"] - np.append(0, events["end"][:-1])
            calls.append(Calls(number, 0, events, table(MEASURED, cpu=cpu)))
        if prepare:
            prepare(ranks, calls)
        self.end = max(int(each.events["end"][-1]) for each in calls)
        recording = Recording(ranks, iter([calls]), job.config.clustering.min_burst)
        after = after_step and (lambda: after_step(self))
        self.tree = UnreliableTree(job, recording, ranks_per_host, features, after_step=after, costs=costs)
        self.controller = Controller(job, self.tree, self.tree.clock, cpu=float)
        self.controller.wait_for_ranks()
        self.controller.start(self.path, features, names)
        self.controller.publisher.explains = explains
        self.tree.fate = fate
        self.feature = self.controller.run.feature

    def run(self, until=None):
        """Goes on until a window has closed after a time, or to the end of the job."""
        while until and self.controller.run.now < until:
            if not self.controller.turn():
                until = None
        if not until:
            self.controller.finish()
        assert "internal" not in self.report()["warnings"], self.report()["warnings"]["internal"]
        return self

    def report(self):
        """As it was last written, with the warnings by code."""
        content = (self.path / "report.json").read_bytes()
        format1.read_report(content)  # what a feature writes must be what readers take
        report = json.loads(content)
        return report | {"warnings": {warning["code"]: warning["message"] for warning in report["warnings"]}}

    def regions(self, kind="representative"):
        return [region for region in self.report()["regions"] if region["kind"] == kind]

    def rows(self, region):
        return read_region(RunFolder(self.path), region["id"]).rows


def _entry(site):
    line = site.stack[0].offset
    return SiteName(call=site.call, code=f"app.py:{line}", file="app.py", line=line)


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


def true_error(scripts, region, spans=((0, np.inf),)):
    """By the scripts alone: the largest gap between a share of time in the region and in the spans (seconds)."""
    events = np.concatenate([script.events() for script in scripts])
    since = np.concatenate([np.append(0, script.events()["end"][:-1]) for script in scripts])
    begins, ends = np.append(since, events["start"]), np.append(events["start"], events["end"])
    kinds = np.append(2 * events["site"], 2 * events["site"] + 1)  # the burst before a call, and the call

    def shares(spans):
        inside = sum(np.clip(ends, *span) - np.clip(begins, *span) for span in np.multiply(spans, SECOND))
        return np.bincount(kinds, inside) / inside.sum()

    return np.abs(shares([(region["start"], region["end"])]) - shares(spans)).max()
