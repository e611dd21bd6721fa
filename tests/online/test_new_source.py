"""A new kind of event needs a stream and a feature, and nothing of the controller or the store."""

import numpy as np
import pyarrow.parquet as pq
import pytest

import onlinetrace
from onlinetrace.arrays import table
from onlinetrace.online.features import FEATURES
from onlinetrace.sources.recording import MemoryStream
from tests.online.colours.leaf import MARK
from tests.support.jobs import bytes_under
from tests.support.simulation import MS, ring_exchange, spmd

RANKS, STEPS, LENGTH = 4, 2000, 100_000


def marked(simulate, budget, **options):
    """Each burst before a send holds one mark, which takes LENGTH."""

    def add_marks(ranks, calls):
        for rank, rank_calls in zip(ranks, calls, strict=True):
            ends = rank_calls.events["start"][::2] - 1
            colours = np.random.default_rng(rank.rank).integers(1 << 30, size=len(ends))
            marks = table(MARK, start=ends - LENGTH, end=ends, colour=colours)
            stream = MemoryStream("colours", 0, MARK, 1 << 12)
            rank.streams().append(stream)

            def advance(now, min_burst, plain=rank.advance, stream=stream, marks=marks):
                plain(now, min_burst)
                stream.append(marks[stream.head : np.searchsorted(marks["end"], now, "right")])

            rank.advance = advance

    def body(rank, script):
        for _ in range(STEPS):
            ring_exchange(rank, RANKS, script, 2 * MS)

    def check(job):
        assert bytes_under(job.path / "trace") <= budget

    features = (*FEATURES, "tests.online.colours")
    options |= {"features": features, "prepare": add_marks, "after_step": check, "budget": budget}
    return simulate(spmd(RANKS, body), ranks_per_host=2, **options).run()


@pytest.mark.parametrize(("budget", "full"), [(45_000, False), (400_000, False), (1_000_000, True)])
def test_a_toy_stream_is_reported_and_kept_within_the_budget(simulate, budget, full):
    job = marked(simulate, budget, full=full)
    report = job.report()
    assert report["analyses"]["marked_time"] == pytest.approx(RANKS * STEPS * LENGTH / 1e9)
    (region,) = report["regions"]
    rows = job.rows(region)
    sends = np.sort(rows["start"][rows["op"] == 1])
    marks = pq.read_table(job.path / f"trace/region-{region['id']}/colours")
    assert np.array_equal(np.sort(marks["end"]), sends - 1) and len(sends) >= (
        RANKS * STEPS if full else RANKS
    )
    assert report["trace_bytes"] == sum(path.stat().st_size for path in job.path.rglob("*.parquet"))
    assert onlinetrace.open(job.path).events().num_rows == region["events"]
