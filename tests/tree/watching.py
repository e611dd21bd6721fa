"""Runs one watcher over made-up hosts, window by window, with its values passing through the protocol."""

from functools import reduce
from types import SimpleNamespace

from onlinetrace.analyses.watcher import View
from onlinetrace.job import Job
from onlinetrace.tree.protocol import Reply, decode, encode
from tests.support.fake_rank import FakeRank

SECOND = 10**9


def carried(value):
    return decode(encode(Reply(1, value, 1, True))).value


class Watch:
    """Site n is the n-th of `calls`, on line n of app.c."""

    def __init__(self, watcher, hosts, ranks_per_host, calls=(), threads=1, pids=None):
        size = hosts * ranks_per_host
        job = Job(key="key", size=size, command=["app"], cwd=".")
        self.now, self._calls = SECOND, calls
        self.ranks, self.seen, self._hosts = {}, {}, []
        for number in range(size):
            rank = self.ranks[number] = FakeRank(number, size, threads=threads, bursts=65536)
            rank.header["pid"] = (pids or {}).get(number, rank.header["pid"])
            for call in calls:
                rank.add_site(call)
            self.seen[number] = SimpleNamespace(
                memory=rank.memory(), state="running", site_id=int, useful=0, busy=0
            )
        for number in range(hosts):
            own = {r: self.seen[r] for r in range(number * ranks_per_host, (number + 1) * ranks_per_host)}
            host = SimpleNamespace(name=f"node{number}", ranks=own, now=lambda: self.now, to_job=int)
            self._hosts.append((host, watcher(job)))
        self._root = watcher(job)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for number, rank in self.ranks.items():
            self.seen[number].memory.close()
            rank.close()

    def end(self, rank, how):
        self.seen[rank].state = how

    def parts(self, hosts=None):
        chosen = self._hosts if hosts is None else [self._hosts[number] for number in hosts]
        return [carried(watcher.leaf(host)) for host, watcher in chosen]

    def window(self, seconds, hosts=None):
        self.now += seconds * SECOND
        merged = reduce(lambda a, b: carried(self._root.merge(a, b)), self.parts(hosts))
        view = View(
            self.now / SECOND, 0, hosts is None, lambda n: {"call": self._calls[n - 1], "code": f"app.c:{n}"}
        )
        return self._root.root(merged, view)
