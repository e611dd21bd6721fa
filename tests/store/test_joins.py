"""The tables join with each other and with the report, in each library that users have."""

import duckdb
import polars as pl
import pytest

import onlinetrace
from tests.compatibility.reading import FOLDERS

JOINS = [
    ("bursts", "previous_site", "sites", "site"),
    ("bursts", "site", "sites", "site"),
    ("events", "site", "sites", "site"),
    ("totals", "previous_site", "sites", "site"),
    ("bursts", "cluster", "snapshots", "cluster"),
]


@pytest.fixture(params=FOLDERS)
def run(request):
    return onlinetrace.open(FOLDERS[request.param])


def in_pandas(left, key, right, other):
    return len(
        left.to_pandas()[[key]].merge(
            right.to_pandas()[[other]].drop_duplicates(), left_on=key, right_on=other
        )
    )


def in_polars(left, key, right, other):
    return len(
        pl.from_arrow(left).join(pl.from_arrow(right).select(other).unique(), left_on=key, right_on=other)
    )


def in_duckdb(left, key, right, other):
    query = (
        duckdb.from_arrow(left)
        .set_alias("a")
        .join(duckdb.from_arrow(right).select(other).distinct().set_alias("b"), f"a.{key} = b.{other}")
    )
    return len(query)


@pytest.mark.parametrize("join", [in_pandas, in_polars, in_duckdb])
@pytest.mark.parametrize(("left", "key", "right", "other"), JOINS)
def test_every_id_finds_its_row(run, join, left, key, right, other):
    table = getattr(run, left)()
    assert join(table, key, getattr(run, right)(), other) == len(table[key].drop_null()) > 0


def test_ids_keep_their_digits_in_pandas(run):
    for table in (run.bursts(), next(run.batches("bursts"))):
        assert (
            table.to_pandas()["previous_site"].dropna().tolist()
            == table["previous_site"].drop_null().to_pylist()
        )


def test_the_reports_ids_find_their_sites(run):
    sites = run.sites().to_pandas().set_index("key")
    for cluster in run.report["clusters"]:
        assert sites.loc[cluster["site"], "site"] == int(cluster["site"])


def test_the_totals_are_the_reports(run):
    totals = run.totals().to_pandas()
    assert totals["burst_time"].sum() / 1e9 == pytest.approx(run.report["compute_time"])
    sums = totals.groupby("call")[["count", "call_time", "bytes"]].sum()
    for name, call in run.report["calls"].items():
        assert sums.loc[name].tolist() == pytest.approx(
            [call["count"], 1e9 * call["time"], call["bytes_sent"]]
        )
