"""Stacks on their way up the tree."""

import numpy as np

from onlinetrace.model import rank_sets
from onlinetrace.online.stacks.leaf import MOST_STACKS, Spot, merge
from onlinetrace.sources.live.sampler import FRAME
from tests.online.watching import carried


def test_thousands_of_different_stacks_lose_no_rank_and_not_the_rare_one():
    random, hosts = np.random.default_rng(1), []
    for first in range(0, 2048, 128):
        spots = []
        for rank in range(first, first + 128):
            frames = np.zeros(20, FRAME)
            frames["offset"] = random.integers(3, size=20)
            spot = Spot("blocked" if rank == 777 else "computing", "main", None, frames.tobytes())
            spots.append((spot, rank_sets.pack(1 << rank)))
        hosts.append(carried(merge([{"spots": spots, "texts": {0: "app"}}])))
    spots = merge([carried(merge(hosts[:5])), *hosts[5:]])["spots"]
    assert len(spots) <= MOST_STACKS
    assert sum(rank_sets.unpack(ranks) for _, ranks in spots) == (1 << 2048) - 1
    (rare,) = ((spot, ranks) for spot, ranks in spots if spot.state == "blocked")
    assert (len(rare[0].frames), rank_sets.unpack(rare[1])) == (20 * FRAME.itemsize, 1 << 777)
