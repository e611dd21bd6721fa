"""What all ranks' stacks cost at 16,384 ranks, along the slowest path from a rank to the report.

    python -m benchmarks.endings.stacks

One host's 128 made-up ranks each stand for a real Python process that is blocked, and is read from outside. The other
hosts' replies are made up: either alike, as in a hang, or with a different stack of 48 frames on every rank.
"""

import subprocess
import sys
import time

import numpy as np

from onlinetrace.arrays import text_key
from onlinetrace.model import rank_sets
from onlinetrace.online.stacks import leaf
from onlinetrace.online.stacks.merged import merged_stacks
from onlinetrace.online.stacks.root import StacksFeature
from onlinetrace.sources.live.sampler import FRAME
from onlinetrace.symbols.names import Namer
from onlinetrace.tree.protocol import Reply, decode, encode
from onlinetrace.tree.root import Gathered
from tests.online.watching import Watch

HOSTS, RANKS_PER_HOST, FAN_OUT = 128, 128, 32
PROGRAM = sys.executable
BLOCKED = """
import ctypes
names = "PyCode_Type", "PyUnicode_Type", "_PyEval_EvalFrameDefault"
print(*(ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value for name in names), flush=True)
input()
"""


def timed(work, *arguments):
    began = time.perf_counter()
    return work(*arguments), time.perf_counter() - began


def sent(value):
    return encode(Reply(1, value, 1, True))


def merged(messages):
    return sent(leaf.merge([decode(message).value for message in messages]))


def alike(reply, host):
    spots = [
        (spot, rank_sets.pack(rank_sets.unpack(ranks) << host * RANKS_PER_HOST))
        for spot, ranks in reply["spots"]
    ]
    return {"spots": spots, "texts": reply["texts"]}


def all_different(_, host):
    """Each of the frames has one of three places, as in a solver that is caught at work."""
    random, spots = np.random.default_rng(host), []
    for rank in range(host * RANKS_PER_HOST, (host + 1) * RANKS_PER_HOST):
        frames = np.zeros(leaf.DEEPEST, FRAME)
        frames["code"], frames["offset"] = (
            text_key(PROGRAM),
            4096 + 64 * random.integers(3, size=leaf.DEEPEST),
        )
        spots.append((leaf.Spot("computing", "main", None, frames.tobytes()), rank_sets.pack(1 << rank)))
    return leaf.merge([{"spots": spots, "texts": {text_key(PROGRAM): PROGRAM}}])


def main():
    with subprocess.Popen(
        [sys.executable, "-c", BLOCKED], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        addresses = map(int, process.stdout.readline().split())
        python = (sys.version_info.minor, *addresses)
        with Watch(
            StacksFeature, 1, RANKS_PER_HOST, pids=dict.fromkeys(range(RANKS_PER_HOST), process.pid)
        ) as job:
            for rank in job.ranks.values():
                rank.header["python"] = python
            reply, on_host = timed(leaf.take, job.hosts[0], None)
            process.stdin.write(b"\n")
            job.run.sites.namer = Namer()
            for make in alike, all_different:
                first, making = timed(make, reply, 0)
                hosts = [sent(first), *(sent(make(reply, host)) for host in range(1, HOSTS))]
                relays = [timed(merged, hosts[child::FAN_OUT]) for child in range(FAN_OUT)]
                whole, at_root = timed(merged, [message for message, _ in relays])
                job.ask = lambda *_, whole=whole: Gathered(decode(whole).value, HOSTS, True, 0, [])
                stacks, naming = timed(merged_stacks, job.run)
                assert sum(stack.count for stack in stacks) == HOSTS * RANKS_PER_HOST
                parts = on_host + making, max(seconds for _, seconds in relays), at_root + naming
                size = sum(len(message) for message, _ in relays)
                split = "host {:.2f}, relay {:.2f}, front-end {:.2f}".format(*parts)
                print(
                    f"{make.__name__}: {sum(parts):.2f} s ({split}), and {size / 1e3:.0f} kB reach the front-end"
                )


if __name__ == "__main__":
    main()
