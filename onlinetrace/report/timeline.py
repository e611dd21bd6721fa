"""A bounded sample of a region for the page's timeline, so that its cost does not grow with the job."""

from bisect import bisect_right
from pathlib import Path

import numpy as np

from onlinetrace.arrays import Array, Columns, run_starts
from onlinetrace.model.records import MAX_TEAM, Op
from onlinetrace.model.regions import Chunk, Region
from onlinetrace.model.report import Report
from onlinetrace.model.source import SPANS
from onlinetrace.model.spans import ON_HOST, lane_keys, lane_name
from onlinetrace.ranges import format_ranks
from onlinetrace.report.blocks import PageBlock
from onlinetrace.report.ending import first_to_end
from onlinetrace.store import layout
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.streams import StreamFiles, joined
from onlinetrace.store.trace import read_files

_MOST_CALLS = 30_000
_MOST_WITH_THREADS, _MOST_THREADS = 4, 16  # the ranks whose threads are shown, and how many of each


def timeline(
    folder: RunFolder, region: Region, chunks: list[Chunk], hosts: int, ranks: int
) -> tuple[PageBlock, list[int]] | None:
    """The sample of at most that many hosts and ranks, and its sites. None if files are missing or empty.

    Times are nanoseconds, and each lane's calls follow each other. A lane is its rank, its thread, when it
    starts, and the index of its first call. web/lanes.js reads the block.
    """
    files = [path for chunk in chunks for path in layout.chunk_files(folder.files, region.id, chunk.index)]
    if not files or len(files) < sum(chunk.files for chunk in chunks):
        return None
    anchors: list[int] = []
    if region.ranks > ranks or any(chunk.files > hosts for chunk in chunks):
        anchors, files = _some_hosts(files, _notable_ranks(folder.report, region), hosts)
    trace = read_files(files)
    rows = trace.rows
    calls = np.flatnonzero(~rows["extra"] & _near(rows["rank"], anchors, ranks))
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
    fields: dict[str, object] = {
        "lanes": list(zip(*lanes, firsts.tolist(), strict=True)),
        "ranks": format_ranks(lanes[0]),
        "focus": focus,
        "calls": trace.calls,
        "sites": [str(site) for site in sites.tolist()],
    }
    columns |= _messages(rows, calls)
    beside = [path for file in files if (path := file.parent / SPANS / file.name).exists()]
    if beside:
        shown = rows["burst_start"][calls].min(), rows["end"][calls].max()
        notable = _notable_ranks(folder.report, region)
        notable_first = sorted(set(lanes[0]), key=lambda rank: (rank not in notable, rank))
        columns |= _add_spans(fields, folder, beside, notable_first, shown)
    return PageBlock(
        "timeline", fields, {name: column.data for name, column in columns.items()}
    ), sites.tolist()


def _add_spans(
    fields: dict[str, object], folder: RunFolder, files: list[Path], ranks: list[int], shown: tuple[int, int]
) -> Columns:
    """The first spans in that time, as lanes like those of calls. The gap before a span takes a burst's place."""
    parts = list(StreamFiles(folder, SPANS).read(files, ranks[:_MOST_WITH_THREADS]))
    rows = joined(parts)
    within = (rows["start"] >= shown[0]) & (rows["end"] <= shown[1])
    at = np.flatnonzero(within & ((rows["lane"] % MAX_TEAM < _MOST_THREADS) | (rows["device"] != ON_HOST)))
    rows["lane"] = lane_keys(rows["device"], rows["lane"])
    at = at[np.argsort(rows["start"][at], kind="stable")[:_MOST_CALLS]]
    at = at[np.lexsort(tuple(rows[name][at] for name in ("end", "start", "lane", "rank")))]
    rows = {name: column[at] for name, column in rows.items()}
    new = run_starts(rows["rank"], rows["lane"])
    lanes = zip(
        *(rows[name][new].tolist() for name in ("rank", "lane", "start")),
        np.flatnonzero(new).tolist(),
        strict=True,
    )
    fields["spanLanes"] = [(rank, lane_name(lane), start, first) for rank, lane, start, first in lanes]
    fields["spanTexts"] = parts[-1].texts
    fields["someSpans"] = len(at) < int(within.sum()) or len(ranks) > _MOST_WITH_THREADS
    return {
        "spanGap": ((rows["start"] - np.roll(rows["end"], 1)) * ~new).astype(np.float32),
        "spanDuration": (rows["end"] - rows["start"]).astype(np.float32),
        "spanKind": rows["kind"].astype(np.uint16),
        "spanName": rows["name"].astype(np.uint16),
    }


def _notable_ranks(report: Report, region: Region) -> list[int]:
    ranks = [
        first_to_end(report) if region.kind == "final" else None,
        region.outlier.rank if region.outlier else None,
        report.load.slowest if report.load else None,
        report.devices.late_ranks[0].rank if report.devices and report.devices.late_ranks else None,
    ]
    return [rank for rank in ranks if rank is not None]


def _some_hosts(files: list[Path], notable: list[int], most: int) -> tuple[list[int], list[Path]]:
    """The files of the notable ranks' hosts and of others spread over the job, with a rank for each host."""
    host_of = {path: int(path.stem.partition("-")[2]) for path in files}
    hosts = sorted(set(host_of.values()))
    anchors: dict[int, int] = {}
    for rank in [*notable, *hosts[:: -(-len(hosts) // most)]]:
        if len(anchors) < most:
            anchors.setdefault(hosts[max(bisect_right(hosts, rank) - 1, 0)], rank)
    return list(anchors.values()), [path for path in files if host_of[path] in anchors]


def _near(ranks: Array, anchors: list[int], most: int) -> Array:
    """True on the ranks nearest the anchors. Neighbours show their messages, as scattered ranks would not."""
    if not anchors:
        return np.ones(len(ranks), bool)
    present = np.unique(ranks)
    distance = np.abs(present[:, None] - np.array(anchors)).min(axis=1)
    return np.isin(ranks, present[np.argsort(distance, kind="stable")[:most]])


def _focus(region: Region, rows: Columns, calls: Array) -> int:
    """The moment that a reader wants to see first."""
    if region.kind == "outlier":
        longest = calls[np.argmax(rows["end"][calls] - rows["burst_start"][calls])]
        return int(rows["burst_start"][longest] + rows["end"][longest]) // 2
    return int(rows["end"][calls].max() if region.kind == "final" else rows["burst_start"][calls].min())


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
