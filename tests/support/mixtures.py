"""Whole jobs whose losses are known by construction, run through the real analysis on a fake clock."""

from collections import Counter
from functools import partial

import numpy as np
import pytest

from onlinetrace.model import records
from onlinetrace.model.spans import PARALLEL_REGION, Teams
from tests.support.fake_rank import table
from tests.support.simulated import MS, Call, simulate
from tests.support.simulation import Simulation

BANDWIDTH = 1e9  # so that a byte takes a nanosecond
ROUNDING = 1e-6
KINDS = ("imbalance", "serial", "transfer", "blocked", "threads")
OWN_SITES = ("none", "message before", "message after", "copy of the code")
_COPY_LINES = 100  # added to the lines of a rank that runs its own copy of the code


class _Script:
    """One rank's simulated rows, as `Simulation` takes them. Site N is on line N."""

    def __init__(self, rows, names):
        self.rows = rows
        lines, first, self._site = np.unique(rows["site"], return_index=True, return_inverse=True)
        self.sites = [(names[call], int(line)) for call, line in zip(rows["call"][first], lines, strict=True)]

    def events(self):
        same = ("start", "end", "op", "peer", "bytes", "ordinal", "comm", "count")
        return table(records.EVENT, **{name: self.rows[name] for name in same}, site=self._site + 1)


def analysed(folder, program, ranks, teams=None, **options):
    """The finished simulation of a program, which is a function from the rank to all its calls. So is `teams`."""
    rows, names, _ = simulate(program, ranks, bandwidth=BANDWIDTH)
    scripts = [
        _Script({name: column[rows["rank"] == rank] for name, column in rows.items()}, names)
        for rank in range(ranks)
    ]

    def prepare(recorded, calls):
        for rank in recorded if teams else ():
            rank.teams = partial(teams, rank.rank)
        for script, each in zip(scripts, calls, strict=True):
            each.measured["cpu"] -= script.rows["off_cpu"]
            each.measured["slept"] = script.rows["slept"]

    folder.mkdir(exist_ok=True)
    return Simulation(folder, scripts, prepare=prepare, explains=True, **options).run()


def check_wholes(report):
    """The breakdowns sum to 1, and no part exceeds its whole."""
    for part in (report, *report["stages"]):
        assert sum(part["breakdown"].values()) == pytest.approx(1)
        assert min(part["breakdown"].values()) >= -ROUNDING
    breakdown, whole = report["breakdown"], report["ranks"] * report["load"]["elapsed"]
    in_calls = sum(call["time"] for call in report["calls"].values()) / whole
    assert breakdown["compute"] <= report["compute_time"] / whole + ROUNDING
    assert breakdown["transfer"] <= in_calls + ROUNDING
    assert sum(wait["share"] for wait in report["waiting"]) <= 1 - report["efficiency"]["parallel"] + ROUNDING
    assert sum(region["coverage"] for region in report["regions"]) <= 1 + ROUNDING
    losses = report["verdict"]["losses"]
    assert len({loss["kind"] for loss in losses}) == len(losses)
    assert sum(loss["share"] for loss in losses) <= 1
    columns = {"serial": "imbalance", "threads": "compute", "start_up": "compute"}
    for loss in losses:
        own = {
            "jitter": ["imbalance", "serialisation"],
            "transfer": ["transfer", "compute"] if loss["count"] else None,
        }
        its_columns = own.get(loss["kind"]) or [columns.get(loss["kind"], loss["kind"])]
        assert loss["share"] <= sum(map(breakdown.get, its_columns)) + ROUNDING
        assert loss["action"] and loss["gain_range"][0] <= loss["gain"] <= loss["gain_range"][1]
        assert max(loss["gain"], sum(place["share"] for place in loss["places"])) <= loss["share"] + ROUNDING


