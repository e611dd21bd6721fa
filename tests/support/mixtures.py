"""Whole jobs whose losses are known by construction, run through the real analysis on a fake clock."""

import numpy as np
import pytest

from onlinetrace.model import records
from tests.support.fake_rank import table
from tests.support.simulated import MS, Call, simulate
from tests.support.simulation import Simulation

BANDWIDTH = 1e9  # so that a byte takes a nanosecond
ROUNDING = 1e-6
KINDS = ("imbalance", "serial", "transfer", "blocked")


class _Script:
    """One rank's simulated rows, as `Simulation` takes them. Site N is on line N."""

    def __init__(self, rows, names):
        self.rows = rows
        lines, first, self._site = np.unique(rows["site"], return_index=True, return_inverse=True)
        self.sites = [(names[call], int(line)) for call, line in zip(rows["call"][first], lines, strict=True)]

    def events(self):
        same = ("start", "end", "op", "peer", "bytes", "ordinal", "comm", "count")
        return table(records.EVENT, **{name: self.rows[name] for name in same}, site=self._site + 1)


def analysed(folder, program, ranks, **options):
    """The finished simulation of a program, which is a function from the rank to all its calls."""
    rows, names, _ = simulate(program, ranks, bandwidth=BANDWIDTH)
    scripts = [
        _Script({name: column[rows["rank"] == rank] for name, column in rows.items()}, names)
        for rank in range(ranks)
    ]

    def prepare(_, calls):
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
    for loss in losses:
        assert (
            loss["share"]
            <= breakdown[loss["kind"].replace("serial", "imbalance", loss["kind"] == "serial")] + ROUNDING
        )
        assert max(loss["gain"], sum(place["share"] for place in loss["places"])) <= loss["share"] + ROUNDING


class Mixture:
    """`lost` is each kind's time, summed over the ranks. Every step ends when all ranks have met."""

    def __init__(self, seed):
        random = self._random = np.random.default_rng(seed)
        self.ranks, iterations = int(random.integers(2, 7)), int(random.integers(120, 240))
        self.calls, self.lost = [[] for _ in range(self.ranks)], dict.fromkeys(KINDS, 0.0)
        self.uneven = 0  # the waiting that an even spread of the bursts would end
        present = random.permutation(4) < random.integers(1, 5)
        uneven, serial, transfer, blocked = 20 * MS * random.uniform(0.15, 1, 4) * present
        kernels, loads = int(random.integers(1, 5)), random.permutation(np.linspace(0, 2, self.ranks))
        when = random.choice(["start", "end", "always", "now and then"])
        every = {"always": 1, "now and then": 30}.get(when, iterations)
        self._by_message, self._alone = random.random() < 0.5, int(random.integers(self.ranks))
        sleepers = np.arange(self.ranks) == random.integers(self.ranks) if random.random() < 0.5 else 1
        moving = random.random() < 0.25
        for iteration in range(iterations):
            if when == "start" and not iteration:
                self._serial(serial * every)
            for kernel in range(kernels):
                self._step(10 + kernel, (20 * MS + uneven * np.roll(loads, iteration * moving)) / kernels)
            if blocked:
                self._step(20, MS, blocked * sleepers)
            self._step(30, MS, size=int(transfer) + 8)
            if when != "start" and (iteration + 1) % every == 0:
                self._serial(serial * every)

    def _step(self, site, work, asleep=0, size=8):
        work = (work * self._random.normal(1, 0.01, self.ranks)).astype(int)
        asleep = (np.ones(self.ranks) * asleep).astype(int)
        for own, computing, sleeping in zip(self.calls, work.tolist(), asleep.tolist(), strict=True):
            own.append(Call("MPI_Allreduce", site, computing + sleeping, -1, size, 0, sleeping, sleeping > 0))
        self.lost["imbalance"] += (work.max() - work).sum()
        self.lost["blocked"] += self.ranks * asleep.max()
        self.uneven += ((work + asleep).max() - work - asleep).sum()
        self.lost["transfer"] += self.ranks * size

    def _serial(self, work):
        if not work:
            return
        self.lost["serial"] += (self.ranks - 1) * work
        self.uneven += (self.ranks - 1) * work
        for rank, own in enumerate(self.calls):
            if not self._by_message:
                own.append(Call("MPI_Bcast", 40, int(work) * (rank == self._alone), self._alone))
            elif rank != self._alone:
                own.append(Call("MPI_Recv", 42, 0, self._alone))
            else:
                first, *others = (other for other in range(self.ranks) if other != rank)
                own += [
                    Call("MPI_Send", 41, int(work), first),
                    *(Call("MPI_Send", 43, 0, each) for each in others),
                ]
