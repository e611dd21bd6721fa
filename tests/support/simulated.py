"""Runs small MPI programs on a fake clock, one call at a time, and gives their rows as `read_region` would.

A program is a function from the rank to its calls. This shares no code with the replay that it checks.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from onlinetrace.model.records import WORLD, Op
from onlinetrace.replay.graph import Graph
from onlinetrace.structure.messages import partners

MS = 1_000_000
EAGER_LIMIT = 4096
OPS = {"MPI_Send": Op.SEND, "MPI_Recv": Op.RECV, "MPI_Pack": Op.NONE}


class Call(NamedTuple):
    """A burst of `work` nanoseconds, and the call after it."""

    name: str
    site: int
    work: int = 0
    peer: int = -1
    bytes: int = 8
    cluster: int = 0
    off_cpu: int = 0
    slept: bool = False


def simulate(program, ranks, iterations=1, latency=1000, bandwidth=1e18):
    """The rows, the names of the calls, and the communicators' sizes."""
    calls = [program(rank) * iterations for rank in range(ranks)]
    keys = [list(_keys(rank, own)) for rank, own in enumerate(calls)]
    entered, times = defaultdict(dict), [[] for _ in calls]
    while any(len(done) < len(own) for done, own in zip(times, calls, strict=True)):
        before = sum(map(len, [*entered.values(), *times]))
        for rank, (own, done) in enumerate(zip(calls, times, strict=True)):
            while len(done) < len(own):
                call, key = own[len(done)], keys[rank][len(done)]
                begin = done[-1][2] if done else 0
                entry = entered[key].setdefault(rank, begin + call.work)
                others = _arrivals(call, rank, ranks, entered[key])
                if None in others:
                    break
                flight = latency + round(call.bytes / bandwidth * 1e9)
                if call.bytes > EAGER_LIMIT:
                    others.append(entry)
                done.append(
                    (begin, entry, max([entry + min(latency, 100), *(each + flight for each in others)]))
                )
        assert sum(map(len, [*entered.values(), *times])) > before, "deadlock"

    flat = [call for own in calls for call in own]
    names = sorted({call.name for call in flat})
    rows = {name: np.array([getattr(call, name) for call in flat]) for name in Call._fields[1:]}
    rows["burst_start"], rows["start"], rows["end"] = np.array([time for own in times for time in own]).T
    rows["rank"] = np.repeat(np.arange(ranks), [len(own) for own in calls])
    rows["call"] = np.array([names.index(call.name) for call in flat])
    rows["op"] = np.array([OPS.get(call.name, Op.COLLECTIVE) for call in flat])
    rows["ordinal"] = np.array([key[-1] for own in keys for key in own])
    rows["iteration"] = np.concatenate([np.arange(len(own)) * iterations // len(own) for own in calls])
    rows["previous_site"] = np.where(np.diff(rows["rank"], prepend=-1), -1, np.roll(rows["site"], 1))
    constants = {
        "thread": 0,
        "extra": False,
        "tag": 0,
        "comm": WORLD,
        "request": -1,
        "between": 0,
        "count": 1,
    }
    rows |= {name: np.full(len(flat), value) for name, value in constants.items()}
    rows["partner"] = partners(rows)
    del rows["work"]
    return rows, names, {WORLD: ranks}


def graph_of(*arguments, **options):
    return Graph(*simulate(*arguments, **options))


def _keys(rank, calls):
    seen = Counter()
    for call in calls:
        channel = {"MPI_Send": (rank, call.peer), "MPI_Recv": (call.peer, rank)}.get(call.name, ())
        yield (*channel, seen[channel])
        seen[channel] += 1


def _arrivals(call, rank, ranks, entered):
    """When the ranks that a call waits for entered theirs, or None."""
    if call.name == "MPI_Send":
        return [entered.get(call.peer)] * (call.bytes > EAGER_LIMIT)
    if call.name in ("MPI_Recv", "MPI_Bcast"):
        return [entered.get(call.peer)] * (call.peer != rank)
    if call.name == "MPI_Pack" or (call.name == "MPI_Reduce" and call.peer != rank):
        return []
    if len(entered) == ranks:
        entered["last"] = max(entered.values())
    return [entered.get("last")]
