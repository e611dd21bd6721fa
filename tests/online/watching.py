"""Runs one feature of live jobs over made-up ranks, window by window, with values passing through the protocol."""

from pathlib import Path
from types import SimpleNamespace

from onlinetrace.job import Job
from onlinetrace.model.detail import Detail
from onlinetrace.model.measured import JobFacts
from onlinetrace.model.report import Documents, Report
from onlinetrace.model.site_names import SiteName, SiteNames
from onlinetrace.online.features import Steps
from onlinetrace.online.host import Host
from onlinetrace.online.overhead import Overhead
from onlinetrace.online.rank_table import RankTable
from onlinetrace.online.run_state import RunState
from onlinetrace.online.transport import Transport
from onlinetrace.report.wording.render import put_in_words
from onlinetrace.store import format1
from onlinetrace.symbols.names import Namer
from onlinetrace.tree.protocol import Reply, decode, encode
from onlinetrace.tree.root import Gathered
from tests.support.fake_rank import FakeRank
from tests.support.settings import configured

SECOND = 10**9
NO_PROCESS = 2**22 + 1  # more than the kernel's largest id


def carried(value):
    return decode(encode(Reply(1, value, 1, True))).value


def reported(feature, elapsed=1.0):
    """What a feature alone gives a report, as a reader of the file finds it."""
    report = Report(
        state="running", ranks=1, elapsed=elapsed, updated="2026-01-01T00:00:00+00:00", job=JobFacts(["app"])
    )
    feature.report(Documents(report, Detail(windows=[], edges=[], behaviours=[]), SiteNames()))
    put_in_words(report)
    return format1.read_report(format1.encoded(report))


class _Sites(dict):
    namer = Namer()

    def learn(self, _):
        return True

    def __call__(self, site):
        return self.get(site, SiteName())


class Watch:
    """Site n is the n-th of `calls`, on line n of app.c. It is also the tree."""

    wait = stats = None

    def __init__(self, feature, hosts, ranks_per_host, calls=(), threads=1, pids=None, **settings):
        size = hosts * ranks_per_host
        job = Job(key="key", size=size, command=["app"], cwd=Path(), config=configured(**settings))
        self.now, self._steps = SECOND, Steps()
        self.ranks, self.seen, names = {}, {}, {}
        self.hosts = self._answering = [
            Host(job, f"node{number}", lambda: (0, 0.0), lambda: (self.now, self.now))
            for number in range(hosts)
        ]
        for number in range(size):
            rank = self.ranks[number] = FakeRank(number, size, threads=threads, bursts=65536)
            rank.header["pid"] = (pids or {}).get(number, NO_PROCESS)
            for line, call in enumerate(calls, 1):
                rank.add_site(call, offset=line)
                names[int(rank.header["sites"]["id"][line])] = SiteName(call=call, code=f"app.c:{line}")
            host = self.hosts[number // ranks_per_host]
            host.add(rank.memory())
            self.seen[number] = host.ranks[number]
        tree = Transport(self, 1)
        ranks = RankTable(tree, size)
        overhead = Overhead(None, tree, ranks, lambda: self.now, float)
        self.run = RunState(job, None, tree, ranks, _Sites(names), overhead, lambda: self.now, None)
        self._feature = feature(self.run)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for number, rank in self.ranks.items():
            self.seen[number].source.close()
            rank.close()

    def end(self, rank, how):
        self.seen[rank].state = how

    def ask(self, step, params, timeout):
        merged = []
        for host in self._answering:
            if (value := self._steps.answer(host, step, params)) is not None:
                merged = [carried(self._steps.merge(step, [*merged, carried(value)]))]
        ranks = sum(host.members for host in self._answering)
        return Gathered(next(iter(merged), None), len(self._answering), True, ranks, [])

    def window(self, seconds, hosts=None):
        self.now += seconds * SECOND
        self._answering = self.hosts if hosts is None else [self.hosts[number] for number in hosts]
        self.run.news = []
        self._feature.on_window()
        self._feature.before_report()
        report = reported(self._feature, self.now / SECOND)
        warnings = {warning.code: warning.message for warning in report.warnings}
        return SimpleNamespace(report=report, warnings=warnings, announce=self.run.news)
