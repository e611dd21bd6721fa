"""One host's ranks for scale.py: real buffers and a real connection each, filled with a planted pattern.

It runs under onlinetrace-run as the host's first rank, and is given their number. All hosts derive one timeline
from the tick at which the job starts, which they read from standard input. A second line gives the last iteration.
"""

import os
import select
import socket
import sys

import numpy as np

from onlinetrace.model.records import BURST, EDGE, EVENT, WORLD, Op
from onlinetrace.sources.live import clock
from tests.support.fake_rank import FakeRank, table

# An iteration: each call, the burst before it, and when it returns, as shares of the iteration.
STEPS = [
    ("MPI_Send", Op.SEND, 0.24, 0.27),
    ("MPI_Recv", Op.RECV, 0.002, 0.28),
    ("MPI_Allreduce", Op.COLLECTIVE, 0.12, 0.42),
    ("MPI_Bcast", Op.COLLECTIVE, 0.06, 0.49),
    ("MPI_Allreduce", Op.COLLECTIVE, 0.18, 0.70),
    ("MPI_Barrier", Op.COLLECTIVE, 0.02, 1.0),
]
# One rank alone computes for this long before the barrier, and holds up the rest.
STRAGGLER_SHARE = 0.28
JITTER = 0.04
MOST_AT_ONCE = 16  # iterations, so that a host which has fallen behind needs no more memory


def straggler(size):
    return size * 5 // 7


class Ranks:
    def __init__(self, first, count, size, start, period, capacity):
        self.numbers, self.size = np.arange(first, first + count)[:, None, None], size
        self.start, self.period, self.done = start, period, 0
        self.chance = np.random.default_rng(first)
        self.fakes = [
            FakeRank(rank, size, events=capacity, bursts=capacity, init_ticks=start)
            for rank in range(first, first + count)
        ]
        for fake in self.fakes:
            for number, (call, *_) in enumerate([*STEPS, ("MPI_Finalize",)], 1):
                fake.add_site(call, offset=0x100 * number)

    def advance(self, iterations, ns_per_tick):
        """Write all iterations before this one."""
        while self.done < iterations:
            # The first stands alone: only it follows MPI_Init.
            self._write(min(iterations, self.done + MOST_AT_ONCE) if self.done else 1, ns_per_tick)

    def _write(self, iterations, ns_per_tick):
        """Arrays are indexed by rank, iteration and step."""
        _, ops, shares, returns = map(np.array, zip(*STEPS, strict=True))
        iteration, step = np.arange(self.done, iterations)[None, :, None], np.arange(len(STEPS))
        shape = len(self.fakes), iterations - self.done, len(STEPS)
        shares = np.where(
            (self.numbers == straggler(self.size)) & (step == step[-1]), STRAGGLER_SHARE, shares
        )
        burst = (self.period * shares * self.chance.uniform(1 - JITTER, 1 + JITTER, shape)).astype(np.int64)
        began, end = (
            self.start + iteration * self.period + (self.period * at).astype(np.int64)
            for at in (np.append(0, returns[:-1]), returns)
        )
        collective, previous = ops == Op.COLLECTIVE, np.where(iteration + step, np.roll(step + 1, 1), 0)
        neighbour = (self.numbers + np.where(ops == Op.SEND, 1, -1)) % self.size
        size = np.array([65536, 65536, 8, 1024, 8, 0])

        def rows(dtype, **columns):
            columns = {name: np.broadcast_to(column, shape).ravel() for name, column in columns.items()}
            return table(dtype, **columns).reshape(len(self.fakes), -1)

        events = rows(
            EVENT,
            start=began + burst,
            end=end,
            site=step + 1,
            op=ops,
            peer=np.where(collective, np.where(step == 3, 0, -1), neighbour),
            tag=np.where(collective, -1, 0),
            comm=WORLD,
            bytes=size,
            ordinal=np.where(collective, iteration * collective.sum() + collective.cumsum() - 1, iteration),
            occurrence=iteration,
        )
        pair = {"previous": previous, "site": step + 1}
        cpu = burst * ns_per_tick
        bursts = rows(
            BURST, start=began, end=began + burst, cpu=cpu, event=iteration * len(STEPS) + step, **pair
        )
        totals = rows(
            EDGE, burst_ticks=burst, call_ticks=end - began - burst, bytes=size * (ops != Op.RECV), **pair
        )
        each = totals.reshape(shape)
        totals = each[:, 0].copy()
        for name in ("count", "burst_ticks", "call_ticks", "bytes"):
            totals[name] = each[name].sum(axis=1)
        for index, fake in enumerate(self.fakes):
            fake.add_events(events[index])
            fake.add_bursts(bursts[index])
            fake.add_totals(totals[index])
            fake.set_peer_bytes([neighbour[index, 0, 0]], [iterations * size[0]])
        self.done = iterations

    def finalize(self):
        end = self.start + self.done * self.period
        for fake in self.fakes:
            fake.play(table(EVENT, start=end, end=end, site=len(STEPS) + 1))


def connect(fake):
    name = dict(item.split("=") for item in os.environ["ONLINETRACE_RECORDER"].split(";"))["socket"]
    link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    link.connect(f"\0{name}")
    socket.send_fds(link, [b"H"], [fake.fd])
    return link


def main():
    first, size = (int(os.environ[f"OMPI_COMM_WORLD_{name}"]) for name in ("RANK", "SIZE"))
    print("ready", flush=True)
    start, period, capacity, ticks_per_second, feed_milliseconds = map(int, input().split())
    ranks = Ranks(first, int(sys.argv[1]), size, start, period, capacity)
    links = [connect(fake) for fake in ranks.fakes]
    while not select.select([sys.stdin], [], [], feed_milliseconds / 1000)[0]:
        ranks.advance((clock.read()[0] - start) // period, 1e9 / ticks_per_second)
    last = int(input())
    while clock.read()[0] < start + last * period:
        select.select([], [], [], 0.1)
    ranks.advance(last, 1e9 / ticks_per_second)
    ranks.finalize()
    for link in links:
        link.send(b"F")
    links[0].recv(1)


if __name__ == "__main__":
    main()
