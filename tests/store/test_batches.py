from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onlinetrace
from onlinetrace.store import layout, memory, run, spill
from onlinetrace.store.batches import open_region
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.trace import read_region
from tests.store.test_store import FORMAT_1
from tests.support.made_run import STEPS, make_run


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    """Twelve ranks on six hosts, in two chunks. Each file has 60 rows."""
    path = make_run(tmp_path_factory.mktemp("ring"), ranks=12, jitter=900)
    stream = layout.region_folder(path, 1) / "samples"
    stream.mkdir()
    (stream / "0-0.parquet").write_text("not events")
    return path


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(spill, "BATCH", 37)


@pytest.mark.parametrize(("real", "ranks"), [(False, None), (False, [1, 2, 11]), (True, None)])
def test_batches_have_the_rows_of_the_whole_region_in_order_of_time(ring, real, ranks):
    folder = RunFolder(FORMAT_1 if real else ring)
    region = folder.report.regions[0].id
    whole, trace = read_region(folder, region, ranks), open_region(folder, region, ranks)
    batches = list(trace.batches())
    assert len(batches) > 2
    assert max(len(batch["row"]) for batch in batches) < 2 * 37
    assert all(one["start"].max() < later["start"].min() for one, later in pairwise(batches))
    rows = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    order = np.argsort(rows.pop("row"))
    np.testing.assert_equal({name: column[order] for name, column in rows.items()}, whole.rows)
    assert (trace.calls, trace.counters, trace.communicators) == (
        whole.calls,
        whole.counters,
        whole.communicators,
    )


def test_a_message_finds_its_other_end_in_a_later_batch(ring):
    trace = open_region(RunFolder(ring), 1)
    send = [step.call for step in STEPS].index("MPI_Send")
    delays = []
    for batch in trace.batches():
        sends = (batch["row"] % len(STEPS) == send) & (batch["partner"] >= 0)
        arrivals = trace.take(batch["partner"][sends])
        assert not np.isin(arrivals["row"], batch["row"]).any()
        assert (arrivals["rank"] == (batch["rank"][sends] - 1) % 12).all()
        delays += (arrivals["iteration"] - batch["iteration"][sends]).tolist()
    assert delays == [1] * 5 * 12


@pytest.mark.parametrize(("table", "rows"), [("events", 108), ("bursts", 108), ("messages", 3 * (6 + 7))])
def test_a_tables_batches_add_up_to_it(ring, monkeypatch, table, rows):
    parts = list(onlinetrace.open(ring).batches(table, ranks="3-4"))
    assert len(parts) > 2
    monkeypatch.setattr(spill, "BATCH", 10_000)
    whole = getattr(onlinetrace.open(ring), table)(ranks="3-4")
    assert (whole.num_rows, whole) == (rows, pa.concat_tables(parts))


def test_batches_know_the_small_tables_and_name_the_others(ring):
    opened = onlinetrace.open(ring)
    assert list(opened.batches("sites")) == [opened.sites()]
    with pytest.raises(onlinetrace.InputError, match="Its tables are: events, "):
        opened.batches("calls")


def test_a_table_that_would_not_fit_points_to_batches(ring, monkeypatch):
    monkeypatch.setattr(run, "free_memory", lambda: 20_000)
    with pytest.raises(MemoryError, match=r"Loop over batches\('events'\)"):
        onlinetrace.open(ring).events()
    assert onlinetrace.open(ring).events(ranks=0).num_rows == 54


def test_a_containers_limit_bounds_the_free_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    (tmp_path / "memory").mkdir()
    for limit, fits in (("max", True), ("5000", False)):
        for name in ("memory.max", "memory/memory.limit_in_bytes"):
            (tmp_path / name).write_text(f"{limit}\n")
        assert (memory.free_memory() > 5000) == fits


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 19_999), st.integers(0, 9000), st.integers(0, 62), st.booleans())))
def test_a_column_on_disk_behaves_like_an_array(writes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spill, "_WINDOW_BITS", 12)
        column, array = spill.DiskColumn(20_000, np.int64, -1), np.full(20_000, -1)
        random = np.random.default_rng(0)
        for first, count, bits, scattered in writes:
            at = random.permutation(20_000)[:count] if scattered else slice(first, first + count)
            array[at] = column[at] = random.integers(-(2**bits), 2**bits, len(array[at]))
            np.testing.assert_equal(column[at], array[at])
        np.testing.assert_equal(column[:], array)