class Mixture:
    """Every step ends when all ranks have met. Some ranks may have sites of their own, and all may have threads.

    `lost` has each kind's time by place, in nanoseconds of a rank and summed over the ranks.
    """

    def __init__(self, seed, styles=OWN_SITES):
        random = self._random = np.random.default_rng(seed)
        self.ranks, iterations = int(random.integers(2, 7)), int(random.integers(120, 240))
        self.calls, self.lost = [[] for _ in range(self.ranks)], {kind: Counter() for kind in KINDS}
        self.uneven = 0  # the waiting that an even spread of the bursts would end
        present = random.permutation(4) < random.integers(1, 5)
        uneven, serial, transfer, blocked = 20 * MS * random.uniform(0.15, 1, 4) * present
        kernels, loads = int(random.integers(1, 5)), random.permutation(np.linspace(0, 2, self.ranks))
        when = random.choice(["start", "end", "always", "now and then"])
        every = {"always": 1, "now and then": 30}.get(when, iterations)
        self._by_message, self._alone = random.random() < 0.5, int(random.integers(self.ranks))
        sleepers = np.arange(self.ranks) == random.integers(self.ranks) if random.random() < 0.5 else 1
        moving = random.random() < 0.25
        self.own_sites = random.choice(styles)
        self._master = self._alone if random.random() < 0.5 else int(random.integers(self.ranks))
        self.threads, self._idle_in_kernel = int(random.choice([1, 1, 2, 4])), random.uniform(0, 0.5)
        self._in_kernels = np.zeros((self.ranks, kernels), np.int64)
        for iteration in range(iterations):
            if when == "start" and not iteration:
                self._serial(serial * every)
            for kernel in range(kernels):
                work = (20 * MS + uneven * np.roll(loads, iteration * moving)) / kernels
                self._in_kernels[:, kernel] += self._step(10 + kernel, work, has_own_sites=True)
            if blocked:
                self._step(20, MS, blocked * sleepers)
            self._step(30, MS, size=int(transfer) + 8)
            if when != "start" and (iteration + 1) % every == 0:
                self._serial(serial * every)
        if self.threads > 1:
            working = sum(call.work - call.off_cpu for calls in self.calls for call in calls)
            self.lost["threads"]["kernel 0"] = (working - self._in_kernels.sum()) * (1 - 1 / self.threads)
            self.lost["threads"][f"kernel {kernels - 1}"] += (
                self._idle_in_kernel * self._in_kernels[:, -1].sum()
            )

    def teams(self, rank):
        """Each kernel is a parallel region, and the last is uneven. All other code is serial, before the first."""
        if self.threads == 1:
            return None
        time, kernels = self._in_kernels[rank], np.arange(self._in_kernels.shape[1])
        idle = (self.threads * time * self._idle_in_kernel * (kernels == kernels[-1])).astype(int)
        serial = (sum(call.work for call in self.calls[rank]) - time.sum()) * (kernels == 0)
        busy = {"thread_ticks": self.threads * time, "useful": self.threads * time - idle}
        regions = table(
            PARALLEL_REGION, key=kernels, count=1, time=time, imbalance=idle, serial=serial, **busy
        )
        return Teams(self.threads, regions, {int(kernel): f"kernel {kernel}" for kernel in kernels})

    def _step(self, site, work, asleep=0, size=8, has_own_sites=False):
        work = (work * self._random.normal(1, 0.01, self.ranks)).astype(int)
        asleep = (np.ones(self.ranks) * asleep).astype(int)
        style, bursts = self.own_sites if has_own_sites else "none", []
        for rank, (calls, computing, sleeping) in enumerate(
            zip(self.calls, work.tolist(), asleep.tolist(), strict=True)
        ):
            line = site + _COPY_LINES * (style == "copy of the code" and rank == self._master)
            meeting = Call("MPI_Allreduce", line, computing + sleeping, -1, size, 0, sleeping, sleeping > 0)
            message = self._message(rank, site + 40) if style.startswith("message") else None
            if message and style == "message before":
                calls.append(message)
            elif message:
                message, meeting = message._replace(work=computing), meeting._replace(work=0)
                bursts.append(self._append(rank, message))
            bursts += [self._append(rank, meeting)][: rank + 1 - len(bursts)]
        self.lost["imbalance"][bursts[work.argmax()]] += (work.max() - work).sum()
        for rank in np.flatnonzero(asleep):
            self.lost["blocked"][bursts[rank]] += self.ranks * asleep.max() / np.count_nonzero(asleep)
        self.uneven += ((work + asleep).max() - work - asleep).sum()
        self.lost["transfer"][f"app.py:{site}"] += self.ranks * size
        return work

    def _message(self, rank, line):
        """Eight bytes from the master to the next rank."""
        following = (self._master + 1) % self.ranks
        sides = {
            self._master: Call("MPI_Send", line, 0, following),
            following: Call("MPI_Recv", line + 10, 0, self._master),
        }
        return sides.get(rank)

    def _append(self, rank, call):
        """Returns the name of the burst before it."""
        previous = self.calls[rank][-1].site if self.calls[rank] else 1
        self.calls[rank].append(call)
        if previous == call.site:
            return f"app.py:{previous}"
        return (
            f"app.py:{previous}-{call.site}"
            if previous < call.site
            else f"app.py:{previous} to app.py:{call.site}"
        )

    def _serial(self, work):
        if not work:
            return
        others = [rank for rank in range(self.ranks) if rank != self._alone]
        first = (
            Call("MPI_Send", 41, int(work), others[0])
            if self._by_message
            else Call("MPI_Bcast", 40, int(work), self._alone)
        )
        self.lost["serial"][self._append(self._alone, first)] += len(others) * work
        self.uneven += len(others) * work
        for rank in others:
            self.calls[rank].append(
                Call("MPI_Recv", 42, 0, self._alone) if self._by_message else first._replace(work=0)
            )
        self.calls[self._alone] += [Call("MPI_Send", 43, 0, rank) for rank in others[1:] if self._by_message]
