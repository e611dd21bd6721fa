"""A bounded sample of a region for the page's timeline, so that its cost does not grow with the job."""

from bisect import bisect_right
from pathlib import Path

import numpy as np

from onlinetrace.arrays import Array, Columns, run_starts
from onlinetrace.ranges import format_ranks
from onlinetrace.records import Op
from onlinetrace.report.columns import pack_columns
from onlinetrace.store import layout
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json
from onlinetrace.store.trace import read_files

_MOST_RANKS = 64
_MOST_CALLS = 30_000
# A job with more ranks than are shown is read from this many hosts.
_HOSTS = 4
_BYTES_TO_READ = 250_000
# An outlier's slow iteration may be in any of its chunks.
_OUTLIER_BYTES_TO_READ = 2_000_000


def chunks_to_show(folder: RunFolder, region: Json) -> list[Json]:
    """The first chunks or, of a job's last moments, the last."""
    chunks = folder.manifest["chunks"][str(region["id"])]
    room = _OUTLIER_BYTES_TO_READ if region["kind"] == "outlier" else _BYTES_TO_READ
    totals = np.cumsum([chunk["bytes"] for chunk in chunks[:: -1 if region["kind"] == "final" else 1]])
    count = max(1, int(np.searchsorted(totals, room, "right")))
    return list(chunks[-count:] if region["kind"] == "final" else chunks[:count])


def timeline(folder: RunFolder, region: Json, chunks: list[Json]) -> Json | None:
    """None if files are missing or empty. Times are nanoseconds, and each lane's calls follow each other."""
    files = [
        path for chunk in chunks for path in layout.chunk_files(folder.path, region["id"], chunk["index"])
    ]
    if not files or len(files) < sum(chunk["files"] for chunk in chunks):
        return None
    anchors: list[int] = []
    if region["ranks"] > _MOST_RANKS:
        anchors, files = _some_hosts(files, _notable_ranks(folder.report, region))
    trace = read_files(files)
    rows = trace.rows
    calls = np.flatnonzero(~rows["extra"] & _near(rows["rank"], anchors))
    if not len(calls):
        return None
    focus = _focus(region, rows, calls)
    calls = np.sort(calls[np.argsort(np.abs(rows["start"][calls] - focus), kind="stable")[:_MOST_CALLS]])
    firsts = np.flatnonzero(run_starts(rows["rank"][calls], rows["thread"][calls]))
    sites, site_index = np.unique(rows["site"][calls], return_inverse=True)
    columns: Columns = {
        "burst": (rows["start"][calls] - rows["burst_start"][calls]).astype(np.float32),
        "duration": (rows["end"][calls] - rows["start"][calls]).astype(np.float32),
        "call": rows["call"][calls].astype(np.uint16),
        "site": site_index.astype(np.uint16),
        "cluster": rows["cluster"][calls].astype(np.uint16),
    }
    lanes = [rows[name][calls[firsts]].tolist() for name in ("rank", "thread", "burst_start")]
    return {
        "lanes": list(zip(*lanes, firsts.tolist(), strict=True)),
        "ranks": format_ranks(lanes[0]),
        "focus": focus,
        "calls": trace.calls,
        "sites": [str(site) for site in sites.tolist()],
        **pack_columns(columns | _messages(rows, calls)),
    }


def _notable_ranks(report: Json, region: Json) -> list[int]:
    ranks = ((region.get("outlier") or {}).get("rank"), (report.get("load") or {}).get("slowest"))
    return [rank for rank in ranks if rank is not None]


def _some_hosts(files: list[Path], notable: list[int]) -> tuple[list[int], list[Path]]:
    """The files of the notable ranks' hosts and of others spread over the job, with a rank for each host."""
    host_of = {path: int(path.stem.partition("-")[2]) for path in files}
    hosts = sorted(set(host_of.values()))
    anchors: dict[int, int] = {}
    for rank in [*notable, *hosts[:: -(-len(hosts) // _HOSTS)]]:
        if len(anchors) < _HOSTS:
            anchors.setdefault(hosts[max(bisect_right(hosts, rank) - 1, 0)], rank)
    return list(anchors.values()), [path for path in files if host_of[path] in anchors]


def _near(ranks: Array, anchors: list[int]) -> Array:
    """True on the ranks nearest the anchors. Neighbours show their messages, as scattered ranks would not."""
    if not anchors:
        return np.ones(len(ranks), bool)
    present = np.unique(ranks)
    distance = np.abs(present[:, None] - np.array(anchors)).min(axis=1)
    return np.isin(ranks, present[np.argsort(distance, kind="stable")[:_MOST_RANKS]])


def _focus(region: Json, rows: Columns, calls: Array) -> int:
    """The moment that a reader wants to see first."""
    if region["kind"] == "outlier":
        longest = calls[np.argmax(rows["end"][calls] - rows["burst_start"][calls])]
        return int(rows["burst_start"][longest] + rows["end"][longest]) // 2
    return int(rows["end"][calls].max() if region["kind"] == "final" else rows["burst_start"][calls].min())


def _messages(rows: Columns, calls: Array) -> Columns:
    """Those between the calls that are shown, by the index of the call at each end."""
    index = np.full(len(rows["op"]), -1)
    index[calls] = np.arange(len(calls))
    shown_as = index[np.maximum.accumulate(np.where(rows["extra"], 0, np.arange(len(index))))]
    sends = np.flatnonzero((rows["op"] == Op.SEND) & (rows["partner"] >= 0))
    sends = sends[(shown_as[sends] >= 0) & (shown_as[rows["partner"][sends]] >= 0)][:_MOST_CALLS]
    return {
        "sender": shown_as[sends].astype(np.uint16),
        "receiver": shown_as[rows["partner"][sends]].astype(np.uint16),
        "size": rows["bytes"][sends].astype(np.float32),
    }
