"""Steady growth, and what only looks like it, on a made-up clock; and the limits of control groups."""

import numpy as np
import pytest

from onlinetrace.online.memory.history import READING, History, Moment
from onlinetrace.sources.live.memory_use import HostMemory

MB = 10**6


def growth(kept, allocated=None, calls=lambda time: 100 * time, seconds=30, every=0.5, noise=0):
    """Of rank 1. Rank 0 stays as it is."""
    history, random = History(), np.random.default_rng(1)
    for time in np.arange(0, seconds, every):
        size = 100 * MB + kept(time) + noise * random.random()
        ranks = [
            (MB, MB, MB, calls(time), 0),
            (size, size, allocated(time) if allocated else size, calls(time), 0),
        ]
        history.add(Moment(time, int(size) + MB, np.array(ranks, READING)))
    assert len(history.outline()) <= 65
    return history.growth(makes_calls=True)


@pytest.mark.parametrize(
    ("kept", "options", "rate"),
    [
        (lambda time: 200 * MB * time, {"seconds": 2.2, "every": 0.2}, 200 * MB),
        (lambda time: MB * time, {"seconds": 36000, "every": 10, "noise": 500 * MB}, MB),
        (lambda time: 50 * MB * max(time - 3590, 0), {"seconds": 3600}, 50 * MB),
        (lambda time: 10 * MB * time, {"seconds": 200, "calls": lambda _: 0}, 10 * MB),
    ],
    ids=["fast", "slow and noisy", "begins late", "in one long burst"],
)
def test_a_leak_has_its_rank_and_rate(kept, options, rate):
    found = growth(kept, **options)
    assert (found.column, found.rate) == (1, pytest.approx(rate, rel=0.15))


@pytest.mark.parametrize(
    ("kept", "options"),
    [
        (lambda time: 200 * MB * time, {"allocated": lambda _: 6000 * MB}),
        (lambda time: 200 * MB * time, {"calls": lambda _: 5}),
        (lambda time: 200 * MB * min(time, 10), {}),
        (lambda time: 3000 * MB * (time > 20), {}),
        (lambda time: 500 * MB * (time % 1 > 0.2), {}),
    ],
    ids=["fills its arrays", "sets itself up", "has stopped", "one step", "comes and goes"],
)
def test_other_growth_is_no_leak(kept, options):
    assert growth(kept, **options) is None


VERSION_2 = {
    "proc/self/cgroup": "0::/job/step",
    "proc/self/mountinfo": "30 24 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw",
    "sys/fs/cgroup/job/step/memory.max": "max",
    "sys/fs/cgroup/job/memory.max": "4000000",
    "sys/fs/cgroup/job/memory.current": "3000000",
    "sys/fs/cgroup/job/memory.stat": "anon 2000000\nfile 900000\ninactive_file 500000\nactive_file 300000",
}


@pytest.mark.parametrize(
    ("files", "limit", "room"), [(VERSION_2, 4_000_000, 1_800_000), ({}, 8_192_000, 2_048_000)]
)
def test_the_room_includes_the_cache_of_files(tmp_path, files, limit, room):
    for name, text in (
        files | {"proc/meminfo": "MemTotal: 8000 kB\nMemFree: 10 kB\nMemAvailable: 2000 kB"}
    ).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    memory = HostMemory(tmp_path)
    assert (memory.limit, memory.room()) == (limit, room)
