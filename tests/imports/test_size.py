"""An import's work follows its records, and not its length or its number of ranks."""

import tracemalloc

import numpy as np
import pytest
from pytest import approx

from onlinetrace.config import Config
from onlinetrace.model.records import EVENT
from onlinetrace.online.controller import Controller
from onlinetrace.sources.imports.formats import open_trace
from onlinetrace.sources.imports.trace import LONGEST
from onlinetrace.sources.recording import MemoryStream
from tests.imports.made import MS, Profile, imported, ring, save_paraver, warning_codes

HOUR = 3_600_000 * MS


@pytest.fixture
def turns(monkeypatch):
    """Gains an entry for each turn of the controller."""
    taken, turn = [], Controller.turn
    monkeypatch.setattr(Controller, "turn", lambda self: taken.append(1) or turn(self))
    return taken


def test_a_kernel_of_ten_hours_takes_a_few_turns(turns, tmp_path):
    profile = Profile()
    profile.launch("gemm", 0, 10, 10 * HOUR // 1000)
    report = imported(tmp_path, profile.save(tmp_path)).report
    assert report["kernels"][0]["time"] == 36_000 and len(turns) < 10


def test_ranks_that_call_at_different_times_share_their_turns(turns, tmp_path):
    """The 576 calls take under one turn for ten, in each of two readings."""
    works = [[HOUR + rank * 30_000 * MS for rank in range(64)]] * 3
    report = imported(tmp_path, save_paraver(tmp_path, ring(works))).report
    assert report["compute_time"] == approx(np.sum(works) / 1e9) and len(turns) < 2 * 58


def test_a_long_stretch_without_records_is_no_suspension(tmp_path):
    works = [[100 * MS] * 2] * 60
    report = imported(tmp_path, save_paraver(tmp_path, ring([*works, [HOUR] * 2, *works]))).report
    assert report["stages"] and "suspended" not in warning_codes(report)


def test_a_rank_with_few_records_takes_little_memory(tmp_path):
    path = save_paraver(tmp_path, ring([[MS] * 256]))
    open_trace([path], Config(), lambda share: None)  # so that its modules are loaded
    tracemalloc.start()
    try:
        open_trace([path], Config(), lambda share: None).recording.advance(LONGEST)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 2 * 2**22 + 256 * 20_000  # two blocks of the file; full rings would be 1.2 MB a rank


@pytest.mark.parametrize("seed", range(20))
def test_a_ring_that_grows_keeps_its_latest_records(seed):
    random = np.random.default_rng(seed)
    stream = MemoryStream("calls", 0, EVENT, int(random.integers(2, 100)))
    for count in random.integers(0, 40, 10):
        rows = np.zeros(count, EVENT)
        rows["end"] = stream.head + np.arange(count)
        stream.append(rows)
        kept = list(range(max(stream.head - stream.capacity + 1, 0), stream.head))
        assert stream.read(0)[1]["end"].tolist() == kept
        taken, is_whole = stream.take(np.arange(-1, 500))
        assert taken["end"][is_whole].tolist() == kept
